"""Outages, rare events, mistaken knowledge and odd column types, on a linear table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.cli import main
from nlica.errors import InputError
from nlica.estimators.mixing import MixingICA
from nlica.metrics import mcc

MIXING = np.array(
    [
        [1, 1, 0.8, 0, 0, 0, 0, 0, 0.5],
        [0, 0, 0.5, 1, 1, 0.7, 0, 0, 0],
        [0, 0, 0, 0, 0, 0.6, 1, 1, 0.8],
    ]
)
SOURCES = np.random.default_rng(0).normal(size=(1500, 3))


@pytest.fixture
def table():
    noise = np.random.default_rng(1).normal(0, 0.1, (1500, 9))
    return pd.DataFrame(SOURCES @ MIXING + noise, columns=list("abcdefghi"))


def fitted(table, n_components="auto", **settings):
    settings = {"n_init": 2} | settings
    return nlica.LinearSparseICA(n_components, random_state=0, **settings).fit(table)


@pytest.mark.parametrize("row", [0, 750, 1350])
def test_one_odd_cell_in_a_constant_column_does_not_change_the_count(table, row):
    table["setpoint"] = np.where(table.index == row, 9999, 5)
    assert fitted(table, n_init=1).n_components_ == 3


def test_an_outage_does_not_change_the_verdicts(table):
    table.iloc[600:1000] = np.nan
    diagnostics = fitted(table).diagnostics_
    assert diagnostics.verdicts == ["reliable"] * 3
    assert not diagnostics.warnings


def test_too_few_rows_with_values_are_refused(table):
    table.iloc[5:] = np.nan
    with pytest.raises(InputError, match="Only 5 rows have values"):
        fitted(table)


def test_a_copy_stands_in_for_the_gaps_of_its_original(table):
    whole = table.assign(d2=2 * table.d + 7, e2=-3 * table.e).drop(columns=["c", "f"])
    holed = whole.copy()
    holed.loc[holed.d > 0, "d"] = holed.loc[:599, "e"] = holed.loc[1400:, "e2"] = np.nan
    model = fitted(holed, 3)
    found = model.transform(holed)
    assert mcc(SOURCES, found) > 0.99
    np.testing.assert_allclose(found, model.transform(whole), atol=1e-3)
    assert np.abs((model.inverse_transform(found) - whole).mean()).max() < 0.02


def test_a_rarely_measured_column_is_neither_empty_nor_constant(table, monkeypatch):
    monkeypatch.setattr(MixingICA, "_settings", replace(MixingICA._settings, most_rows=200))
    table["lab"], table["alarm"] = np.nan, 0
    table.loc[[10, 700], "lab"], table.loc[20, "alarm"] = [1, 2], 1
    assert not fitted(table, 3).diagnostics_.notes


def test_one_mistaken_zero_does_not_swap_the_names(table):
    known = pd.DataFrame(np.nan, list("adgi"), ["load", "ambient", "wear"])
    known.loc["a", "load"] = known.loc["d", "ambient"] = known.loc["g", "wear"] = 1
    known.loc["i", "load"] = 0
    correlations = np.corrcoef(SOURCES.T, fitted(table, support=known).transform(table).T)[:3, 3:]
    assert np.abs(correlations).argmax(axis=0).tolist() == [0, 1, 2]


def test_a_source_that_contradicts_its_support_is_not_reliable(table):
    table["hum"] = np.random.default_rng(2).normal(size=len(table))
    known = pd.DataFrame({"u": [1, np.nan], "v": [np.nan, 1], "w": np.nan}, ["hum", "d"])
    diagnostics = fitted(table, support=known).diagnostics_
    assert diagnostics.verdicts == ["unreliable", "reliable", "reliable"]
    assert diagnostics.notes == ["u barely moves 'hum', although the support says that it does."]


@pytest.mark.parametrize("seed", range(8))
def test_ones_alone_keep_the_names_of_uniform_sources(seed):
    rng = np.random.default_rng(seed)
    sources, mixing = rng.uniform(-1.7, 1.7, (1500, 3)), rng.uniform(0.5, 1.5, (3, 9))
    mixing[:, :3] = np.eye(3)
    known = np.where(np.eye(9, 3), 1, np.nan)
    table = sources @ mixing + rng.normal(0, 0.1, (1500, 9))
    found = fitted(table, support=known).transform(table)
    assert np.abs(np.corrcoef(sources.T, found.T).diagonal(3)).min() > 0.95


def test_what_is_known_of_a_copy_holds_for_its_original(table):
    table["c2"] = 1.8 * table.c + 32
    known = pd.DataFrame({"u": [1, 0], "v": np.nan, "w": np.nan}, ["a", "c2"])
    assert not fitted(table, support=known).influence_[[2, 9], 0].any()
    with pytest.raises(InputError, match="differs between 'c' and 'c2'"):
        fitted(table, support=known.set_axis(["c", "c2"]))


def test_a_zero_on_a_total_that_does_not_hold_gets_a_note(table):
    known = pd.DataFrame({"u": [1, 0], "v": np.nan, "w": np.nan}, ["a", "sum"])
    notes = fitted(table.assign(sum=table.a + table.d), support=known).diagnostics_.notes
    assert notes[-1] == "u moves 'sum', although the support says that it does not."


@pytest.mark.parametrize(("n_variables", "seed"), [(6, 0), (8, 1), (16, 2)])
def test_an_average_reference_adds_no_source(n_variables, seed):
    rng = np.random.default_rng(seed)
    table = SOURCES[:, :2] @ rng.normal(size=(2, n_variables))
    table += rng.normal(0, 0.1, table.shape)
    assert fitted(table - table.mean(axis=1, keepdims=True), n_init=1).n_components_ == 2


def test_a_masked_cell_is_a_gap(table):
    is_gap = np.random.default_rng(2).random(table.shape) < 0.1
    masked = np.ma.masked_array(np.where(is_gap, -9999, table), is_gap)
    holed = np.where(is_gap, np.nan, table)
    model = fitted(masked, 3)
    np.testing.assert_array_equal(model.transform(masked), fitted(holed, 3).transform(holed))
    with pytest.raises(ValueError, match="NaN"):
        model.inverse_transform(masked[:, :3])
    with pytest.raises(InputError, match="NaN"):
        mcc(SOURCES, masked[:, :3])


@pytest.mark.parametrize(
    "labels",
    [range(400, 490, 10), range(9), pd.MultiIndex.from_product([list("xyz"), [1.5, 2, 3]])],
    ids=["wavelengths", "positions", "levels"],
)
def test_labels_that_are_not_text_are_not_matched_by_position(table, labels, tmp_path):
    table = table.set_axis(labels, axis=1)
    nlica.save(fitted(table, 3), tmp_path / "model")
    model = nlica.load(tmp_path / "model")
    np.testing.assert_array_equal(model.transform(table), model.transform(table.to_numpy()))
    with pytest.raises(InputError, match="same order"):
        model.transform(table.iloc[:, ::-1])


def test_whole_numbers_are_labels_only_where_the_fit_had_them(table):
    swapped = table.set_axis([2, 0, 1, *range(3, 9)], axis=1)
    assert mcc(SOURCES, fitted(table.to_numpy(), 3).transform(swapped)) > 0.99
    with pytest.raises(InputError, match="same order"):
        fitted(swapped, 3).transform(swapped.sort_index(axis=1))
    with pytest.raises(InputError, match="same order"):
        fitted(swapped.rename(columns=str), 3).transform(swapped.iloc[:, ::-1])
    by_position = fitted(swapped, support=pd.DataFrame(MIXING.T != 0))
    np.testing.assert_array_equal(by_position.support_, MIXING.T != 0)


def test_the_command_line_matches_such_labels(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = table.set_axis(range(400, 490, 10), axis=1)
    nlica.save(model := fitted(table, 3), "model")
    table.iloc[:, ::-1].to_csv("new.csv", index=False)
    main(["transform", "model", "new.csv", "--out", "out.csv"])
    np.testing.assert_allclose(pd.read_csv("out.csv"), model.transform(table), atol=1e-3)


def test_a_true_zero_does_not_stand_in_the_way_of_the_shapes():
    rng = np.random.default_rng(0)
    sources, mixing = rng.uniform(-1.7, 1.7, (1500, 3)), rng.uniform(0.5, 1.5, (3, 9))
    known = np.full((9, 3), np.nan)
    known[0, 0] = mixing[0, 0] = 0
    table = sources @ mixing + rng.normal(0, 0.05, (1500, 9))
    model = fitted(table, support=known)
    assert mcc(sources, model.transform(table)) > 0.97
    assert model.influence_[0, 0] == 0


def test_a_shape_is_no_ground_for_guessing_a_source_that_gaps_hide():
    rng = np.random.default_rng(0)
    table = rng.choice([-1.0, 1.0], (1500, 3)) @ MIXING + rng.normal(0, 0.1, (1500, 9))
    model, nothing = fitted(table, 3), np.full((1, 9), np.nan)
    np.testing.assert_allclose(model.transform(nothing), 0, atol=0.01)
    np.testing.assert_allclose(model.row_diagnostics(nothing).filter(like="_se"), 1, atol=0.01)
    assert model.score(nothing) == pytest.approx(0, abs=0.01)


def test_a_supports_rows_are_matched_to_such_labels(table):
    table = table.set_axis(range(400, 490, 10), axis=1)
    known = pd.DataFrame(MIXING.T != 0, table.columns).iloc[::-1]
    np.testing.assert_array_equal(fitted(table, support=known).support_, MIXING.T != 0)


def test_named_rows_of_a_support_are_never_matched_by_position(table):
    known = pd.DataFrame(MIXING.T != 0, table.columns).iloc[::-1]
    with pytest.raises(InputError, match="columns have no names"):
        fitted(table.to_numpy(), support=known)


def test_a_failed_fit_leaves_the_earlier_one_whole(table):
    model = fitted(table)
    before = model.transform(table)
    with pytest.raises(InputError, match="too few rows"):
        model.fit(table.iloc[:5, ::-1])
    np.testing.assert_array_equal(model.transform(table), before)
    with pytest.raises(InputError, match="same order"):
        model.transform(table.iloc[:, ::-1])


def test_named_sources_may_come_in_any_order(table):
    model = fitted(table).set_output(transform="pandas")
    found = model.transform(table)
    shuffled = found[["s2", "s3", "s1"]]
    np.testing.assert_array_equal(model.inverse_transform(shuffled), model.inverse_transform(found))


def test_durations_are_refused_by_name_and_pandas_gaps_are_gaps(table):
    with pytest.raises(InputError, match="'lag' holds something other than numbers"):
        fitted(table.assign(lag=pd.to_timedelta(np.arange(1500), "s")))
    model, objects = fitted(table), table.astype({"a": object})
    table.loc[3, "a"], objects.loc[3, "a"] = np.nan, pd.NA
    np.testing.assert_array_equal(model.transform(objects), model.transform(table))
    assert objects.loc[3, "a"] is pd.NA
