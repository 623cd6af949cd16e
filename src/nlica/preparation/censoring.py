"""Plausible values for cells that only give a bound, from which a linear fit can start."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri_exp

from nlica.preparation.low_rank import RANK, WIDE, denoised

MOST_SWEEPS, MOST_WORK = 200, 2e9
RIDGE = 1e-3


def drawn_past_bounds(table: NDArray, sides: NDArray) -> NDArray:
    """The table with a draw in each censored cell, by stochastic EM for a multivariate Gaussian.

    Each sweep draws every such cell from its conditional distribution, truncated at its bound, and
    then estimates the mean and the covariance again.

    Args:
        table: Standardised, with no gaps.
        sides: −1 where the true value is at most the cell's, 1 where it is at least that, or 0.
    """
    if table.shape[1] > WIDE:
        return _drawn_from_components(table, sides)
    rng, drawn = np.random.default_rng(0), np.array(table.T, float)
    n_sweeps = int(np.clip(MOST_WORK / (drawn.size * len(drawn)), 1, MOST_SWEEPS))
    censored = {column: np.flatnonzero(sides[:, column]) for column in np.flatnonzero(sides.any(0))}
    for _ in range(n_sweeps):
        mean = drawn.mean(axis=1)
        precision = np.linalg.inv(np.atleast_2d(np.cov(drawn)) + RIDGE * np.eye(len(drawn)))
        for column, rows in censored.items():
            variance, side = 1 / precision[column, column], sides[rows, column]
            surplus = (precision[column] @ drawn)[rows] - precision[column] @ mean
            expected, scale = drawn[column, rows] - variance * surplus, np.sqrt(variance)
            drawn[column, rows] = _truncated(expected, scale, table[rows, column], side, rng)
    return drawn.T.astype(np.float32)


def _drawn_from_components(table: NDArray, sides: NDArray) -> NDArray:
    """All the cells at once, since the leading components leave them independent."""
    rng, drawn, axes = np.random.default_rng(0), table.astype(np.float32), None
    cells = np.nonzero(sides)
    for _ in range(int(np.clip(MOST_WORK / (table.size * RANK**2), 1, MOST_SWEEPS))):
        expected, axes = denoised(drawn - (mean := drawn.mean(axis=0)), axes)
        expected += mean
        scales = np.sqrt((drawn - expected).var(axis=0) + RIDGE)[cells[1]]
        drawn[cells] = _truncated(expected[cells], scales, table[cells], sides[cells], rng)
    return drawn


def _truncated(
    mean: NDArray, scale: NDArray, bound: NDArray, side: NDArray, rng: np.random.Generator
) -> NDArray:
    log_past = log_ndtr(side * (mean - bound) / scale)
    return mean - side * scale * ndtri_exp(log_past - rng.exponential(size=len(mean)))
