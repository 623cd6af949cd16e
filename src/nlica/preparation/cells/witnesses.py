"""What the other columns say that a column should read."""

import numpy as np
from numpy.typing import NDArray

from nlica.stats.samples import standardised

MOST_WITNESSES = 12
FARTHEST = 6.0  # a standard score, past which a value has no more say
RIDGE = 0.1  # in rows


def scores_of(rows: NDArray, is_usual: NDArray) -> NDArray:
    """Each column in standard deviations of its usual values, which outliers do not sway."""
    scores = np.full(rows.shape, np.nan)
    for column, values in enumerate(rows.T):
        if len(usual := values[is_usual[:, column]]):
            usual = usual.clip(*np.quantile(usual, [0.01, 0.99], method="nearest"))
            size = max(np.abs(usual).max(), np.finfo(float).tiny)
            with np.errstate(over="ignore"):
                centred = values / size - (usual / size).mean()
                scores[:, column] = (centred / ((usual / size).std() or 1)).clip(-1e6, 1e6)
    return scores


def most_alike(scores: NDArray) -> NDArray:
    """For each column, twice as many others as a regression takes: those most like it."""
    usual = standardised(np.nan_to_num(scores).clip(-FARTHEST, FARTHEST)).astype(np.float32)
    likeness = np.abs(usual.T @ usual)
    np.fill_diagonal(likeness, -1)
    return np.argsort(-likeness, axis=1)[:, : min(2 * MOST_WITNESSES, len(likeness) - 1)]


def predictions(target: NDArray, witnesses: NDArray, is_training: NDArray) -> NDArray:
    """A ridge regression of the target in each row, which is left out of its own.

    The witnesses are standard scores with NaN for a gap. Those most like the target are used.
    """
    inputs = np.nan_to_num(witnesses).clip(-FARTHEST, FARTHEST)
    known = target[is_training].clip(-FARTHEST, FARTHEST)
    likeness = np.abs((known - known.mean()) @ inputs[is_training])
    chosen = np.argsort(-likeness)[: min(MOST_WITNESSES, len(known) // 4)]
    inputs = np.c_[inputs[:, chosen], np.ones(len(target))]
    seen = inputs[is_training]
    solved = np.linalg.solve(seen.T @ seen + RIDGE * np.eye(seen.shape[1]), seen.T)
    predicted = inputs @ (solved @ known)
    leverages = np.einsum("rj,jr->r", seen, solved)
    predicted[is_training] = known - (known - predicted[is_training]) / (1 - leverages + 1e-9)
    return predicted
