"""The parts of the search that only wide, overlapping or easy tables reach."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import nlica
from nlica.jacobian.overlap import blend_linearly
from nlica.jacobian.rotation import second_moments
from nlica.metrics import match_sources, mcc, support_scores
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search import starts, wide
from nlica.search.curvature import curvature
from nlica.search.effort import Effort
from nlica.search.run import Run
from nlica.search.settings import Settings
from nlica.stats.samples import standardised

SETTINGS = Settings()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sample_of(table):
    return Sample(standardised(table).astype(np.float32), np.full(table.shape[1], 0.01))


def test_a_curve_is_seen_even_when_many_variables_predict_each_other_linearly(rng):
    sources = rng.normal(size=(3000, 2))
    curved = np.tanh(2 * sources @ rng.normal(size=(2, 128)) + rng.normal(size=128))
    straight = sources @ rng.normal(size=(2, 128))
    noise = rng.normal(0, 0.1, curved.shape)
    assert curvature(sample_of(curved + noise)) > SETTINGS.least_curvature
    assert curvature(sample_of(straight + noise)) < SETTINGS.least_curvature


def test_a_curve_is_seen_behind_many_sources(rng):
    straight = np.repeat(rng.normal(size=(3000, 64)), 3, axis=1)
    curved, noise = (
        straight + rng.normal(size=192) * straight**2 / 2,
        rng.normal(0, 0.1, (3000, 192)),
    )
    assert curvature(sample_of(curved + noise)) > SETTINGS.least_curvature
    assert curvature(sample_of(straight + noise)) < SETTINGS.least_curvature


def test_saturating_sensors_are_unmixed(rng):
    mixing = np.array(
        [
            [0, 0, 0, 0, 0, 0, 0, 0.7, 0.7, 0.8, 0.6, 0.7],
            [0.7, 0.8, 0.6, 0.75, 0, 0, 0.7, 0.7, -0.7, 0, 0, 0],
            [0.7, 0.6, 0.8, 0.66, 1, 0.7, 0, 0, 0, 0, 0, 0],
            [0, 0, 0, 0, 0, 0.7, 0.7, 0, 0, 0.6, -0.8, 0],
        ]
    )
    sources = rng.normal(size=(4000, 4))
    table = np.tanh(1.2 * sources @ mixing + 0.3) + rng.normal(0, 0.03, (4000, 12))
    model = nlica.SparseICA(4, max_iter=2000, n_init=2, random_state=0).fit(table)
    assert not model.diagnostics_.is_linear
    assert mcc(sources, model.transform(table)) > 0.99


def test_narrowing_keeps_a_strong_source_that_some_rows_leave_open(rng):
    slopes = np.zeros((9, 2))
    slopes[3:, 0] = 0.25
    line = LatentModel.linear(slopes, np.full(9, 0.2))
    decoder = line.decoder.with_hidden_units(rng)
    decoder.weights[:], decoder.biases[:], decoder.readout[:] = [0, 3], 0, 0
    decoder.readout[:3, 0] = 1  # three sensors that saturate
    mixing, sources = replace(line, decoder=decoder), rng.normal(size=(500, 2)).astype(np.float32)
    sample = Sample(mixing.predict(sources), np.full(9, 0.01))
    run = Run(mixing, sources, sample, sample, SETTINGS.objective)
    assert run.variances[1] > run.variances[0]
    kept = run.narrowed(1).model.predict(sources[:, 1:])
    np.testing.assert_allclose(kept[:, 0], np.tanh(3 * sources[:, 1]), atol=1e-4)


def test_only_a_pair_whose_gradients_keep_their_direction_blends_linearly(rng):
    s = rng.normal(size=(500, 3))
    jacobians = np.zeros((500, 2, 3))  # of tanh(s0 + 2 s1) and of s1 s2
    jacobians[:, 0, :2] = np.outer(np.cosh(s[:, 0] + 2 * s[:, 1]) ** -2, [1, 2])
    jacobians[:, 1, 1:] = s[:, :0:-1]
    is_linear = blend_linearly(second_moments(jacobians))
    assert is_linear[0, 1]
    assert not is_linear[1, 2]


def test_averages_keep_a_source_of_few_variables_and_undo_their_signs(rng):
    sources = rng.normal(size=(2000, 2))
    table = np.c_[np.repeat(sources, [400, 4], axis=1), np.zeros((2000, 100))]
    sample = sample_of(table * rng.choice([-1, 1], 504) + rng.normal(0, 0.5, table.shape))
    averaged = wide.Averages.of(sample, 2, 128).sample(sample).table
    assert averaged.shape[1] <= 48
    assert abs(np.corrcoef(sources.T, averaged.T)[:2, 2:]).max(axis=1).min() > 0.92  # one has 0.89


def test_averaged_variables_get_their_support_and_their_fit(monkeypatch):
    monkeypatch.setattr(nlica.SparseICA, "_settings", Settings(most_searched_variables=12))
    monkeypatch.setattr(wide, "AVERAGES_PER_SOURCE", (3, 3))
    data = nlica.datasets.make_sparse_mixture(4, 20, n_rows=3000, noise=0.05, random_state=0)
    model = nlica.SparseICA(4, max_iter=2000, n_init=2, random_state=0).fit(data.table)
    found = model.transform(data.table)
    assert not model.diagnostics_.is_linear
    assert mcc(data.sources, found) > 0.98
    assert (model.inverse_transform(found) - data.table).std(axis=0).max() < 0.2
    matching = match_sources(data.sources, found)
    assert support_scores(data.support, model.support_, matching=matching).f1 > 0.95


@pytest.mark.parametrize("n_jobs", [1, 3, 4])
@pytest.mark.parametrize(("spread", "n_kept"), [(0.05, 2), (0.5, 4)])
def test_starts_end_early_only_if_two_agree(rng, monkeypatch, n_jobs, spread, n_kept):
    sources = rng.normal(size=(500, 3))

    def start(_part, _held_out, _n_sources, effort):
        found = -effort.rng.permutation(sources, axis=1) + effort.rng.normal(0, spread, (500, 3))
        run = Mock(scored=Mock(latents=found, score=0.0))
        run.at_best_proposal.return_value = run.trained.return_value = run
        return run

    monkeypatch.setattr(starts, "from_autoencoder", start)
    sample, effort = (
        sample_of(rng.normal(size=(500, 9))),
        Effort(1, 4, n_jobs, rng, Progress(), SETTINGS),
    )
    assert len(starts.run_starts([sample] * 4, sample, 3, effort, {})) == n_kept


def test_further_starts_keep_as_many_latent_variables_as_the_better_one(rng, monkeypatch):
    def start(_part, _held_out, count, effort):
        asked.append(count)
        scored = Mock(latents=effort.rng.normal(size=(50, 3)), score=-len(asked))
        run = Mock(scored=scored, model=Mock(n_latents=count + (len(asked) == 1)))
        run.at_best_proposal.return_value = run.trained.return_value = run
        return run

    asked, sample = [], sample_of(rng.normal(size=(500, 9)))
    monkeypatch.setattr(starts, "from_autoencoder", start)
    starts.run_starts([sample] * 4, sample, 3, Effort(1, 4, 1, rng, Progress(), SETTINGS), {})
    assert asked == [3, 3, 4, 4]
