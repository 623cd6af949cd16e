"""The space that the parts span, and their number: a weighted, uncentred PCA that allows gaps.

It is uncentred because k amounts that sum to one vary in only k − 1 directions about their mean.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

LEAST_NOISE = 1e-3  # of a variable's standard deviation
ABOVE_NOISE = 1.25  # times the largest singular value that noise alone would give
ROWS_PER_PART = 3
RIDGE = 1e-9
SWEEPS, GAPPY_SWEEPS = 4, 10


class Cloud(NamedTuple):
    """The rows, or the variables, in the subspace. Each point has the same error on every axis."""

    points: Float[NDArray, "point axis"]
    errors: Float[NDArray, " point"]


class Subspace(NamedTuple):
    """`table / level ≈ rows.points @ diag(1 / singular_values) @ variables.points.T`."""

    rows: Cloud
    variables: Cloud
    singular_values: Float[NDArray, " axis"]
    level: Float[NDArray, " variable"]
    leaves_noise: bool  # and nothing more

    @property
    def total(self) -> NDArray | None:
        """The direction along which every row has the value 1, if the amounts sum to one."""
        points, errors = self.rows
        direction = np.linalg.lstsq(points / errors[:, None], 1 / errors)[0]
        misses = points @ direction - 1
        is_noise = np.mean((misses / errors) ** 2) < 4 * direction @ direction
        return direction if (is_noise or misses.std() < 0.01) and len(direction) > 1 else None


def subspace_of(table: NDArray, n_parts: int | None, most: int) -> Subspace:
    """Add the residual's leading direction until there are `n_parts`, or else until it is noise.

    Each variable of the `table` has a standard deviation of about 1, and its true zero.
    """
    is_seen, values = ~np.isnan(table), np.nan_to_num(table)
    most = n_parts or max(min(most, len(table) // ROWS_PER_PART, table.shape[1] - 1), 1)
    scores, residuals, level = np.empty((len(table), 0)), values, np.ones(table.shape[1])
    for count in range(most):
        if count and not n_parts and _is_noise(residuals / level, is_seen, count):
            break
        scores = np.c_[scores, randomized_svd(residuals / level, 1, random_state=0)[0]]
        for _ in range(SWEEPS if is_seen.all() else GAPPY_SWEEPS):
            loadings = _regressed((values / level).T, is_seen.T, np.linalg.qr(scores)[0])[0]
            basis = np.linalg.qr(loadings)[0]
            scores, row_errors = _regressed(values / level, is_seen, basis)
            residuals, fitted_level = is_seen * (values - scores @ basis.T * level), level
            # A variable is weighted by how well the others predict it, or it could win all the
            # weight by fitting itself. With leverage h, that error is its residual over 1 − h.
            freedom = np.maximum(is_seen.sum(axis=0) - count - 1, 1 / 2)
            spare = np.maximum(1 - (basis**2).sum(axis=1), LEAST_NOISE)
            level = np.maximum(np.sqrt((residuals**2).sum(axis=0) / freedom) / spare, LEAST_NOISE)
    leaves_noise = most == table.shape[1] or _is_noise(residuals / level, is_seen, basis.shape[1])
    level = np.maximum(level * np.sqrt(spare), LEAST_NOISE)
    # The fitted table, in units of the last noise levels, on its principal axes.
    left, upper = np.linalg.qr(scores)
    right, sizes, turn = np.linalg.svd(
        (basis * (fitted_level / level)[:, None]) @ upper.T, full_matrices=False
    )
    left, sizes = left @ turn.T, np.maximum(sizes, RIDGE * sizes[0])
    signs = np.where(left.sum(axis=0) < 0, -1, 1)
    variable_errors = _regressed(values.T, is_seen.T, left)[1]
    rows = Cloud(left * sizes * signs, row_errors)
    return Subspace(rows, Cloud(right * sizes * signs, variable_errors), sizes, level, leaves_noise)


def _regressed(values: NDArray, is_seen: NDArray, basis: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's coefficients on an orthonormal basis, and their error: 1 if it has no gap."""
    coefficients, errors = values @ basis, np.ones(len(values))
    gappy, count = ~is_seen.all(axis=1), basis.shape[1]
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    grams = (is_seen[gappy] @ products).reshape(-1, count, count)
    covariances = np.linalg.inv(grams + RIDGE * np.eye(count))
    coefficients[gappy] = np.einsum("rij,rj->ri", covariances, coefficients[gappy])
    errors[gappy] = np.sqrt(np.einsum("rii->r", covariances) / count)
    return coefficients, errors


def _is_noise(residuals: NDArray, is_seen: NDArray, n_parts: int) -> bool:
    """By Marchenko and Pastur: n × m cells of unit noise have no singular value above √n + √m.

    The rows are first brought to one size, since a brighter spectrum is often noisier too.
    """
    sizes = np.sqrt((residuals**2).sum(axis=1) / np.maximum(is_seen.sum(axis=1), 1))
    if np.median(sizes) < 1 / 2 * (1 - n_parts / min(residuals.shape)):  # below `LEAST_NOISE`
        return True
    even = residuals / np.hypot(sizes, np.median(sizes))[:, None]
    n, m = np.array(residuals.shape) - n_parts
    edge = (np.sqrt(n) + np.sqrt(m)) * np.sqrt((even**2).sum() / (n * m))
    return bool(randomized_svd(even, 1, random_state=0)[1][0] < ABOVE_NOISE * edge)
