"""A Gaussian fit to a table with gaps."""

import numpy as np
from numpy.typing import NDArray

ITERATIONS = 12
RIDGE = 1e-4
BLOCK_CELLS = 2_000_000


def fill_gaps(table: NDArray) -> tuple[NDArray, NDArray]:
    """Each gap's expected value and the covariance, by EM, for columns whose mean is zero."""
    is_gap = np.isnan(table)
    filled = np.where(is_gap, 0.0, table).astype(float)
    covariance = filled.T @ filled / len(table)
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


def _rows_by_gap_count(is_gap: NDArray) -> list[tuple[NDArray, NDArray]]:
    """Groups of rows with equally many gaps, each with the columns of those gaps."""
    counts = is_gap.sum(axis=1)
    groups = []
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, len(alike) * count**2 // BLOCK_CELLS + 1):
            groups.append((rows[:, None], np.nonzero(is_gap[rows])[1].reshape(-1, count)))
    return groups
