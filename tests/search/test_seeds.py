"""The answer does not hang on `random_state`."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import nlica
from nlica.search.count import measured_count
from nlica.search.linear import concluded, linear_candidate
from nlica.search.settings import Settings


@pytest.mark.parametrize("is_guided", [False, True])
def test_a_linear_fit_and_its_verdicts_use_no_chance(is_guided):
    rng = np.random.default_rng(0)
    table = rng.laplace(size=(600, 3)) @ rng.normal(size=(3, 9)) + rng.normal(0, 0.3, (600, 9))
    support = np.where(np.eye(9, 3), 1, np.nan) if is_guided else None
    first, second = (
        nlica.LinearSparseICA(3, support=support, random_state=seed).fit(table) for seed in (1, 2)
    )
    np.testing.assert_array_equal(first.transform(table), second.transform(table))
    np.testing.assert_array_equal(first.diagnostics_.stability, second.diagnostics_.stability)


def test_the_line_that_a_curve_loses_to_owes_nothing_to_that_curve():
    rng = np.random.default_rng(0)
    causes = rng.uniform(-1, 1, (800, 3)) * [2, 0.4, 0.2]
    table = np.tanh(causes @ rng.normal(size=(3, 5))) + rng.normal(0, 0.01, (800, 5))

    def fitted(count):
        def sharp_but_unstable(split, _, n_sources, effort, further):
            one = concluded(linear_candidate(split, count, count, effort), split, count, effort)
            gains = one.scored.log_likelihoods + 99
            return replace(one, scored=replace(one.scored, log_likelihoods=gains, penalty=999))

        with (
            patch("nlica.search.search.best_nonlinear", sharp_but_unstable),
            patch("nlica.search.search.conformal_candidate", return_value=None),
        ):
            return nlica.SparseICA(random_state=0).fit_transform(table)

    np.testing.assert_array_equal(fitted(1), fitted(4))


@pytest.mark.parametrize(
    ("gain", "variance", "expected"),
    [(0, 0.77, 3), (0, 0.85, 2), (-0.6, 0.25, 2)],
    ids=["a tie, measured", "a tie, barely used", "measured, but overfitted"],
)
@pytest.mark.parametrize("luck", [-0.1, 0.1])
def test_the_luck_of_training_does_not_decide_the_count(gain, variance, expected, luck):
    counts, scores = np.array([4, 3, 2, 1]), np.array([gain + luck - 0.1, gain + luck, 0, -2])
    variances = np.array([1, variance, 0.05, 0.02])
    assert measured_count(counts, scores, variances, Settings().tied_counts) == expected


@pytest.mark.parametrize(("gain", "expected"), [(-0.05, 2), (2, 3)])
def test_a_latent_variable_that_one_run_alone_measures_must_win_outright(gain, expected):
    counts, scores = np.array([3, 2, 3, 2]), np.array([-0.1, 0, gain, 0])
    variances = np.array([1, 0.05, 0.4, 0.05])
    assert measured_count(counts, scores, variances, Settings().tied_counts) == expected
