"""A prior with a correlation, against the closed forms of a linear Gaussian model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from nlica.inference.posterior import infer, map_estimate
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior

CORRELATION = np.array([[1, 0.7, -0.2], [0.7, 1, 0.1], [-0.2, 0.1, 1]])
PRIOR = replace(Prior.normal(3), correlation=CORRELATION)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_posterior_and_the_likelihood_are_the_gaussians(is_compiled):
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(9, 3))
    model = replace(LatentModel.linear(loadings, np.full(9, 1.5)), prior=PRIOR)
    if is_compiled:  # hidden units that do nothing
        bent = model.decoder.with_hidden_units(rng)
        model = replace(model, decoder=replace(bent, readout=0 * bent.readout))
    table = rng.normal(size=(20, 9))
    covariance = np.linalg.inv(loadings.T @ loadings / 1.5**2 + np.linalg.inv(CORRELATION))
    means = table @ loadings @ covariance / 1.5**2
    marginal = multivariate_normal(cov=loadings @ CORRELATION @ loadings.T + 1.5**2 * np.eye(9))
    found = infer(model, table)
    np.testing.assert_allclose(found.latents, means, atol=2e-3)
    np.testing.assert_allclose(map_estimate(model, table, means), means, atol=2e-3)
    np.testing.assert_allclose(found.variances[0], np.diag(covariance), rtol=1e-3)
    np.testing.assert_allclose(found.log_likelihood, marginal.logpdf(table), atol=0.01)


def test_the_density_is_the_gaussians_in_any_order():
    latents = np.random.default_rng(0).normal(size=(20, 3)) / 2
    exact = multivariate_normal(cov=CORRELATION).logpdf(latents)
    permutation = np.eye(3)[:, [2, 0, 1]] * [1, -1, 1]
    np.testing.assert_allclose(PRIOR.log_prob(latents), exact, atol=1e-3)
    permuted = PRIOR.permuted(permutation).log_prob(latents @ permutation)
    np.testing.assert_allclose(permuted, exact, atol=1e-3)
