from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime, least_squares

from nlica import InputError
from nlica.datasets import make_sparse_mixture
from nlica.datasets.sparse import random_mixing
from nlica.experiments.floors import floor_scores

seeds = st.integers(0, 2**32 - 1)
source_counts = st.integers(1, 6)
surpluses = st.integers(0, 8)


def jacobian(mixing, point):
    return np.atleast_2d(approx_fprime(point, lambda s: mixing(s[None])[0]))


@given(seeds, source_counts, surpluses)
def test_each_source_is_the_only_parent_shared_by_its_variables(seed, n, surplus):
    support = make_sparse_mixture(n, n + surplus, n_rows=1, random_state=seed).support
    assert support.shape == (n + surplus, n)
    for source in range(n):
        children = support[support[:, source]]
        assert len(children) > 0
        assert list(np.flatnonzero(children.all(axis=0))) == [source]


@given(seeds, source_counts, surpluses)
def test_the_support_is_where_the_jacobian_is_not_zero(seed, n, surplus):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(n, n + surplus, rng)
    slopes = np.abs([jacobian(mixing, point) for point in rng.normal(size=(5, n))])
    np.testing.assert_array_equal(slopes.max(axis=0) > 1e-4, mixing.support)


@given(seeds, source_counts)
def test_a_square_mixture_can_be_inverted(seed, n):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(n, n, rng)
    for source in 2 * rng.normal(size=(3, 1, n)):
        solved = least_squares(
            lambda s, x: (mixing(s[None]) - x)[0], np.zeros(n), args=[mixing(source)]
        )
        np.testing.assert_allclose(solved.x, source[0], atol=1e-4)


@given(seeds, st.integers(3, 5))
def test_some_variables_of_a_wide_mixture_never_fold(seed, n):
    rng = np.random.default_rng(seed)
    mixing = random_mixing(n, n + 1, rng)
    jacobians = np.array([jacobian(mixing, point) for point in 2 * rng.normal(size=(50, n))])
    determinants = (np.linalg.det(jacobians[:, rows]) for rows in combinations(range(n + 1), n))
    assert any(values.min() * values.max() > 0 for values in determinants)


def test_variables_depend_on_the_returned_sources_as_the_support_says():
    data = make_sparse_mixture(4, 12, n_rows=20_000, random_state=0)
    correlations = np.corrcoef(data.table.T, data.sources.T)[:12, 12:]
    np.testing.assert_array_equal(np.abs(correlations) > 0.05, data.support)


def test_sources_are_uncorrelated_gaussians_with_uniform_variances():
    sources = make_sparse_mixture(100, n_rows=5000, random_state=0).sources
    assert stats.kstest(sources.var(axis=0), stats.uniform(0.5, 2.5).cdf).pvalue > 0.01
    assert stats.normaltest(stats.zscore(sources), axis=None).pvalue > 0.01
    assert np.abs(np.corrcoef(sources.T) - np.eye(100)).max() < 0.08


def test_a_seed_fixes_the_mixture_whatever_the_rows_and_noise():
    clean = make_sparse_mixture(3, 8, n_rows=3000, random_state=1)
    noisy = make_sparse_mixture(3, 8, n_rows=2000, noise=0.3, random_state=1)
    other = make_sparse_mixture(3, 8, n_rows=3000, random_state=2)
    assert clean.table.std(axis=0) == pytest.approx(1, abs=0.15)
    assert (noisy.table - clean.table[:2000]).std(axis=0) == pytest.approx(0.3, rel=0.1)
    assert not np.allclose(clean.table, other.table)


@pytest.mark.parametrize("seed", range(3))
def test_linear_methods_fall_short_on_a_wide_mixture(seed):
    data = make_sparse_mixture(8, 24, n_rows=2000, random_state=seed)
    assert max(floor_scores(data.table, data.table, data.sources, seed=seed).values()) < 0.85


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_sources", 0), ("n_sources", 2.5), ("n_variables", 2), ("n_rows", 0), ("noise", np.nan)],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        make_sparse_mixture(**{"n_sources": 3, name: value})
