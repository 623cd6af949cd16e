"""New rows that lie far from the fitted ones: their scores, and what removal leaves of them."""

import numpy as np
import pytest

import nlica


@pytest.fixture(scope="module")
def recording():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(1500, 3))
    sources[:, 0] = 6.0 * (rng.random(1500) < 0.05) * rng.uniform(0.5, 1, 1500)
    mixing = rng.normal(size=(3, 9))
    table = sources @ mixing + rng.normal(0, 0.1, (1500, 9))
    return table, np.outer(sources[:, 0], mixing[0])


@pytest.mark.parametrize("shifted", [[0], [0, 1, 2], range(9)])
def test_an_artefact_is_removed_from_channels_with_offsets(recording, shifted):
    table, artefact = recording
    model = nlica.LinearSparseICA(3, random_state=0).fit(table)
    blink = np.abs(np.corrcoef(artefact[:, 0], model.transform(table).T)[0, 1:]).argmax()
    offsets = np.random.default_rng(1).normal(0, 30, 9) * np.isin(range(9), shifted)
    cleaned = model.remove_sources(table + offsets, [blink]) - offsets
    assert (cleaned - (table - artefact)).std() < 0.25 * artefact.std()
    np.testing.assert_allclose(cleaned, model.remove_sources(table, [blink]), atol=0.3)


@pytest.mark.parametrize("column", [0, 9, 10])
def test_a_wild_value_lowers_the_score_in_a_fitted_a_copied_or_a_constant_column(recording, column):
    table = np.c_[recording[0], 2 * recording[0][:, 1], np.ones(1500)]
    model = nlica.LinearSparseICA(3, random_state=0).fit(table)
    spoiled = table[:20].copy()
    spoiled[:, column] = 9999
    assert (model.score_samples(spoiled) < model.score_samples(table[:20]) - 30).all()
