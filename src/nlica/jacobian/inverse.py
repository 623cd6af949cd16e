"""Inverses of many small positive definite matrices at once."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def inverse_and_log_determinant(
    matrices: Float[Array, "n n row"] | Float[np.ndarray, "n n row"], least: float
) -> tuple[Any, Any]:
    """Sweep each pivot in turn (Goodnight 1979), for eigenvalues of `least` or more.

    Plain XLA, because two batched LAPACK calls inside one `jit` can deadlock on a CPU.
    """

    if isinstance(matrices, np.ndarray):
        stack = matrices.transpose(2, 0, 1).astype(float)
        inverses = np.linalg.inv(stack).transpose(1, 2, 0).astype(matrices.dtype, order="C")
        return inverses, np.linalg.slogdet(stack)[1].astype(matrices.dtype)

    def sweep(matrix: Array, _: None) -> tuple[Array, Array]:
        # The pivot moves to the last place, so that the loop needs no indexing.
        pivot = jnp.maximum(matrix[0, 0], least)  # true but for rounding
        column = matrix[1:, 0] / pivot
        rest = matrix[1:, 1:] - column[:, None] * matrix[None, 0, 1:]
        top = jnp.concatenate([rest, column[:, None]], axis=1)
        bottom = jnp.concatenate([column, -1 / pivot[None]])
        return jnp.concatenate([top, bottom[None]]), pivot

    swept, pivots = jax.lax.scan(sweep, matrices, length=len(matrices))
    return -swept, jnp.log(pivots).sum(axis=0)
