import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import nlica
from nlica.model.mixing import Mixing
from nlica.model.noise import Noise
from nlica.model.prior import Prior
from nlica.stats.samples import standardised

GRID = np.linspace(-12, 12, 24_001, dtype=np.float32)[None]
SHAPES = {
    "round": stats.norm(),
    "spiky": stats.laplace(scale=0.5**0.5),
    "skewed": stats.expon(-1),
    "bounded": stats.uniform(-(3**0.5), 12**0.5),
}


def learned(values):
    return Prior.learned(values[:, None], np.zeros(1))


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_learned_shape_is_a_density_near_the_true_one(shape):
    prior, fresh = learned(shape.rvs(5000, random_state=0)), shape.rvs(5000, random_state=1)
    assert np.exp(prior.log_density(GRID)).sum() / 1000 == pytest.approx(1, abs=1e-3)
    assert prior.log_density(fresh[None]).mean() > shape.logpdf(fresh).mean() - 0.05


def test_a_few_valued_source_gets_a_peak_for_each_value():
    values = standardised(np.random.default_rng(0).integers(3, size=3000).astype(float))
    levels = np.unique(values)
    prior = learned(values)
    assert (
        prior.log_density(levels[None]).min() > 1 > -5 > prior.log_density(levels[None] + 0.6).max()
    )


def test_the_pull_is_the_slope_of_the_log_density():
    prior = Prior.learned(np.random.default_rng(0).exponential(size=(3000, 1)), np.full(1, 0.1))
    points = np.linspace(-3, 5, 41)[None]
    slopes = (prior.log_density(points + 0.01) - prior.log_density(points - 0.01)) / 0.02
    np.testing.assert_allclose(prior.pull(points)[0], slopes, atol=0.02)


def test_the_likelihood_is_near_an_integral_over_the_source():
    rng = np.random.default_rng(0)
    line = Mixing.linear(np.array([[1.0], [0.8], [-0.6]]), np.full(3, 0.1))
    noise = Noise(line.noise.log_level, np.float32([0.2, 0, -0.2]), line.noise.least)
    prior = Prior.learned(rng.exponential(size=(3000, 1)), np.full(1, 0.1))
    mixing, curves = Mixing(line.decoder, noise, prior, line.encoder), line.decoder(GRID)
    fitted = line.decoder(rng.exponential(size=(1, 20)) - 1)
    table = (fitted + noise(fitted) * rng.uniform(-2, 2, fitted.shape)).T
    joint = stats.norm.logpdf(table[..., None], curves, noise(curves)).sum(axis=1)
    exact = logsumexp(joint + np.asarray(prior.log_density(GRID)), axis=1) - np.log(1000)
    np.testing.assert_allclose(mixing.infer(table).log_likelihood, exact, atol=0.05)


def test_noise_that_grows_with_the_reading_shows_in_the_standard_errors():
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 1, (3000, 1))
    table = source + (0.02 + 0.2 * source) * rng.normal(size=(3000, 6))
    model = nlica.SparseICA(random_state=0).fit(table)
    errors = model.row_diagnostics(table).s1_se
    assert model.n_components_ == 1
    assert errors[source[:, 0] > 0.8].median() > 3 * errors[source[:, 0] < 0.2].median()
