import numpy as np
import pytest

from nlica.experiments.floors import floor_scores


def test_only_fastica_undoes_a_rotation_of_uniform_sources():
    sources = np.random.default_rng(0).uniform(size=(4000, 2))
    table = sources @ [[1, 1], [1, -1]]
    scores = floor_scores(table[:2000], table[2000:], sources[2000:], seed=0)
    assert scores["FastICA"] > 0.99
    assert scores["raw columns"] == pytest.approx(0.7, abs=0.03)


def test_pca_finds_sources_that_are_principal_axes_in_any_units():
    sources = np.random.default_rng(0).normal(size=(4000, 2))
    table = sources @ [[2, 2], [1, -1]] * [1, 1000]
    assert floor_scores(table[:2000], table[2000:], sources[2000:], seed=0)["PCA"] > 0.99
