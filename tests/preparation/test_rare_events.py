"""An event moves several variables together, and is signal. A wild value moves alone."""

from dataclasses import replace

import numpy as np
import pytest

import nlica
from nlica.estimators.mixing import MixingICA
from nlica.metrics import mcc
from nlica.preparation.rows import Rows

ROWS = 4000
MIXING = np.array(
    [
        [1, 1, 0.8, 0, 0, 0, 0, 0, 0.5],
        [0, 0, 0.5, 1, 1, 0.7, 0, 0, 0],
        [0, 0, 0, 0, 0, 0.6, 1, 1, 0.8],
    ]
)
CALM = np.random.default_rng(0).normal(size=(ROWS, 3))
NOISE = np.random.default_rng(1).normal(0, 0.1, (ROWS, 9))
BURSTS = {"scattered": np.arange(50, ROWS, 100), "in one stretch": np.arange(1000, 1040)}


def fitted(table):
    return nlica.SparseICA(random_state=0).fit(table)


def with_burst(rows):
    sources = CALM.copy()
    sources[rows, 0] += 40
    return sources, sources @ MIXING + NOISE


@pytest.mark.parametrize("rows", BURSTS.values(), ids=BURSTS)
def test_a_burst_comes_out_in_its_source_and_goes_with_it(rows):
    sources, table = with_burst(rows)
    table[7, 1] = 9999
    model = fitted(table)
    found = model.transform(table)
    assert model.n_components_ == 3
    assert mcc(sources, found, method="pearson") > 0.99
    cleaned = model.remove_sources(table, [int(np.abs(found[rows]).mean(axis=0).argmax())])
    assert np.abs(cleaned[rows] - sources[rows, 1:] @ MIXING[1:]).max() < 1.5
    assert model.diagnostics_.notes[0] == "'x1' has 1 wild value, which was treated as a gap."


def test_a_burst_comes_out_although_the_fit_saw_none():
    model, (sources, table) = fitted(CALM @ MIXING + NOISE), with_burst(BURSTS["scattered"])
    assert mcc(sources, model.transform(table), method="pearson") > 0.99


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: np.where(np.arange(9) == 0, 9999, rows),
        lambda rows: np.where(np.arange(9) < 2, -9999, rows),
        lambda rows: np.where(np.arange(9) < 2, 9999 - np.arange(9), rows),
        lambda rows: 0 * rows + 9999,
        lambda rows: 1000 * rows,
        lambda rows: np.where(np.arange(9) == 4, 1e300, rows),
    ],
    ids=[
        "a cell",
        "two sensors of one source",
        "two codes",
        "a whole row",
        "another unit",
        "an overflow",
    ],
)
def test_a_few_spoilt_rows_do_no_harm(spoil):
    table = CALM @ MIXING + NOISE
    spoilt = table.copy()
    spoilt[[5, 900, 3000]] = spoil(table[[5, 900, 3000]])
    model = fitted(spoilt)
    assert model.n_components_ == 3
    assert mcc(CALM, model.transform(table), method="pearson") > 0.99


def test_a_copy_does_not_vouch_for_its_original():
    table = CALM @ MIXING + NOISE
    table[5, 0] = 9999
    table = np.c_[table, 1.8 * table[:, 0] + 32]
    assert np.abs(fitted(table).transform(table)[5]).max() < 4


def test_rows_drawn_from_a_long_table_keep_its_rare_events(monkeypatch):
    sources, table = with_burst(np.arange(100, ROWS, 500))
    drawn = Rows.of(table, 200, "auto", np.zeros(ROWS, bool), None).positions
    assert (table[drawn, 0] > 30).sum() == 8
    monkeypatch.setattr(MixingICA, "_settings", replace(MixingICA._settings, most_rows=600))
    assert mcc(sources, fitted(table).transform(table), method="pearson") > 0.99
