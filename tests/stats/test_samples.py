import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from nlica.model.decoder import Decoder
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.stats.samples import (
    effective_sample_size,
    mutual_information,
    negentropy,
    some_of,
    total_correlation,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_negentropy_agrees_with_closed_forms(rng):
    samples = np.c_[rng.normal(size=20_000), rng.uniform(size=20_000), rng.laplace(size=20_000)]
    entropies = np.array([norm.entropy(), np.log(12) / 2, 1 + np.log(2) / 2])
    np.testing.assert_allclose(negentropy(samples), norm.entropy() - entropies, atol=0.015)


def test_mutual_information_is_near_a_gaussians(rng):
    samples = rng.multivariate_normal([0, 0, 0], [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], 20_000)
    expected = [0, -np.log(1 - 0.5**2) / 2, 0]
    np.testing.assert_allclose(mutual_information(samples)[0], expected, rtol=0.15, atol=0.002)


@pytest.mark.parametrize("memory", [0, 0.5, 0.95])
def test_the_effective_size_of_an_autoregression_follows_bartletts_formula(rng, memory):
    series = lfilter([1], [1, -memory], rng.normal(size=(50_000, 1)), axis=0)
    expected = 50_000 * (1 - memory**2) / (1 + memory**2)
    assert effective_sample_size(series)[0] == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("period", [2, 7, 12, 24])
def test_thinned_rows_cover_every_phase_of_a_cycle(period):
    counts = np.bincount(some_of(np.arange(12_000), 1000) % period, minlength=period)
    assert counts.min() > 0.5 * 1000 / period


def test_an_influence_is_not_lost_in_a_daily_cycle():
    # Flat wherever the source is 0, which it is in every twelfth row.
    weights, ones = np.array([[[1.0], [-1.0]]]), np.ones((1, 2))
    bowl = Decoder(np.zeros(1), np.zeros((1, 1)), weights, biases=-ones, readout=ones)
    sources = np.sin(np.arange(12_000) * np.pi / 12)[:, None]
    exact = np.sqrt((bowl.linearise(sources.T)[1] ** 2).mean())
    assert LatentModel(bowl, Prior.normal(1), None, None).influence(sources) == pytest.approx(
        exact, rel=0.05
    )


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
def test_total_correlation_of_a_gaussian_pair_has_its_closed_form(correlation):
    rng = np.random.default_rng(0)
    pair = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 3000)
    assert total_correlation(pair) == pytest.approx(-np.log(1 - correlation**2) / 4, abs=0.1)


def test_total_correlation_sees_what_no_pair_shows_and_is_not_fooled_by_slowness():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 3000))
    assert total_correlation(np.c_[first, second, (first + second) % 1]) > 0.3
    assert abs(total_correlation(lfilter([1], [1, -0.995], rng.normal(size=(4, 3000))).T)) < 0.15
