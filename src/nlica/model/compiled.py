"""Compiled functions that give the same answer whatever JAX's global flags are."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` in single precision. The flags are set for the call, in the caller's thread."""
    jitted = jax.jit(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with (
            jax.enable_x64(False),
            jax.debug_nans(False),  # a gap is NaN
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
        ):
            return jitted(*arguments)

    return call
