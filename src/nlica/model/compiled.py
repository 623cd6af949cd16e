"""Compiling whatever JAX's global flags are, and two operations that XLA makes slow on a CPU."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

LARGE_ARRAY = 80_000  # cells, from which a transposition is worth a branch


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` in full single precision. The flags hold for the call, in the caller's thread."""
    jitted = jax.jit(function, **options)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with (
            jax.enable_x64(False),
            jax.default_matmul_precision("highest"),  # a GPU would take TF32, with three digits
            jax.debug_nans(False),  # a gap is NaN
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
        ):
            return jitted(*arguments)

    return call


def inner_sum(array: Any) -> Any:
    """The sum over the middle of three axes. As a product, XLA takes a fifth of the time."""
    ones = array.__array_namespace__().ones((len(array), 1, array.shape[1]), array.dtype)
    return (ones @ array)[:, 0]


def transposed(array: Any, *axes: int) -> Any:
    """XLA would repeat it cell by cell in each reader, but cannot see through a branch."""
    if array.size < LARGE_ARRAY:
        return array.transpose(axes)
    flat = jax.lax.cond(array[0, 0, 0] > 0, *[lambda x: x.transpose(axes).ravel()] * 2, array)
    return flat.reshape([array.shape[axis] for axis in axes])
