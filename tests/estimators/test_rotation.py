import numpy as np
import pytest
from scipy import stats

from nlica import InputError, datasets, sparsest_rotation
from nlica.datasets.sparse import random_mixing
from nlica.metrics import mcc

# Each monotone change, with its derivative.
CHANGES = [
    (np.exp, np.exp),
    (lambda g: -np.tanh(g), lambda g: -(np.cosh(g) ** -2)),
    (lambda g: g**3, lambda g: 3 * g**2),
    (lambda g: 1000 * g + 5, lambda g: np.full_like(g, 1000)),
]


def disguised_mixture(n, seed, n_rows=5000):
    """True sources, and the sources and Jacobians of a rotated, then warped, copy of the model."""
    rng = np.random.default_rng(seed)
    mixing, true = random_mixing(n, 4 * n, rng), rng.normal(size=(n_rows, n))
    turn = stats.ortho_group.rvs(n, random_state=rng)
    slopes = [(mixing(true + 1e-6 * step) - mixing(true)) / 1e-6 for step in turn.T]
    changes = list(zip((true @ turn).T, CHANGES * n, strict=False))
    sources = np.column_stack([change(g) for g, (change, _) in changes])
    stretches = np.column_stack([derivative(g) for g, (_, derivative) in changes])
    return true, sources, np.stack(slopes, axis=-1) / stretches[:, None], mixing.support


@pytest.mark.parametrize(("n", "seed"), [(3, 0), (4, 1), (8, 2)])
def test_a_rotation_followed_by_monotone_changes_is_undone(n, seed):
    true, sources, jacobians, support = disguised_mixture(n, seed)
    found = sparsest_rotation(jacobians, sources, random_state=0)
    assert mcc(true, sources) < 0.9
    assert mcc(true, found.sources, method="pearson") > 0.99
    order = np.abs(true.T @ found.sources).argmax(axis=1)
    np.testing.assert_array_equal(np.median(abs(found.jacobians), axis=0)[:, order] > 0.1, support)


@pytest.fixture
def linear():
    data = datasets.make_linear_mixture(5, random_state=0)
    sources = stats.zscore(data.sources) @ stats.ortho_group.rvs(5, random_state=0)
    return data, sources, np.linalg.lstsq(sources, data.table)[0].T


def test_a_matrix_regains_its_zeros(linear):
    data, sources, matrix = linear
    found = sparsest_rotation(matrix, random_state=0)
    assert found.sources is None
    assert mcc(data.sources, sources @ found.rotation) > 0.999
    assert (np.abs(found.jacobians) > 0.02).sum() == data.support.sum()
    np.testing.assert_allclose(found.jacobians @ found.jacobians.T, matrix @ matrix.T, atol=1e-10)


def test_a_matrix_may_come_with_sources_of_any_scale(linear):
    data, sources, matrix = linear
    scales = np.geomspace(0.01, 100, 5)
    found = sparsest_rotation(matrix / scales, sources * scales, random_state=0)
    assert mcc(data.sources, found.sources) > 0.99


def test_the_rotation_ignores_the_seed_the_units_and_idle_variables(linear):
    matrix = linear[2]
    changed = np.vstack([matrix * np.geomspace(1e-4, 1e4, len(matrix))[:, None], np.zeros(5)])
    first, second = (sparsest_rotation(m, random_state=s) for s, m in enumerate([matrix, changed]))
    assert (first.rotation.T @ second.rotation).max(axis=0).min() > 0.9999  # the signs agree too


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([[1, 2]], "2-D or 3-D"),
        ([np.ones((0, 3))], "non-empty"),
        ([[[1, np.nan]]], "NaN"),
        ([[["a", "b"]]], "numbers"),
        ([np.ones((5, 3, 2)), np.ones((4, 2))], r"shape \(5, 2\)"),
        ([np.ones((2, 3, 2)), [[0, 1], [2, 1]]], "Source 2 is constant"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        sparsest_rotation(*arguments)
