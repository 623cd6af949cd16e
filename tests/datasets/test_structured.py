"""The structured mixture meets Theorem 1's assumptions, on any square support."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import root

from nlica import InputError, check_span, check_support
from nlica.datasets import make_structured_mixture
from nlica.datasets.structured import StructuredMixing, random_support

seeds = st.integers(0, 2**32 - 1)


def jacobians_of(mixing, sources):
    steps = 1e-6 * np.eye(sources.shape[1])
    return np.stack([(mixing(sources + step) - mixing(sources - step)) / 2e-6 for step in steps], 2)


@settings(max_examples=10)
@given(seeds, st.integers(1, 10))
def test_the_default_support_meets_the_intersection_and_span_assumptions(seed, n):
    rng = np.random.default_rng(seed)
    support = random_support(n, rng)
    jacobians = jacobians_of(StructuredMixing.random(support, rng), rng.normal(size=(500, n)))
    assert check_support(support).intersection
    np.testing.assert_array_equal(np.abs(jacobians).max(axis=0) > 1e-6, support)
    assert check_span(jacobians, tolerance=0.1)
    assert (support.sum() > 2 * n) == (n > 5)


@settings(max_examples=10)
@given(seeds)
def test_any_support_of_full_rank_gives_a_mixing_that_can_be_inverted(seed):
    rng = np.random.default_rng(seed)
    support = rng.permutation(np.eye(5, dtype=bool) | (rng.uniform(size=(5, 5)) < 0.3))
    mixing, sources = StructuredMixing.random(support, rng), rng.normal(0, 1.5, (300, 5))
    assert len(set(np.sign(np.linalg.det(jacobians_of(mixing, sources))))) == 1
    row = mixing(sources[:1])[0]
    found = root(lambda guess: mixing(guess[None])[0] - row, np.zeros(5), method="lm").x
    np.testing.assert_allclose(found, sources[0], atol=1e-4)


def test_a_given_support_is_the_one_that_mixes():
    support = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 0]], bool)
    data = make_structured_mixture(3, support=support, random_state=0)
    np.testing.assert_array_equal(data.support, support)
    correlations = np.corrcoef(data.table.T, data.sources.T)[:3, 3:]
    assert np.abs(correlations[~support]).max() < 0.04


@pytest.mark.parametrize(
    ("support", "cause"), [(np.eye(3), "must be 2 by 2"), ([[1, 1], [0, 0]], "no invertible map")]
)
def test_a_support_that_cannot_mix_is_refused(support, cause):
    with pytest.raises(InputError, match=cause):
        make_structured_mixture(2, support=support)
