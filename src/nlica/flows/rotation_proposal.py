"""Theorem 3 as a proposal: a rotation of Gaussian sources costs no likelihood."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ortho_group

from nlica.flows.tables import TableFlow
from nlica.flows.unmixing import FlowUnmixing
from nlica.jacobian.penalties import support_penalty
from nlica.jacobian.rotation import second_moments, sparse_rotation

ROWS = 1024
MOST_CONDITION = 1e6
SEARCHED_ENTRIES = 1024  # over all the rotations that are searched at once
PLANE_ROTATIONS = 1500
ANGLES = np.geomspace(0.5, 0.02, PLANE_ROTATIONS)


def rotated(
    flow: TableFlow, table: NDArray, softness: float, rng: np.random.Generator
) -> TableFlow:
    """The flow with its sources whitened, then rotated so that `support_penalty` is least."""
    latent = flow(table[rng.permutation(len(table))[:ROWS]].T.astype(float))[0].T
    n = latent.shape[1]
    covariance = np.cov(latent.T)
    # Too few rows, or a copied column, leave nothing to whiten by.
    if not (np.isfinite(covariance).all() and np.linalg.cond(covariance) < MOST_CONDITION):
        return flow
    colouring = np.linalg.cholesky(covariance)
    unmixing = FlowUnmixing(flow, np.zeros(n), np.ones(n), np.arange(n))
    moments = second_moments(unmixing.jacobian_at_latent(latent) @ colouring)
    rotation = _best_rotation(moments, softness, rng)
    matrix = rotation.T @ np.linalg.solve(colouring, flow.matrix)
    return replace(flow, matrix=matrix.astype(np.float32))


def _best_rotation(moments: NDArray, softness: float, rng: np.random.Generator) -> NDArray:
    """Random search from many starts, by plane rotations of ever smaller angles."""

    def costs_of(rotations: NDArray) -> NDArray:
        squares = (moments[:, None] @ rotations * rotations).sum(axis=2)
        return support_penalty(squares.transpose(0, 2, 1), softness)

    n = moments.shape[-1]
    others = [ortho_group.rvs(n, random_state=rng) for _ in range(SEARCHED_ENTRIES // n**2)]
    rotations = np.array([np.eye(n), sparse_rotation(moments, rng), *others])
    costs = costs_of(rotations)
    for size in ANGLES:
        plane, angles = rng.choice(n, 2, replace=False), rng.normal(0, size, (len(costs), 1, 1))
        proposed, pair = rotations.copy(), rotations[:, :, plane]
        proposed[:, :, plane] = np.cos(angles) * pair + np.sin(angles) * pair[:, :, ::-1] * [1, -1]
        is_better = (new_costs := costs_of(proposed)) < costs
        rotations[is_better], costs[is_better] = proposed[is_better], new_costs[is_better]
    return rotations[costs.argmin()]
