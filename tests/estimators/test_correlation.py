"""Correlated causes are found where the support shows them, and nowhere else."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

import nlica
from nlica.metrics import mcc

CHAIN = 0.6 ** abs(np.arange(3) - np.arange(3)[:, None])
SUPPORT = np.vstack([*[np.eye(3)] * 3, 1 - np.eye(3)])


def mixture(correlation, support=SUPPORT, noise=0.05, seed=0, memory=0.0, n_rows=2000):
    rng = np.random.default_rng(seed)
    shocks = rng.normal(size=(n_rows, len(correlation)))
    causes = lfilter([(1 - memory**2) ** 0.5], [1, -memory], shocks, axis=0)
    causes = causes @ np.linalg.cholesky(correlation).T
    loadings = support * rng.choice([-1, 1], support.shape) * rng.uniform(0.6, 1.2, support.shape)
    return causes @ loadings.T + rng.normal(0, noise, (n_rows, len(support))), causes


def fitted(table, count=3):
    return nlica.LinearSparseICA(count, random_state=0).fit(table)


def matched(model, table, causes):
    """The signed permutation from the sources to the causes."""
    count = causes.shape[1]
    correlations = np.corrcoef(causes.T, model.transform(table).T)[:count, count:]
    permutation = np.eye(count)[linear_sum_assignment(-abs(correlations))[1]]
    return permutation * np.sign(correlations)


@pytest.mark.parametrize(("noise", "least"), [(0.05, 0.995), (0.9, 0.85)])
def test_correlated_causes_come_back_with_their_correlation(noise, least):
    table, causes = mixture(CHAIN, SUPPORT if noise < 0.1 else np.tile(np.eye(3), (6, 1)), noise)
    model = fitted(table)
    assert mcc(causes, model.transform(table)) > least
    permutation = matched(model, table, causes)
    found = permutation @ model.source_correlation_ @ permutation.T
    np.testing.assert_allclose(found, CHAIN, atol=0.07)
    assert model.diagnostics_.pattern_verdicts == ["reliable"] * 3
    assert not model.diagnostics_.warnings


@pytest.mark.parametrize(
    "support", [SUPPORT, np.ones((9, 3)), np.tril(np.ones((3, 3))).repeat(3, 0)]
)
@pytest.mark.parametrize("noise", [0.05, 0.9])
def test_independent_causes_have_exactly_no_correlation(support, noise):
    model = fitted(mixture(np.eye(3), support, noise)[0])
    np.testing.assert_array_equal(model.source_correlation_, np.eye(3))


def test_causes_that_share_their_variables_are_a_group_beside_the_reliable_ones():
    support = np.tile(np.eye(3), (5, 1))[:, [0, 1, 2, 2]]
    table, causes = mixture(0.5 + 0.5 * np.eye(4), support)
    model = fitted(table, 4)
    order = abs(matched(model, table, causes)).argmax(axis=1)
    assert mcc(causes[:, :2], model.transform(table)[:, order[:2]]) > 0.99
    verdicts = [model.diagnostics_.verdicts[source] for source in order]
    assert verdicts == ["reliable"] * 2 + ["ambiguous"] * 2


def test_a_log_of_correlated_causes_is_smoothed_and_saved(tmp_path):
    table, causes = mixture(CHAIN, np.tile(np.eye(3), (5, 1)), 0.8, memory=0.9, n_rows=4000)
    model = fitted(table)
    assert abs(np.triu(model.source_correlation_, 1)).max() > 0.5
    assert mcc(causes, model.smooth(table)) > mcc(causes, model.transform(table)) + 0.02
    nlica.save(model, tmp_path / "model.nlica")
    loaded = nlica.load(tmp_path / "model.nlica")
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))


def test_a_short_table_may_have_correlated_sources():
    rng = np.random.default_rng(100)
    sources = rng.laplace(size=(300, 2)) @ [[1, 0.6], [0, 0.8]]
    table = sources @ np.kron(np.eye(2), [1, 0.8, -0.9, 0.7]) + rng.normal(0, 0.1, (300, 8))
    model = nlica.LinearSparseICA(2, random_state=0).fit(table)
    assert abs(model.source_correlation_[0, 1]) == pytest.approx(0.6, abs=0.1)
