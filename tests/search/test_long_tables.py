import numpy as np

import nlica
from nlica.estimators.prepared import prepare
from nlica.estimators.sources import Wanted
from nlica.search.settings import Settings


def test_rows_beyond_those_that_are_searched_improve_the_fit(monkeypatch):
    monkeypatch.setattr(nlica.SparseICA, "_settings", Settings(most_rows=600))
    table = nlica.datasets.make_sparse_mixture(3, 9, n_rows=60_000, noise=0.1, random_state=0).table
    settings = {"max_iter": 1500, "n_init": 1, "random_state": 0}
    long = nlica.SparseICA(3, **settings).fit(table[5000:])
    monkeypatch.setattr("nlica.search.run.Run.streamed", lambda run, *_: run)
    short = nlica.SparseICA(3, **settings).fit(table[5000:])
    assert long.score(table[:5000]) > short.score(table[:5000]) + 0.1


def test_no_further_row_is_the_neighbour_of_a_held_out_one():
    table = np.random.default_rng(0).normal(size=(20_000, 3))
    given = {"ordered": "auto", "clock": None, "conditions": None, "most_rows": 1000}
    prepared = prepare(table, list("abc"), Wanted(None), **given)
    held_out = prepared.positions[prepared.split.is_held_out]
    assert len(prepared.spare) > 10_000
    assert not np.isin(prepared.spare, [held_out - 1, held_out + 1]).any()
