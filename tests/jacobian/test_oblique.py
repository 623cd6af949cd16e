from functools import partial

import numpy as np
import pytest
from scipy.optimize import check_grad

from nlica.jacobian.oblique import quartimin, soft_entries, sparse_basis, value_and_gradient
from nlica.jacobian.rotation import second_moments


@pytest.mark.parametrize("criterion", [quartimin, partial(soft_entries, softness=0.1)])
def test_the_gradient_follows_finite_differences(criterion):
    rng = np.random.default_rng(0)
    moments, rows = second_moments(rng.normal(size=(2, 7, 3))), np.eye(3) + rng.random((3, 3))
    parts = (lambda x, k=k: value_and_gradient(x, moments, criterion)[k] for k in range(2))
    value = value_and_gradient(rows.ravel(), moments, criterion)[0]
    assert check_grad(*parts, rows.ravel()) < 1e-5 * value


@pytest.mark.parametrize("n_rows", [1, 3])
def test_a_sparse_jacobian_is_found_behind_a_correlation(n_rows):
    rng, first, second = np.random.default_rng(0), *np.triu_indices(5, 1)
    support = np.tile(np.eye(5)[first] + np.eye(5)[second], (2, 1))
    jacobians = support * rng.choice([-1, 1], (20, 5)) * rng.uniform(0.3, 1, (n_rows, 20, 5))
    root = np.linalg.cholesky(0.5 + 0.5 * np.eye(5))
    basis = sparse_basis(second_moments(jacobians @ root), np.eye(5), (0.1, 0.01))
    assert abs(root @ np.linalg.inv(basis).T).max(axis=1).min() > 0.999
