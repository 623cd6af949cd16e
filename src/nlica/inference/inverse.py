"""Inverses of many small positive definite matrices at once."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nlica.model.compiled import transposed


def inverse_and_log_determinant(
    matrices: Float[Array, "row n n"], least: float
) -> tuple[Array, Array]:
    """Sweep each pivot in turn (Goodnight 1979), for eigenvalues of `least` or more.

    Plain XLA, because two batched LAPACK calls inside one `jit` can deadlock on a CPU. Inverting
    by blocks is quicker, but fails in single precision on a row with few, precise cells.
    """

    def sweep(matrix: Array, _: None) -> tuple[Array, Array]:
        # The pivot moves to the last place, so that the loop needs no indexing.
        pivot = jnp.maximum(matrix[0, 0], least)  # true but for rounding
        column = matrix[1:, 0] / pivot
        rest = matrix[1:, 1:] - column[:, None] * matrix[None, 0, 1:]
        top = jnp.concatenate([rest, column[:, None]], axis=1)
        bottom = jnp.concatenate([column, -1 / pivot[None]])
        return jnp.concatenate([top, bottom[None]]), pivot

    swept, pivots = jax.lax.scan(sweep, transposed(matrices, 1, 2, 0), length=matrices.shape[1])
    return transposed(-swept, 2, 0, 1), jnp.log(pivots).sum(axis=0)
