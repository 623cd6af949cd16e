"""Sources that differ in pace, or in how their spread changes with the conditions.

Those are the evidence of Hyvärinen and Morioka (2017; 2016) and of Khemakhem and others (2020).
"""

from itertools import combinations

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.stats.context import LAGS, LEAST_SPREAD, Context
from nlica.stats.samples import independent_rows, normal_scores, standardised

FREEDOM = 3.0  # of the innovations' Student distribution, so that a step counts as one event
MOST_SWEEPS = 20
SURE = 4.0  # standard errors
LEAST_PACE, LEAST_SWING = 0.03, 0.1  # differences that slight curves would make too


def telling_rotation(white: NDArray, context: Context, is_fitted: NDArray) -> NDArray:
    """The rotation of uncorrelated columns that their own pasts and conditions foretell best.

    It starts by diagonalising the lagged covariances and those of each condition (Belouchrani and
    others 1997), and then maximises the likelihood by reweighted plane rotations.
    """
    # Rows lie along the last axis, in single precision: this is most of a linear fit's time.
    now = np.ascontiguousarray(white.T, np.float32)
    past = context.past(now)
    lagged = (now * is_fitted) @ past.transpose(1, 2, 0) / is_fitted.sum()
    members = [white[is_fitted & (context.labels == label)] for label in set(context.labels)]
    spreads = [own.T @ own / np.sqrt(len(own) * len(white) + 1) for own in members]
    turn = _diagonalising(np.array([*(lagged + lagged.mT) / 2, *spreads]))
    weights = np.tile(is_fitted.astype(np.float32), (len(turn), 1))
    for _ in range(MOST_SWEEPS):
        costs, before = [], turn.copy()
        for axis, own in zip(turn.T.astype(np.float32), weights, strict=True):
            errors = context.centred(now - context.memory(axis @ now, own) @ past, own)
            squares = (axis @ errors) ** 2 + LEAST_SPREAD**2
            variances = context.spreads(squares, is_fitted) ** 2
            own[:] = is_fitted * (FREEDOM + 1) / ((FREEDOM - 2) * variances + squares)
            costs.append(errors * own @ errors.T)
        for p, q in combinations(range(len(turn)), 2):
            plane = turn[:, [p, q]]
            turn[:, [p, q]] = plane @ np.linalg.eigh(plane.T @ (costs[p] - costs[q]) @ plane)[1]
        if np.abs((turn * before).sum(axis=0)).min() > 1 - 1e-4:
            break
    return turn


def _diagonalising(matrices: Float[NDArray, "matrix source source"]) -> NDArray:
    """By Jacobi sweeps (Cardoso and Souloumiac 1996)."""
    turn = np.linalg.eigh(matrices.sum(axis=0))[1]
    for _ in range(MOST_SWEEPS // 4):
        for pair in map(list, combinations(range(len(turn)), 2)):
            own = turn[:, pair].T @ matrices @ turn[:, pair]
            wanted = own[:, 0, 0] - own[:, 1, 1] + 2j * own[:, 0, 1]
            angle = np.angle(wanted @ wanted) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            turn[:, pair] = turn[:, pair] @ np.array([[cos, -sin], [sin, cos]])
    return turn


def differ_in_pace(
    sources: NDArray, doubts: NDArray, context: Context
) -> Bool[NDArray, "source source"]:
    """Whether their autocorrelations differ at some lag, by more than chance or noise explains.

    A source that is measured less well looks quicker, by up to its posterior variance.
    """
    if not context.is_ordered:
        return np.zeros((len(doubts), len(doubts)), bool)
    scores = standardised(context.centred(normal_scores(sources).T, np.ones(len(sources))).T)
    is_apart, worth = np.zeros((len(doubts), len(doubts)), bool), independent_rows(scores)
    for lag in LAGS:
        if len(rows := np.flatnonzero(context.depths >= lag)):
            lagged = 1 - ((scores[rows] - scores[rows - lag]) ** 2).mean(axis=0) / 2
            errors = np.maximum(1 - lagged**2, 2 * (1 - lagged)) / np.sqrt(
                worth * len(rows) / len(scores)
            )
            margins = LEAST_PACE + SURE * np.hypot.outer(errors, errors)
            blurs = np.add.outer(doubts, doubts) * np.maximum.outer(abs(lagged), abs(lagged))
            is_apart |= np.abs(np.subtract.outer(lagged, lagged)) > margins + blurs
    return is_apart


def differ_by_condition(
    sources: NDArray, doubts: NDArray, context: Context
) -> Bool[NDArray, "source source"]:
    """Whether the ratio of their spreads changes with the condition. A shift alone is no help."""
    if not context.labels.any():
        return np.zeros((len(doubts), len(doubts)), bool)
    is_fitted = np.ones(len(sources), bool)
    logs = np.log(context.innovations(standardised(sources), is_fitted)[1])
    rows = context.depths > 0 if context.depths.any() else is_fitted
    variances = np.cov(logs[rows].T).reshape(len(doubts), -1)
    swings = np.add.outer(np.diag(variances), np.diag(variances)) - 2 * variances
    worth = len(sources) if context.is_ordered else independent_rows(sources).min()
    chance = SURE * (context.labels.max() + SURE) / worth
    blurs = np.add.outer(doubts, doubts) * (1 + np.add.outer(*[logs[rows].std(axis=0)] * 2))
    return swings > chance + (LEAST_SWING + blurs) ** 2
