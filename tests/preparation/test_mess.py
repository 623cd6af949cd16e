"""Tables as they really come: each kind of mess must cost next to nothing."""

from functools import partial

import numpy as np
import pytest

import nlica
from nlica.metrics import mcc

quick = partial(nlica.SparseICA, 3, max_iter=2000, n_init=2, random_state=0)


@pytest.fixture(scope="module")
def data():
    return nlica.datasets.make_sparse_mixture(3, 10, n_rows=3000, noise=0.05, random_state=1)


@pytest.fixture(scope="module")
def clean(data):
    return quick().fit(data.table)


def scattered(value, share):
    return lambda x: np.where(np.random.default_rng(0).random(x.shape) < share, value, x)


MESSES = {
    "gaps": scattered(np.nan, 0.05),
    "wild values": scattered(9999, 0.001),
    "a constant, a total and copies, in float32": lambda x: np.c_[
        np.full(len(x), 0.1), x[:, :5].sum(axis=1), x, x[:, 2], (1.8 * x[:, 4] + 32).round(3)
    ].astype(np.float32),
}


@pytest.mark.parametrize("mess", MESSES)
def test_a_mess_costs_at_most_two_hundredths(data, clean, mess):
    table = MESSES[mess](data.table)
    model = quick().fit(table)
    found = model.transform(table)
    assert mcc(data.sources, found) > mcc(data.sources, clean.transform(data.table)) - 0.02 > 0.96
    assert model.diagnostics_.confidence.min() > clean.diagnostics_.confidence.min() - 0.1 > 0.55
    assert model.support_.shape == (table.shape[1], 3)
    errors = np.abs(model.inverse_transform(found) - table)
    spreads = np.nanmedian(np.abs(table - np.nanmedian(table, axis=0)), axis=0)
    assert (np.nanmedian(errors, axis=0) <= 0.2 * spreads).all()


def test_two_seeds_give_the_same_order_and_signs(data, clean):
    other = quick(random_state=7).fit_transform(data.table)
    assert np.corrcoef(clean.transform(data.table).T, other.T).diagonal(3).min() > 0.98


def test_the_notes_name_what_was_set_aside():
    table = nlica.datasets.make_linear_mixture(2, 8, n_rows=400, noise=0.1, random_state=0).table
    table = np.c_[table, np.ones(400), -2 * table[:, 0], table[:, 1] + table[:, 2]]
    table[5, 3] = 9999
    model = nlica.LinearSparseICA(2, random_state=0).fit(table)
    assert [note.split(", so")[0] for note in model.diagnostics_.notes] == [
        "'x8' is constant",
        "'x9' follows exactly from 'x0'",
        "'x10' follows exactly from 'x1', 'x2'",
        "'x3' has 1 wild value, which was treated as a gap.",
    ]
    np.testing.assert_allclose(model.mixing_[9], -2 * model.mixing_[0], rtol=1e-6)
    assert not model.support_[8].any()


def test_a_noiseless_linear_mixture_is_not_taken_for_totals():
    data = nlica.datasets.make_linear_mixture(3, n_rows=1000, random_state=0)
    model = nlica.LinearSparseICA(random_state=0).fit(data.table)
    assert model.n_components_ == 3
    assert mcc(data.sources, model.transform(data.table)) > 0.99


def test_row_diagnostics_single_out_odd_rows(data, clean):
    rows = data.table[:200].copy()
    rows[0] = np.nan
    rows[1] = rows[np.arange(10, 20), np.arange(10)]
    rows[2, 0] = data.table[:, 0].max() + 1
    found = clean.row_diagnostics(rows)
    assert list(found) == ["misfit", "out_of_range", "s1_se", "s2_se", "s3_se", "alarm", "blame"]
    np.testing.assert_allclose(found.iloc[0, 2:5].astype(float), 1)
    assert found.misfit[1] > 2 > found.misfit[3:].quantile(0.98)
    assert found.misfit[3:].mean() == pytest.approx(1, abs=0.15)
    assert list(np.flatnonzero(found.out_of_range)) == [2]
    assert list(found.alarm[:3]) == [False, True, True]
    assert found.alarm[3:].mean() < 0.03


@pytest.mark.parametrize("size", [3, 10, 30])
def test_a_faulty_sensor_of_a_curved_mixing_alarms_and_is_blamed(data, clean, size):
    for column, fault in enumerate(size * np.diag(data.table.std(axis=0))):
        found = clean.row_diagnostics(data.table[:200] + fault)
        assert found.alarm.mean() > 0.95
        assert (found.blame == f"x{column}").mean() > 0.5


def test_standard_errors_match_the_real_errors():
    data = nlica.datasets.make_linear_mixture(2, 8, n_rows=4000, noise=0.6, random_state=0)
    model = nlica.LinearSparseICA(2, random_state=0).fit(data.table)
    match = nlica.metrics.match_sources(data.sources, model.transform(data.table), method="pearson")
    claimed = model.row_diagnostics(data.table).iloc[:, 2:4].mean().to_numpy()[match.found]
    np.testing.assert_allclose(claimed, np.sqrt(1 - match.correlation**2), rtol=0.1)


@pytest.mark.parametrize("source", range(3))
def test_removing_a_source_leaves_under_a_tenth_of_its_effect(data, clean, source):
    sources = clean.transform(data.table)
    true = data.sources[:, nlica.metrics.match_sources(sources, data.sources).found[source]]
    bins = np.digitize(true, np.quantile(true, np.linspace(0, 1, 11)[1:-1]))

    def effect(table):
        return np.var([table[bins == one].mean(axis=0) for one in range(10)], axis=0).sum()

    assert effect(clean.remove_sources(data.table, [source])) < 0.03 * effect(data.table)


def test_removing_nothing_changes_nothing_and_gaps_stay(data, clean):
    table = MESSES["gaps"](data.table[:50])
    np.testing.assert_array_equal(clean.remove_sources(table, []), table)
    by_name = clean.remove_sources(table, ["s2"])
    np.testing.assert_array_equal(by_name, clean.remove_sources(table, [1]))
    np.testing.assert_array_equal(np.isnan(by_name), np.isnan(table))
    for unknown in (3, -1, "wind", 1.5):
        with pytest.raises(ValueError, match="There is no source"):
            clean.remove_sources(table, [unknown])


def test_a_weak_source_beside_curved_ones_is_counted_and_found(data):
    rng = np.random.default_rng(0)
    weak = rng.normal(size=(len(data.table), 1))
    table = data.table + 0.08 * weak * rng.choice([-1, 1], 10)
    model = nlica.SparseICA(max_iter=2000, n_init=2, random_state=0).fit(table)
    assert model.n_components_ == 4
    assert not model.diagnostics_.is_linear
    assert {3, 4} <= set(model.diagnostics_.counts)
    assert mcc(np.c_[data.sources, weak], model.transform(table)) > 0.96
    assert model.support_[:, 3].sum() > 4


def test_a_known_support_is_obeyed_in_a_nonlinear_table(data):
    known = data.support.astype(float)
    known[::3] = np.nan
    model = quick(support=known).fit(data.table)
    assert (model.influence_[known == 0] == 0).all()
    correlations = np.corrcoef(data.sources.T, model.transform(data.table).T).diagonal(3)
    assert np.abs(correlations).min() > 0.98
