"""What a flow minimises: `−log p(x)` under independent Gaussian sources, plus a penalty."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nlica.flows.images import ImageFlow
from nlica.jacobian import penalties
from nlica.model.coupling import Array, CouplingFlow

Flow = CouplingFlow | ImageFlow

DEFAULT_WEIGHTS = {"l1": 0.1, "mcp": 0.1, "scad": 0.1, "conformal": 1.0, "orthogonal": 1.0}
SPARSITY_PENALTIES = {
    "l1": penalties.l1_penalty,
    "mcp": penalties.mcp_penalty,
    "scad": penalties.scad_penalty,
}

# A Jacobian costs a pass for each column, so the penalty sees only part of a batch.
PENALTY_ROWS = 64
WIDE = 32  # with more variables than this, it also sees only some columns
WIDE_PENALTY_ROWS = 4
WIDE_PENALTY_COLUMNS = 8


class Batch(NamedTuple):
    values: Array  # (variable, row)
    lots: Array  # a Gumbel draw for each variable, by which a wide table's columns are picked


def flow_loss(flow: Flow, batch: Batch, penalty: str | None, weight: Array) -> Array:
    """The loss for each variable. The sources' variances are the batch's, which are the best."""
    latent, log_determinant = flow(batch.values)
    spread = latent.std(axis=1)
    loss = jnp.log(spread * (2 * jnp.pi * jnp.e) ** 0.5).sum() - log_determinant.mean()
    if penalty is not None:
        loss += weight * _penalty(flow, batch, latent, spread, penalty)
    return loss / len(latent)


def _penalty(flow: Flow, batch: Batch, latent: Array, spread: Array, penalty: str) -> Array:
    if penalty == "conformal":
        directions = _directions(batch.lots)
        return penalties.conformal_penalty(*_jacobian(flow, batch.values, directions)).mean()
    # The sources of most variance are the ones that are kept, so they are picked most often.
    directions = _directions(batch.lots + 2 * jnp.log(spread))
    jacobian, log_determinant = _jacobian(flow.inverse, latent, directions)
    if penalty == "orthogonal":
        return penalties.orthogonality_penalty(jacobian, log_determinant).mean()
    # For sources of unit variance: otherwise a flow could dodge the penalty by stretching them.
    return SPARSITY_PENALTIES[penalty](jacobian * (spread @ directions)[:, None]).mean()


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
    points = points[:, : PENALTY_ROWS if is_whole else WIDE_PENALTY_ROWS]

    def push(direction: Array) -> tuple[Array, Array]:
        tangents = jnp.broadcast_to(direction[:, None], points.shape)
        return jax.jvp(apply, (points,), (tangents,), has_aux=True)[1:]

    jacobian, log_determinant = jax.vmap(push, 1, (1, None))(directions)
    return jacobian, log_determinant if is_whole else None
