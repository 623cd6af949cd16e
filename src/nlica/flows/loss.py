"""What a flow minimises: `−log p(x)` under independent Gaussian sources, plus a penalty."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nlica.flows.unmixing import Flow
from nlica.jacobian import penalties
from nlica.model.coupling import Array

DEFAULT_WEIGHTS = {
    "support": 0.06,
    "l1": 0.1,
    "mcp": 0.1,
    "scad": 0.1,
    "conformal": 1.0,
    "orthogonal": 1.0,
}
ROW_PENALTIES = {
    "l1": penalties.l1_penalty,
    "mcp": penalties.mcp_penalty,
    "scad": penalties.scad_penalty,
}
SPARSITY_PENALTIES = ("support", *ROW_PENALTIES)

# A Jacobian costs a pass for each column, so the penalty sees only part of a batch.
PENALTY_PASSES = 128
LEAST_PENALTY_ROWS = 16
WIDE = 32  # with more variables than this, it also sees only some columns
WIDE_PENALTY_ROWS = 2
WIDE_PENALTY_COLUMNS = 8


class Batch(NamedTuple):
    values: Array  # (variable, row)
    lots: Array  # a Gumbel draw for each variable, by which a wide table's columns are picked


def flow_loss(
    flow: Flow, batch: Batch, penalty: str | None, softness: Array
) -> tuple[Array, Array]:
    """`−log p(x)` and the penalty, each over the number of variables.

    The sources' variances are the batch's, which are the best.
    """
    latent, log_determinant = flow(batch.values)
    spread = latent.std(axis=1)
    misfit = jnp.log(spread * (2 * jnp.pi * jnp.e) ** 0.5).sum() - log_determinant.mean()
    cost = _penalty(flow, batch, latent, spread, penalty, softness) if penalty else 0.0
    return misfit / len(latent), cost / len(latent)


def _penalty(
    flow: Flow, batch: Batch, latent: Array, spread: Array, penalty: str, softness: Array
) -> Array:
    if penalty == "conformal":
        directions = _directions(batch.lots)
        return penalties.conformal_penalty(*_jacobian(flow, batch.values, directions)).mean()
    # The sources of most variance are the ones that are kept, so they are picked most often.
    directions = _directions(batch.lots + 2 * jnp.log(spread))
    jacobian, log_determinant = _jacobian(flow.inverse, latent, directions)
    if penalty == "orthogonal":
        return penalties.orthogonality_penalty(jacobian, log_determinant).mean()
    # For sources of unit variance: otherwise a flow could dodge the penalty by stretching them.
    jacobian *= (spread @ directions)[:, None]
    if penalty == "support":
        return penalties.support_penalty((jacobian**2).mean(axis=2), softness)
    return ROW_PENALTIES[penalty](jacobian).mean()


def _directions(priorities: Array) -> Array:
    """The unit vectors, (input, column), along which the Jacobian is taken."""
    n = len(priorities)
    if n <= WIDE:
        return jnp.eye(n, dtype=priorities.dtype)
    picked = jax.lax.top_k(jax.lax.stop_gradient(priorities), WIDE_PENALTY_COLUMNS)[1]
    return jax.nn.one_hot(picked, n, dtype=priorities.dtype, axis=0)


def _jacobian(apply: Callable, points: Array, directions: Array) -> tuple[Array, Array | None]:
    """Columns, (output, column, row), at the first rows; if all, also the log-determinant."""
    is_whole = len(points) <= WIDE
    points = points[
        :,
        : max(PENALTY_PASSES // len(points), LEAST_PENALTY_ROWS) if is_whole else WIDE_PENALTY_ROWS,
    ]
    n_rows = points.shape[1]
    # Side by side as further rows, which on a CPU is much quicker than `vmap`.
    repeated, tangents = jnp.tile(points, directions.shape[1]), directions.repeat(n_rows, axis=1)
    _, columns, log_determinant = jax.jvp(apply, (repeated,), (tangents,), has_aux=True)
    return columns.reshape(len(points), -1, n_rows), log_determinant[:n_rows] if is_whole else None
