"""Penalties on a Jacobian, (output, input), or on many at once, (output, input, row).

They take NumPy's arrays or JAX's, and call no LAPACK routine, which can deadlock inside `jit`.
"""

from typing import Any

import numpy as np

from nlica.jacobian.sparsity import soft_count

Array = Any

# Where the concave penalties let go, with variables and sources both standardised.
KNEE = 0.2
MCP_REACH = 3.0
SCAD_REACH = 3.7
HALF_IN_USE = (
    0.25  # the RMS at which an entry counts as half in use, for the intersection condition
)
CLEARLY_APART = 0.75
NESTING_COST = 5 / 3  # in entries, of one source's variables lying within another's
_LEAST_SQUARED_LENGTH = 1e-30
_LEAST_MEAN_SQUARE = 1e-6


def l1_penalty(jacobian: Array) -> Array:
    """`Σ |Jᵢⱼ|`."""
    return abs(jacobian).sum(axis=(0, 1))


def mcp_penalty(jacobian: Array) -> Array:
    """The minimax concave penalty: L1's slope at 0, falling to none at 3 knees."""
    return _tapered(abs(jacobian), MCP_REACH * KNEE).sum(axis=(0, 1))


def scad_penalty(jacobian: Array) -> Array:
    """Smoothly clipped absolute deviation: L1 up to the knee, and level from 3.7 knees."""
    within = abs(jacobian).clip(max=KNEE)
    beyond = _tapered(abs(jacobian) - within, (SCAD_REACH - 1) * KNEE)
    return (within + beyond).sum(axis=(0, 1))


def support_penalty(mean_squares: Array, softness: Array) -> Array:
    """Theorem 1's demands on a support, from each entry's mean square over the rows.

    Assumption iii: a soft count of the entries in use. Assumption iv: a cost for each two sources
    unless the first drives a variable that the second leaves alone. Without it a search ends in
    the triangular mixing that every table has, which is often all but as sparse as the true one.
    """
    squares = mean_squares + _LEAST_MEAN_SQUARE
    in_use = squares / (squares + HALF_IN_USE**2)
    apart = (in_use[:, :, None] * (1 - in_use[:, None])).max(axis=0)
    first, second = np.nonzero(~np.eye(len(apart), dtype=bool))
    nesting = ((1 - apart[first, second] / CLEARLY_APART).clip(min=0) ** 2).sum(axis=0)
    return soft_count(squares**0.5, softness).sum(axis=(0, 1)) + NESTING_COST * nesting


def conformal_penalty(jacobian: Array, log_determinant: Array | None = None) -> Array:
    """`n log(mean ‖Jⱼ‖) − log |det J|` over the n columns of the unmixing Jacobian (equation 8).

    It is never negative, and zero exactly when the columns are orthogonal and equally long.
    For a tall matrix, the volume that the columns span stands in for the determinant.
    """
    xp, matrix = _as_array(jacobian)
    bound = matrix.shape[1] * xp.log(_lengths(matrix).mean(axis=0))
    return _excess(bound, matrix, log_determinant)


def orthogonality_penalty(jacobian: Array, log_determinant: Array | None = None) -> Array:
    """`Σ log ‖Jⱼ‖ − log |det J|` over the columns of the mixing Jacobian (equation 87).

    It is never negative, and zero exactly when the columns are orthogonal.
    For a tall matrix, the volume that the columns span stands in for the determinant.
    """
    xp, matrix = _as_array(jacobian)
    return _excess(xp.log(_lengths(matrix)).sum(axis=0), matrix, log_determinant)


def _tapered(size: Array, reach: float) -> Array:
    within = size.clip(max=reach)
    return within - within**2 / (2 * reach)


def _as_array(jacobian: Array) -> tuple[Any, Array]:
    matrix = jacobian if hasattr(jacobian, "__array_namespace__") else np.asarray(jacobian)
    return matrix.__array_namespace__(), matrix


def _lengths(columns: Array) -> Array:
    return ((columns**2).sum(axis=0) + _LEAST_SQUARED_LENGTH) ** 0.5


def _excess(bound: Array, matrix: Array, log_determinant: Array | None) -> Array:
    log_volume = _log_volume(matrix) if log_determinant is None else log_determinant
    return (bound - log_volume).clip(min=0)  # only rounding can take it below 0


def _log_volume(columns: Array) -> Array:
    """`½ log det JᵀJ`, by modified Gram-Schmidt."""
    xp, total = columns.__array_namespace__(), 0.0
    while columns.shape[1]:
        length = _lengths(columns[:, 0])
        direction, columns = columns[:, :1] / length, columns[:, 1:]
        columns = columns - direction * (direction * columns).sum(axis=0)
        total = total + xp.log(length)
    return total
