"""Sources that differ in pace, or in how their spread changes with the conditions.

Those are the evidence of Hyvärinen and Morioka (2017; 2016) and of Khemakhem and others (2020).
"""

from itertools import combinations

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.stats.context import LAGS, LEAST_SCALE, Context
from nlica.stats.samples import effective_sample_size, normal_scores, standardised

FREEDOM = 3.0  # of the innovations' Student distribution, so that a step counts as one event
MOST_SWEEPS, CONVERGED = 20, 1e-4
SURE = 4.0  # standard errors
LEAST_PACE, LEAST_SWING = 0.03, 0.1  # differences that slight curves would make too


def context_covariances(values: NDArray, context: Context) -> list[NDArray]:
    """The symmetrised covariance at each lag, and that within each condition by its weight."""
    matrices = []
    for lag in LAGS if context.is_ordered else ():
        rows = np.flatnonzero(context.depths >= lag)
        lagged = values[rows].T @ values[rows - lag] / len(values)
        matrices.append((lagged + lagged.T) / 2)
    for label in np.unique(context.labels) if context.labels.any() else ():
        members = values[context.labels == label]
        matrices.append(members.T @ members / np.sqrt(len(members) * len(values)))
    return matrices


def autoregressive_rotation(white: NDArray, context: Context) -> NDArray:
    """The rotation of uncorrelated columns that their own pasts and conditions predict best.

    It starts by diagonalising `context_covariances` (Belouchrani and others 1997). It then
    maximises the likelihood of Student innovations, by iteratively reweighted plane rotations.
    """
    # Rows lie along the last axis, in single precision: this is most of a linear fit's time.
    now, every_row = np.ascontiguousarray(white.T, np.float32), np.ones(len(white), bool)
    past, rotation = (
        context.past(now),
        joint_diagonaliser(np.array(context_covariances(white, context))),
    )
    all_weights = np.ones(now.shape, np.float32)
    for _ in range(MOST_SWEEPS):
        costs, before = [], rotation.copy()
        for axis, weights in zip(rotation.T.astype(np.float32), all_weights, strict=True):
            errors = now - context.autoregression(axis @ now, weights) @ past
            errors = context.centred(errors, weights)
            squares = (axis @ errors) ** 2 + LEAST_SCALE**2
            variances = context.scales(squares, every_row) ** 2
            weights[:] = (FREEDOM + 1) / ((FREEDOM - 2) * variances + squares)
            costs.append(errors * weights @ errors.T)
        for p, q in combinations(range(len(rotation)), 2):
            plane = rotation[:, [p, q]]
            rotation[:, [p, q]] = plane @ np.linalg.eigh(plane.T @ (costs[p] - costs[q]) @ plane)[1]
        if np.abs((rotation * before).sum(axis=0)).min() > 1 - CONVERGED:
            break
    return rotation


def joint_diagonaliser(matrices: Float[NDArray, "matrix source source"]) -> NDArray:
    """The rotation that leaves the least off their diagonals (Cardoso and Souloumiac 1996)."""
    rotation = np.linalg.eigh(matrices.sum(axis=0))[1]
    for _ in range(MOST_SWEEPS):
        before = rotation.copy()
        for pair in map(list, combinations(range(len(rotation)), 2)):
            block = rotation[:, pair].T @ matrices @ rotation[:, pair]
            wanted = block[:, 0, 0] - block[:, 1, 1] + 2j * block[:, 0, 1]
            angle = np.angle(wanted @ wanted) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            rotation[:, pair] = rotation[:, pair] @ np.array([[cos, -sin], [sin, cos]])
        if np.abs((rotation * before).sum(axis=0)).min() > 1 - CONVERGED:
            break
    return rotation


def context_contrasts(
    white: NDArray, noise: NDArray, context: Context
) -> Float[NDArray, "source source"]:
    """How many times more correlated each two columns would be if they were blended evenly.

    The correlations are those of their changes over each lag, and those within each condition. The
    covariance of their `noise` is no part of either.
    """
    matrices = []
    for lag in LAGS if context.is_ordered else ():
        if len(rows := np.flatnonzero(context.depths >= lag)) > len(LAGS):
            matrices.append(np.cov((white[rows] - white[rows - lag]).T) / 2)
    for label in set(context.labels) - {0}:
        if len(members := white[context.labels == label]) > len(LAGS):
            matrices.append(np.cov(members.T))
    if not matrices:
        return np.zeros((white.shape[1],) * 2)
    measured, signals = np.einsum("kjj->kj", matrices) + 1e-12, matrices - noise
    variances, scales = np.einsum("kjj->kj", signals), measured[:, :, None] + measured[:, None]
    blended = (((variances[:, :, None] - variances[:, None]) / scales) ** 2).mean(axis=0)
    chance = LEAST_PACE**2 + len(matrices) / len(white)
    return blended / ((signals**2 / measured[:, :, None] / measured[:, None]).mean(axis=0) + chance)


def differ_in_pace(
    sources: NDArray, variances: NDArray, context: Context
) -> Bool[NDArray, "source source"]:
    """Whether their autocorrelations differ at some lag, by more than chance or noise explains.

    A source that is measured less well looks quicker, by up to its posterior variance.
    """
    if not context.is_ordered:
        return np.zeros((len(variances), len(variances)), bool)
    scores = standardised(context.centred(normal_scores(sources).T, np.ones(len(sources))).T)
    is_apart, n_effective = (
        np.zeros((len(variances), len(variances)), bool),
        effective_sample_size(scores),
    )
    for lag in LAGS:
        if len(rows := np.flatnonzero(context.depths >= lag)):
            lagged = 1 - ((scores[rows] - scores[rows - lag]) ** 2).mean(axis=0) / 2
            errors = np.maximum(1 - lagged**2, 2 * (1 - lagged)) / np.sqrt(
                n_effective * len(rows) / len(scores)
            )
            margins = LEAST_PACE + SURE * np.hypot.outer(errors, errors)
            blurs = np.add.outer(variances, variances) * np.maximum.outer(abs(lagged), abs(lagged))
            is_apart |= np.abs(np.subtract.outer(lagged, lagged)) > margins + blurs
    return is_apart


def differ_by_condition(
    sources: NDArray, variances: NDArray, context: Context
) -> Bool[NDArray, "source source"]:
    """Whether the ratio of their spreads changes with the condition. A shift alone is no help."""
    if not context.labels.any():
        return np.zeros((len(variances), len(variances)), bool)
    every_row = np.ones(len(sources), bool)
    logs = np.log(context.innovations(standardised(sources), every_row)[1])
    rows = context.depths > 0 if context.depths.any() else every_row
    covariance = np.cov(logs[rows].T).reshape(len(variances), -1)
    swings = np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance
    n_effective = len(sources) if context.is_ordered else effective_sample_size(sources).min()
    chance = SURE * (context.labels.max() + SURE) / n_effective
    blurs = np.add.outer(variances, variances) * (1 + np.add.outer(*[logs[rows].std(axis=0)] * 2))
    return swings > chance + (LEAST_SWING + blurs) ** 2
