"""A Gaussian fit to a table with gaps."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV

from nlica.preparation.low_rank import denoised

ITERATIONS = 12
RIDGE = 1e-4
BLOCK_CELLS = 2_000_000


def fill_gaps(table: NDArray) -> tuple[NDArray, NDArray]:
    """Each gap's expected value and the covariance, by EM, for columns whose mean is zero."""
    is_gap = np.isnan(table)
    filled = np.where(is_gap, 0.0, table).astype(float)
    covariance = _first_covariance(filled, is_gap)
    groups = _rows_by_gap_count(is_gap)
    for _ in range(ITERATIONS if groups else 0):
        precision = np.linalg.inv(covariance + RIDGE * np.eye(len(covariance)))
        pulls = np.where(is_gap, 0.0, table) @ precision
        uncertainty = np.zeros(covariance.size)
        for rows, gaps in groups:
            cells = gaps[:, :, None] * len(covariance) + gaps[:, None, :]
            spread = np.linalg.inv(precision.ravel()[cells])
            filled[rows, gaps] = -np.einsum("rij,rj->ri", spread, pulls[rows, gaps])
            uncertainty += np.bincount(cells.ravel(), spread.ravel(), covariance.size)
        covariance = (filled.T @ filled + uncertainty.reshape(covariance.shape)) / len(table)
    return filled.astype(np.float32), covariance


def fill_wide_gaps(table: NDArray) -> NDArray:
    """Each gap from the leading components, which are found again after each filling."""
    is_gap, filled, axes = np.isnan(table), np.nan_to_num(table).astype(np.float32), None
    for _ in range(2 * ITERATIONS if is_gap.any() else 0):
        expected, axes = denoised(filled, axes)
        np.copyto(filled, expected, where=is_gap)
    return filled


def _first_covariance(filled: NDArray, is_gap: NDArray) -> NDArray:
    """With each column that is mostly gaps regressed on the fuller ones, as EM would take ages to.

    That is the maximum of the likelihood if those have no gaps (Anderson 1957).
    """
    filled, shares = filled.copy(), is_gap.mean(axis=0)
    is_done, left = shares <= 1 / 2, np.zeros(len(shares))
    for column in np.flatnonzero(~is_done & (shares < 1)) if is_done.any() else ():
        is_seen = ~is_gap[:, column]
        regression = RidgeCV(np.geomspace(1e-3, 1e3, 7), store_cv_results=True)
        if is_seen.sum() > 2:
            regression.fit(filled[is_seen][:, is_done], filled[is_seen, column])
            filled[~is_seen, column] = regression.predict(filled[~is_seen][:, is_done])
            left[column] = shares[column] * regression.cv_results_.mean(axis=0).min()
    return filled.T @ filled / len(filled) + np.diag(left)


def _rows_by_gap_count(is_gap: NDArray) -> list[tuple[NDArray, NDArray]]:
    """Groups of rows with equally many gaps, each with the columns of those gaps."""
    counts = is_gap.sum(axis=1)
    groups = []
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, len(alike) * count**2 // BLOCK_CELLS + 1):
            groups.append((rows[:, None], np.nonzero(is_gap[rows])[1].reshape(-1, count)))
    return groups
