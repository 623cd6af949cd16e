import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import nlica
from nlica.experiments.floors import floor_scores
from nlica.metrics import match_sources, mcc

MIXING = np.array(
    [[2, 0, 1], [1, 1, 0], [0, 1, -1], [3, 2, 0], [0, -1, 2], [-1, 0, 1], [1, 0, 1.2]]
)


@pytest.fixture(scope="module")
def sources():
    return np.random.default_rng(0).normal(size=(4000, 3))


@pytest.fixture(scope="module")
def table(sources):
    return 5 + sources @ MIXING.T + np.random.default_rng(1).normal(0, 0.1, (4000, 7))


def test_it_separates_gaussian_sources_and_finds_the_matrix(sources, table):
    model = nlica.LinearSparseICA(3, random_state=0).fit(table)
    found = model.transform(table)
    assert max(floor_scores(table, table, sources, seed=0).values()) < 0.95
    assert mcc(sources, found) > 0.99
    order = match_sources(sources, found).found
    np.testing.assert_allclose(np.abs(model.mixing_[:, order]), np.abs(MIXING), atol=0.12)
    np.testing.assert_array_equal(model.support_[:, order], MIXING != 0)


def test_too_few_iterations_get_a_warning(table):
    with pytest.warns(ConvergenceWarning):
        nlica.LinearSparseICA(3, max_iter=1).fit(table)


@pytest.mark.parametrize("seed", range(8))
def test_it_finds_the_narrow_basin_of_a_mostly_full_matrix(seed):
    data = nlica.datasets.make_linear_mixture(3, n_rows=2000, noise=0.02, random_state=seed)
    assert (
        mcc(data.sources, nlica.LinearSparseICA(3, random_state=0).fit_transform(data.table)) > 0.99
    )
