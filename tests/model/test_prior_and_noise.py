from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import logsumexp

import nlica
from nlica.inference.posterior import infer
from nlica.model.dynamics import Dynamics
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes
from nlica.stats.context import Context
from nlica.stats.samples import standardised

GRID = np.linspace(-12, 12, 24_001, dtype=np.float32)[None]
SHAPES = {
    "round": stats.norm(),
    "spiky": stats.laplace(scale=0.5**0.5),
    "skewed": stats.expon(-1),
    "bounded": stats.uniform(-(3**0.5), 12**0.5),
}


def learned(values):
    return Shapes.learned(values[:, None], np.zeros(1))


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


def test_the_gradient_is_the_slope_of_the_log_density():
    prior = Shapes.learned(np.random.default_rng(0).exponential(size=(3000, 1)), np.full(1, 0.1))
    points = np.linspace(-3, 5, 41)[None]
    slopes = (prior.log_density(points + 0.01) - prior.log_density(points - 0.01)) / 0.02
    np.testing.assert_allclose(prior.gradient_and_curvature(points)[0], slopes, atol=0.02)


def test_the_likelihood_is_near_an_integral_over_the_source():
    rng = np.random.default_rng(0)
    line = LatentModel.linear(np.array([[1.0], [0.8], [-0.6]]), np.full(3, 0.1))
    noise = Noise(line.noise.log_level, np.float32([0.2, 0, -0.2]), line.noise.floor)
    prior = Shapes.learned(rng.exponential(size=(3000, 1)), np.full(1, 0.1))
    mixing, curves = (
        LatentModel(line.decoder, Prior(prior), noise, line.encoder),
        line.decoder(GRID),
    )
    fitted = line.decoder(rng.exponential(size=(1, 20)) - 1)
    table = (fitted + noise(fitted) * rng.uniform(-2, 2, fitted.shape)).T
    joint = stats.norm.logpdf(table[..., None], curves, noise(curves)).sum(axis=1)
    exact = logsumexp(joint + np.asarray(prior.log_density(GRID)), axis=1) - np.log(1000)
    np.testing.assert_allclose(infer(mixing, table).log_likelihood, exact, atol=0.05)


def test_noise_that_grows_with_the_reading_shows_in_the_standard_errors():
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 1, (3000, 1))
    table = source + (0.02 + 0.2 * source) * rng.normal(size=(3000, 6))
    model = nlica.SparseICA(random_state=0).fit(table)
    errors = model.row_diagnostics(table).s1_se
    assert model.n_components_ == 1
    assert errors[source[:, 0] > 0.8].median() > 3 * errors[source[:, 0] < 0.2].median()


def test_a_censored_cell_has_about_the_likelihood_of_all_that_lies_past_its_bound():
    line = LatentModel.linear(np.array([[1.0], [0.9], [-0.8]]), np.full(3, 0.2))
    bounds = np.float32([[-0.5, np.nan, np.nan], [np.nan, np.nan, 0.6]])
    model = replace(line, noise=replace(line.noise, bounds=bounds))
    rng, curves = np.random.default_rng(0), line.decoder(GRID)
    table = line.predict(np.linspace(-2, 0.5, 30)[:, None]) + rng.uniform(-0.2, 0.2, (30, 3))
    table = table.clip([-0.5, -np.inf, -np.inf], [np.inf, np.inf, 0.6])
    cells = stats.norm.logpdf(table[..., None], curves, 0.2)
    cells[table[:, 0] == -0.5, 0] = stats.norm.logcdf(-0.5, curves[0], 0.2)
    cells[table[:, 2] == 0.6, 2] = stats.norm.logsf(0.6, curves[2], 0.2)
    joint = cells.sum(axis=1) + stats.norm.logpdf(GRID)
    found = infer(model, table)
    np.testing.assert_allclose(found.latents[:, 0], GRID[0, joint.argmax(axis=1)], atol=0.05)
    exact = logsumexp(joint, axis=1) - np.log(1000)
    np.testing.assert_allclose(found.log_likelihood, exact, atol=0.5)
    assert abs(infer(line, table).latents - found.latents).max() > 0.5


def test_readings_below_a_detection_limit_make_no_source():
    data = nlica.datasets.make_linear_mixture(3, 9, n_rows=1500, noise=0.1, random_state=0)
    limits = np.quantile(data.table, 0.4, axis=0)
    table = np.where(data.table < limits, limits - 0.7, data.table)
    model = nlica.LinearSparseICA(random_state=0).fit(table)
    assert model.n_components_ == 3
    assert nlica.metrics.mcc(data.sources, model.transform(table)) > 0.95


def test_the_dynamics_gain_what_an_autoregression_does_in_closed_form():
    values = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=20_000))[:, None]
    context = Context(np.arange(20_000), np.zeros(20_000, int), is_ordered=True)
    dynamics = Dynamics.learned(values, context, np.arange(20_000) < 10_000)
    prior = Prior(Shapes.normal(1), dynamics=dynamics)
    gain = prior.log_prob(values, context) - prior.log_prob(values)
    assert gain[10_000:].mean() == pytest.approx(-np.log(0.6), abs=0.03)
