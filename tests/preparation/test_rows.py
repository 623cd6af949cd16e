"""Which rows are fitted, and what counts as their order."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import nlica
from nlica.metrics import mcc
from nlica.preparation.clock import clock_of, gaps_in
from nlica.preparation.rows import Rows

RNG = np.random.default_rng(0)
SOURCES = RNG.uniform(-1.7, 1.7, (3000, 3))
TABLE = SOURCES @ RNG.normal(size=(3, 9)) + RNG.normal(0, 0.1, (3000, 9))
LOG = lfilter([1], [1, -0.9], TABLE, axis=0)
HOURS = pd.date_range("2026-01-30", periods=200, freq="h").delete(range(50, 60))


def rows_of(table, most=10_000, ordered="auto", labels=None):
    return Rows.of(table, most, ordered, None, labels)


def fitted(table):
    return nlica.LinearSparseICA(n_init=1, random_state=0).fit(table)


@pytest.mark.parametrize(
    "order",
    [
        np.arange(3000),
        np.argsort(TABLE[:, 0]),
        np.argsort(-SOURCES[:, 1]),
        np.argsort(SOURCES[:, 0].round(), kind="stable"),
        np.lexsort([TABLE[:, 0], np.arange(3000) % 4]),
        np.arange(3000).repeat(3),
    ],
    ids=["as drawn", "by a column", "by an absent one", "by a level", "within groups", "tripled"],
)
def test_sorting_and_repeating_are_no_order(order):
    assert not rows_of(TABLE[order]).context.is_ordered


def test_a_log_is_ordered_even_beside_a_meter_unless_the_user_says_not():
    assert rows_of(np.c_[LOG, np.exp(LOG[:, 0] / 9).cumsum()]).context.is_ordered
    assert not rows_of(LOG, ordered=False).context.is_ordered
    assert rows_of(TABLE, ordered=True).context.is_ordered


def test_a_sorted_table_is_unmixed_and_judged_as_well_as_a_shuffled_one():
    model = fitted(TABLE[np.argsort(TABLE[:, 0])])
    assert mcc(SOURCES, model.transform(TABLE)) > 0.99
    assert model.diagnostics_.verdicts == ["reliable"] * 3


def test_rows_that_are_logged_three_times_count_once():
    model = fitted(TABLE[:150].repeat(3, axis=0))
    np.testing.assert_array_equal(model.transform(TABLE), fitted(TABLE[:150]).transform(TABLE))
    assert model.diagnostics_.notes[0].startswith("300 rows repeat earlier ones")
    assert (rows_of(LOG.repeat(3, axis=0)).context.depths == np.arange(3000)).all()


def test_many_copies_of_a_few_rows_add_no_source():
    assert fitted(np.tile(TABLE[:100], (30, 1))).n_components_ == 3


def test_rows_that_coincide_by_chance_all_count():
    for coarse in (TABLE[:, :1].round(1), TABLE[:, :6].round()):
        assert len(rows_of(coarse).positions) == 3000
        assert len(rows_of(coarse.repeat(3, axis=0)).positions) == 3000


def test_a_table_with_a_clock_is_not_taken_for_sorted_by_its_meter():
    table = np.c_[TABLE, np.exp(TABLE[:, 0]).cumsum()]
    assert (np.diff(Rows.of(table, 3000, "auto", np.zeros(3000, bool), None).positions) == 1).all()


@pytest.mark.parametrize("ordered", ["auto", False])
def test_stretches_of_a_slow_log_are_no_conditions(ordered):
    table = np.c_[lfilter([1], [1, -0.99], SOURCES, axis=0), np.ones(3000)]
    assert not rows_of(
        table, ordered=ordered, labels=1 + np.arange(3000) // 400
    ).context.labels.any()


def test_a_long_log_is_sampled_in_stretches_from_all_along_it():
    rows = rows_of(LOG, most=640)
    assert np.median(rows.context.depths) > 25
    assert np.ptp(rows.positions) > 2400
    assert len(rows.positions) < 700


def test_a_new_run_and_a_gap_in_the_clock_break_the_chain():
    runs, is_gap = 1 + np.arange(3000) // 1000, np.arange(3000) == 500
    context = Rows.of(LOG * runs[:, None], 3000, "auto", is_gap, runs).context
    assert np.flatnonzero(context.depths == 0).tolist() == [0, 500, 1000, 2000]


@pytest.mark.parametrize(
    "index",
    [
        HOURS,
        HOURS.tz_localize("Europe/Paris"),
        HOURS.to_period("h"),
        HOURS - HOURS[0],
        HOURS.astype(str),
        HOURS.strftime("%d/%m/%Y %H:%M"),
        HOURS.strftime("%m/%d/%y %I:%M %p"),
        HOURS.strftime("%Y-%m-%d %H:%M CET"),
        HOURS.tz_localize("UTC").map(pd.Timestamp.isoformat),
        pd.MultiIndex.from_arrays([HOURS.strftime("%d.%m.%Y"), HOURS.strftime("%H:%M")]),
        pd.Index([f"{k},5" for k in np.delete(range(200), range(50, 60))]),
        pd.MultiIndex.from_arrays([["rig"] * 190, np.delete(range(200), range(50, 60))]),
    ],
)
def test_a_gap_is_found_in_any_kind_of_clock_whichever_way_it_runs(index):
    frame = pd.DataFrame({"x": 0.0}, index)
    assert np.flatnonzero(gaps_in(clock_of(frame))).tolist() == [50]
    assert np.flatnonzero(gaps_in(clock_of(frame[::-1]))).tolist() == [140]


def test_days_are_not_taken_for_months():
    days = pd.date_range("2026-03-01", periods=12)
    assert (clock_of(pd.DataFrame({"x": 0.0}, days.strftime("%d/%m/%Y"))) == days).all()


@pytest.mark.parametrize("index", [range(9), [3, 1, 4, 0, 5, 2], list("abc"), ["", ""], [7, 7, 7]])
def test_other_indexes_are_no_clock(index):
    assert clock_of(pd.DataFrame({"x": 0.0}, index)) is None


def test_a_finely_sampled_log_is_fitted_in_strides():
    rng = np.random.default_rng(0)
    steps = zip(rng.normal(size=(3, 200_000)), (100, 300, 700), strict=True)
    sources = np.transpose([gaussian_filter1d(noise, width) for noise, width in steps])
    table = sources / sources.std(axis=0) @ rng.normal(size=(3, 9))
    table += rng.normal(0, 0.3, table.shape)
    model = nlica.LinearSparseICA(3, random_state=0).fit(table)
    thinned = nlica.LinearSparseICA(3, random_state=0).fit(table[::50])
    found, expected = (one.transform(table[::20]) for one in (model, thinned))
    assert nlica.metrics.mcc(expected, found) > 0.995
    assert "in steps of" in model.diagnostics_.notes[0]
