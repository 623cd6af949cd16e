"""A source is what is strong or set apart. The rest of what the variables share is noise."""

import numpy as np
import pytest

import nlica
from nlica.metrics import mcc
from nlica.search.settings import Settings


@pytest.fixture(scope="module")
def spectra():
    """Three causes of distinct sizes, in noise that is alike in neighbouring variables."""
    rng, places = np.random.default_rng(0), np.linspace(0, 1, 60)
    sources = rng.normal(size=(1200, 3))
    waves = np.cos(np.pi * np.arange(60)[:, None] * places)
    misfit = rng.normal(size=(1200, 57)) * 0.12 * np.arange(3, 60) ** -0.4 @ waves[3:]
    noise = rng.normal(0, 0.02, (1200, 60))
    signal = sources * [2, 1.4, 0.7] @ waves[:3]
    return sources, signal, signal + misfit + noise


def test_shared_noise_makes_no_sources_and_the_strong_ones_keep_their_axes(spectra):
    sources, signal, table = spectra
    model = nlica.LinearSparseICA(n_init=1, random_state=0).fit(table)
    assert model.n_components_ == 3
    assert mcc(sources, model.transform(table)) > 0.97
    assert "share noise along" in model.diagnostics_.notes[-1]
    assert model.row_diagnostics(table).alarm.mean() < 0.03
    assert model.inverse_transform(np.zeros((1, 3))).shape == (1, 60)
    unexplained = 1 - model.diagnostics_.explained.sum(axis=1).mean()
    expected = ((table - signal).var(axis=0) / table.var(axis=0)).mean()
    assert unexplained == pytest.approx(expected, rel=0.2)


def test_asking_for_fewer_sources_gives_the_strongest_and_no_blends():
    rng = np.random.default_rng(0)
    sources = rng.exponential(size=(3000, 4))
    table = sources * [3, 2, 1, 1] @ rng.normal(size=(4, 12)) + rng.normal(0, 0.1, (3000, 12))
    found = nlica.LinearSparseICA(2, random_state=0).fit_transform(table)
    assert mcc(sources[:, :2], found) > 0.98


def test_a_count_that_stops_at_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(nlica.LinearSparseICA, "_settings", Settings(most_latents=2))
    table = nlica.datasets.make_linear_mixture(3, 9, n_rows=500, noise=0.1, random_state=0).table
    notes = nlica.LinearSparseICA(random_state=0).fit(table).diagnostics_.notes
    assert "The count stops at 2" in notes[-1]


def test_a_questionnaires_traits_are_not_split_into_their_facets():
    rng = np.random.default_rng(0)
    traits, facets = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 6))
    items = traits.repeat(12, axis=1) + 0.9 * facets.repeat(4, axis=1) + rng.normal(size=(3000, 24))
    model = nlica.LinearSparseICA(2, random_state=0).fit(items)
    assert sorted(model.support_.sum(axis=0)) == [12, 12]
    assert mcc(traits, model.transform(items)) > 0.8
