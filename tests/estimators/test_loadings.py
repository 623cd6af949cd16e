"""`components_` and `noise_variance_`, as scikit-learn's decompositions have them."""

import numpy as np
import pytest
from sklearn.decomposition import FactorAnalysis

import nlica


@pytest.mark.parametrize("n_sources", [2, 3])
def test_they_give_the_covariance_that_factor_analysis_does(n_sources):
    table = nlica.datasets.make_linear_mixture(3, 9, n_rows=4000, noise=0.3, random_state=0).table
    table = table * np.geomspace(0.1, 100, 9) + 5
    model = nlica.LinearSparseICA(n_sources, random_state=0).fit(table)
    assert model.components_.shape == (n_sources, 9)
    variances = (model.components_**2).sum(axis=0) + model.noise_variance_
    np.testing.assert_allclose(variances, table.var(axis=0), rtol=0.08)
    if n_sources == 3:
        scales = table.std(axis=0)
        peer = FactorAnalysis(3).fit(table / scales)
        np.testing.assert_allclose(
            model.noise_variance_ / scales**2, peer.noise_variance_, rtol=0.1
        )
        ours = model.components_ / scales
        np.testing.assert_allclose(ours.T @ ours, peer.components_.T @ peer.components_, atol=0.05)


def test_components_are_the_slopes_of_the_inverse_transform():
    table = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=0).table
    model = nlica.LinearSparseICA(2, random_state=0).fit(np.c_[table, 3 * table[:, 0] + 1])
    moved = model.inverse_transform(np.eye(2)) - model.inverse_transform(np.zeros((2, 2)))
    np.testing.assert_allclose(model.components_, moved, atol=1e-5)
