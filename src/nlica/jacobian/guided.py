"""The sparsest rotation that respects what is known of the support."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment, minimize
from scipy.stats import ortho_group

from nlica.jacobian.rotation import sparse_rotation
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD

FORBIDDEN_WEIGHT = 5.0  # against 1 for an unknown entry
REQUIRED_WEIGHT = -0.1
UNMET_COST = 35.0  # more than a broken 0, so that one mistaken 0 does not swap two names
SOFTNESS = (0.5, 0.15, 0.05)
FURTHER_STARTS = 4


def guided_rotation(
    moments: Float[NDArray, "variable source source"],
    known: Float[NDArray, "variable source"],
) -> Float[NDArray, "source source"]:
    """As `sparse_rotation`, with columns in the order of `known`: 1, 0, or NaN for unknown."""
    weights, sparsest = _weights(known), sparse_rotation(moments)
    sparsest = sparsest[:, matching_order(moments, sparsest, known)]
    if len(sparsest) < 2:
        return sparsest
    results = [_descend(moments, weights, sparsest, SOFTNESS[-1:])]
    turns = ortho_group.rvs(len(sparsest), FURTHER_STARTS, np.random.default_rng(0))
    results += [_descend(moments, weights, sparsest @ turn, SOFTNESS) for turn in turns]
    return min(results, key=lambda one: one[0] + np.trace(_unmet(moments, one[1], known)))[1]


def matching_order(moments: NDArray, basis: NDArray, known: NDArray) -> NDArray:
    """The order in which the columns of a basis best match those of `known`."""
    costs = np.log1p(_squares(moments, basis) / SOFTNESS[-1] ** 2).T @ _weights(known)
    return linear_sum_assignment((costs + _unmet(moments, basis, known)).T)[1]


def _weights(known: NDArray) -> NDArray:
    return np.select([known == 0, known == 1], [FORBIDDEN_WEIGHT, REQUIRED_WEIGHT], 1.0)


def _unmet(moments: NDArray, rotation: NDArray, known: NDArray) -> NDArray:
    """The cost of the 1s that each rotated source would leave idle, in each place of `known`."""
    return UNMET_COST * (_squares(moments, rotation) < SUPPORT_THRESHOLD**2).T @ (known == 1)


def _squares(moments: NDArray, rotation: NDArray) -> NDArray:
    return (moments @ rotation * rotation).sum(axis=1)


def _descend(
    moments: NDArray, weights: NDArray, rotation: NDArray, softness: tuple[float, ...]
) -> tuple[float, NDArray]:
    """Minimise over Cayley's transform, `R (I − A)⁻¹ (I + A)` with A skew."""
    identity = np.eye(len(rotation))

    def cayley(flat: NDArray) -> tuple[NDArray, NDArray]:
        square = flat.reshape(identity.shape)
        inverse = np.linalg.inv(identity - square + square.T)
        return rotation @ (2 * inverse - identity), inverse

    def cost_and_gradient(flat: NDArray, epsilon: float) -> tuple[float, NDArray]:
        rotated, inverse = cayley(flat)
        softened = _squares(moments, rotated) + epsilon**2
        grad_rotated = 2 * (moments @ rotated * (weights / softened)[:, None]).sum(axis=0)
        grad_skew = 2 * inverse.T @ rotation.T @ grad_rotated @ inverse.T
        return (weights * np.log(softened)).sum(), (grad_skew - grad_skew.T).ravel()

    for epsilon in softness:
        start = np.zeros(identity.size)
        best = minimize(cost_and_gradient, start, (epsilon,), "L-BFGS-B", jac=True)
        rotation = cayley(best.x)[0]
    return best.fun, rotation
