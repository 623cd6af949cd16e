from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import precision_recall_fscore_support

from nlica import InputError
from nlica.metrics import match_sources, mcc, support_scores

seeds = st.integers(0, 2**32 - 1)
widths = st.integers(1, 4)
SOURCES = np.random.default_rng(0).normal(size=(200, 3))


def pad(matrix, width):
    return np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))


@pytest.mark.parametrize(("method", "oracle"), [("spearman", spearmanr), ("pearson", pearsonr)])
@given(seed=seeds, n_true=widths, n_found=widths)
def test_mcc_is_the_best_of_all_pairings(method, oracle, seed, n_true, n_found):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(30, n_true)).round(1)  # rounding makes ties
    found = true @ rng.normal(size=(n_true, n_found)) + rng.normal(size=(30, n_found))
    width = max(n_true, n_found)
    table = pad(np.abs([[oracle(a, b).statistic for b in found.T] for a in true.T]), width)
    best = max(np.trace(table[:, order]) for order in permutations(range(width)))
    assert mcc(true, found, method=method) == pytest.approx(best / n_true)


def test_only_spearman_ignores_a_monotone_change():
    found = -np.exp(2 * SOURCES[:, ::-1])
    assert mcc(SOURCES, found) == pytest.approx(1)
    assert mcc(SOURCES, found, method="pearson") < 0.8


def test_matching_names_the_columns_that_go_together():
    matching = match_sources(SOURCES, -SOURCES[:, [2, 0]])
    assert (list(matching.true), list(matching.found)) == ([0, 2], [1, 0])
    assert matching.correlation == pytest.approx([1, 1])


@pytest.mark.parametrize("method", ["spearman", "pearson"])
def test_constant_columns_score_zero(method):
    constant = np.full((200, 1), 0.1)
    assert mcc(constant, constant, method=method) == 0


@given(seed=seeds, n_true=widths, n_found=widths)
def test_support_scores_are_the_best_of_all_pairings(seed, n_true, n_found):
    rng = np.random.default_rng(seed)
    true, found = rng.random((6, n_true)) < 0.4, rng.random((6, n_found)) < 0.4
    width = max(n_true, n_found)
    orders = (pad(found, width)[:, order] for order in permutations(range(width)))
    closest = min(orders, key=lambda support: (support != pad(true, width)).sum())
    expected = precision_recall_fscore_support(
        pad(true, width).ravel(), closest.ravel(), average="binary", zero_division=1
    )
    assert support_scores(true, found) == pytest.approx(expected[:3])


def test_support_scores_follow_a_given_matching():
    swapped = match_sources(SOURCES, SOURCES[:, [1, 0, 2]])
    assert support_scores(np.eye(3), np.eye(3), matching=swapped).f1 == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mcc(SOURCES, SOURCES[:5]), "200 and 5"),
        (lambda: mcc(SOURCES[:, 0], SOURCES), "true sources must be a non-empty 2-D"),
        (lambda: mcc(SOURCES[:1], SOURCES[:1]), "at least 2 rows"),
        (lambda: mcc(SOURCES, SOURCES * [1, np.nan, 1]), "Column 1 of the found sources"),
        (lambda: mcc(SOURCES, SOURCES, method="kendall"), "kendall"),
        (lambda: support_scores(np.eye(2), np.eye(2) / 2), "only booleans"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
