from dataclasses import replace

import nlica
from nlica.search.plan import PLAN


def test_rows_beyond_those_that_are_searched_improve_the_fit(monkeypatch):
    monkeypatch.setattr("nlica.estimators.sparse_base.PLAN", replace(PLAN, most_rows=600))
    table = nlica.datasets.make_sparse_mixture(3, 9, n_rows=90_000, noise=0.1, random_state=0).table
    settings = {"max_iter": 1500, "n_init": 1, "random_state": 0}
    long = nlica.SparseICA(3, **settings).fit(table[5000:])
    monkeypatch.setattr("nlica.search.training.Fit.streamed", lambda fit, *_: fit)
    short = nlica.SparseICA(3, **settings).fit(table[5000:])
    assert long.score(table[:5000]) > short.score(table[:5000]) + 0.1
