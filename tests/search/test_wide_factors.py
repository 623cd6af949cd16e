"""A wide table's factors, gaps and bounds, found without a number for every pair of variables."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.decomposition import FactorAnalysis

from nlica.preparation.censoring import drawn_past_bounds
from nlica.preparation.sample import Sample
from nlica.search.factors import _misfit, count_factors, factor_analysis


@pytest.fixture
def parts():
    """A signal of three factors, each variable's noise level, and their centred sum."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(400, 3)) @ rng.normal(0, 0.5, (3, 200))
    level = rng.uniform(0.1, 0.5, 200)
    table = signal + level * rng.normal(size=signal.shape)
    return signal - table.mean(axis=0), level, table - table.mean(axis=0)


def sample_of(table):
    return Sample(table.astype(np.float32), np.full(table.shape[1], 0.01))


def test_the_factors_are_those_of_scikit_learn(parts):
    table = parts[2]
    ours, theirs = factor_analysis(sample_of(table), 3), FactorAnalysis(3).fit(table)
    covariance = ours.loadings @ ours.loadings.T + np.diag(ours.level**2)
    np.testing.assert_allclose(covariance, theirs.get_covariance(), atol=2e-3)
    counted = count_factors(sample_of(table[:300]), sample_of(table[300:]), 0.1, 20)
    assert counted.loadings.shape[1] == 3


def test_gaps_are_filled_and_do_not_shrink_the_noise(parts):
    signal, level, table = parts
    is_gap = np.random.default_rng(1).random(table.shape) < 0.3
    sample = sample_of(np.where(is_gap, np.nan, table))
    assert (sample.filled - signal)[is_gap].std() < 0.2
    assert np.median(factor_analysis(sample, 3).level / level) == pytest.approx(1, abs=0.1)


def test_a_censored_cell_is_drawn_near_its_true_value(parts):
    table = parts[2]
    is_cut = (table > 0.5) & (np.arange(200) < 20)
    drawn = drawn_past_bounds(np.where(is_cut, 0.5, table), is_cut.astype(int))
    assert drawn[is_cut].min() >= 0.5
    assert drawn[is_cut].mean() == pytest.approx(table[is_cut].mean(), abs=0.1)


def test_the_misfit_is_the_gaussian_one_and_has_its_gradient(parts):
    sample, flat = sample_of(parts[2][:, :6]), np.random.default_rng(2).normal(0, 0.3, 18)

    def exact(flat):
        loadings = flat[6:].reshape(6, 2)
        gaussian = multivariate_normal(cov=loadings @ loadings.T + np.diag(np.exp(2 * flat[:6])))
        return -gaussian.logpdf(sample.table).mean() - 3 * np.log(2 * np.pi)

    cost, by_noise, by_loadings = _misfit(sample, flat[6:].reshape(6, 2), np.exp(flat[:6]))
    assert cost == pytest.approx(exact(flat))
    gradient = np.r_[by_noise, by_loadings.ravel()]
    np.testing.assert_allclose(gradient, approx_fprime(flat, exact), atol=1e-5)
