"""Training a decoder on draws from the whole log."""

import numpy as np
import pytest
from scipy.signal import lfilter

import nlica
from nlica.inference.state_space import StateSpace
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.progress import track_progress
from nlica.search.candidates import everything, finished
from nlica.search.effort import Effort
from nlica.search.in_time import trained_in_time
from nlica.search.settings import Settings
from nlica.stats.context import Context


def test_jitter_draws_from_the_posterior(monkeypatch):
    monkeypatch.setattr("nlica.inference.state_space.BLOCK_CELLS", 3)
    space = StateSpace.in_white_noise(LatentModel.linear(np.ones((1, 1)), np.ones(1)), np.r_[5.0])
    zeros, steps = np.zeros((6, 1)), np.arange(6)
    # A draw is linear in the jitter, so unit vectors give a root of its covariance.
    root = []
    for unit in np.eye(6):
        pieces = iter(np.split(unit, 2))
        root.append(
            space.solve(zeros, np.ones(6), zeros, zeros, jitter=lambda _, x=pieces: next(x))[:, 0]
        )
    prior = np.exp(-abs(steps - steps[:, None]) / 5)
    expected = np.linalg.inv(np.linalg.inv(prior) + np.eye(6))
    np.testing.assert_allclose(np.transpose(root) @ root, expected, atol=1e-9)


def test_it_finds_the_sources_and_the_noise_of_a_dense_noisy_log():
    rng, rows = np.random.default_rng(0), 3000
    sources = np.transpose(
        [lfilter([np.sqrt(1 - a**2)], [1, -a], rng.normal(size=rows)) for a in (0.8, 0.97)]
    )
    mixed = sources @ rng.normal(size=(2, 6))
    clean = np.tanh(mixed / mixed.std(axis=0) + rng.choice([-0.7, 0.7], 6))
    table = 0.8 * (clean - clean.mean(axis=0)) / clean.std(axis=0) + rng.normal(0, 0.6, (rows, 6))
    context = Context(np.arange(rows), np.zeros(rows, int), is_ordered=True)
    split = Split.of(Sample(table.astype(np.float32), np.full(6, 0.01, "f"), context=context))
    with track_progress(False) as progress:
        effort = Effort(1500, 1, 1, rng, progress, Settings())
        model = trained_in_time(split, 2, effort)
    np.testing.assert_allclose(np.exp(model.noise.log_level), 0.6, atol=0.05)
    model = finished(model, split, everything(model), 2, effort.settings.objective).model
    smoothed = StateSpace.of(model).smooth(table, np.ones(rows))
    assert nlica.metrics.mcc(sources, smoothed) == pytest.approx(1, abs=0.15)
