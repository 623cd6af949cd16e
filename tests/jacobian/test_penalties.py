"""The Jacobian penalties, against their textbook definitions."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import ortho_group

from nlica.jacobian import penalties
from nlica.jacobian.penalties import KNEE, conformal_penalty, orthogonality_penalty

MATRICES = np.random.default_rng(0).normal(size=(4, 4, 200))
ROTATION = ortho_group.rvs(4, random_state=0)


@pytest.mark.parametrize(
    ("penalty", "slope"),
    [
        (penalties.l1_penalty, lambda size: 1),
        (penalties.mcp_penalty, lambda size: max(1 - size / (3 * KNEE), 0)),
        (penalties.scad_penalty, lambda size: np.clip((3.7 * KNEE - size) / (2.7 * KNEE), 0, 1)),
    ],
)
def test_a_sparsity_penalty_is_the_integral_of_its_slope(penalty, slope):
    matrix = np.array([[0.0, -0.1, 0.3], [0.65, -0.7, 2.0]])
    expected = sum(quad(slope, 0, abs(entry))[0] for entry in matrix.flat)
    assert penalty(matrix) == pytest.approx(expected, abs=1e-6)


def test_the_support_penalty_counts_entries_and_nested_sources():
    cycle, triangle = np.eye(3) + np.roll(np.eye(3), 1, axis=1), np.tri(3)
    costs = penalties.support_penalty(1e6 * np.stack([cycle, triangle], axis=2), 1.0)
    np.testing.assert_allclose(costs, [6, 6 + 3 * penalties.NESTING_COST], atol=0.01)


def test_the_conformal_penalty_of_a_stretch():
    assert conformal_penalty(np.diag([0.5, 1, 2])) == pytest.approx(0.46245, abs=1e-5)


def test_the_angle_penalties_match_their_formulas_and_are_ordered():
    lengths = np.linalg.norm(MATRICES, axis=0)
    log_determinants = np.linalg.slogdet(MATRICES.transpose(2, 0, 1))[1]
    conformal, orthogonal = conformal_penalty(MATRICES), orthogonality_penalty(MATRICES)
    np.testing.assert_allclose(conformal, 4 * np.log(lengths.mean(axis=0)) - log_determinants)
    np.testing.assert_allclose(orthogonal, np.log(lengths).sum(axis=0) - log_determinants)
    np.testing.assert_allclose(conformal_penalty(MATRICES, log_determinants), conformal)
    assert (conformal >= orthogonal).all()
    assert (orthogonal > 0).all()


def test_rounding_never_makes_the_conformal_penalty_negative():
    rotations = ortho_group.rvs(4, size=200, random_state=0).transpose(1, 2, 0)
    values = conformal_penalty(3 * rotations)
    assert 0 <= values.min() <= values.max() < 1e-12


def test_orthogonality_is_of_the_columns_and_ignores_their_lengths():
    matrix = ROTATION * [0.5, 1, 2, 4]
    assert orthogonality_penalty(matrix) == pytest.approx(0, abs=1e-12)
    assert orthogonality_penalty(matrix.T) > 0.1
    assert conformal_penalty(matrix) > 0.1


def test_two_tall_columns_cost_the_log_sine_of_their_angle():
    columns = ROTATION[:, :2] @ [[1, 3 * np.cos(0.4)], [0, 3 * np.sin(0.4)]]
    assert orthogonality_penalty(columns) == pytest.approx(-np.log(np.sin(0.4)))


def test_a_singular_matrix_costs_much_but_not_nan():
    assert 10 < conformal_penalty(np.ones((2, 2))) < np.inf
