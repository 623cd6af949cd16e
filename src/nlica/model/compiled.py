"""Compiled functions that give the same answer whatever JAX's global flags are."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import numpy as np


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


def loop(n_steps: Any, step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`jax.lax.fori_loop` or, over NumPy's arrays, a plain loop with nothing to compile."""
    if not isinstance(jax.tree.leaves(state)[0], np.ndarray):
        return jax.lax.fori_loop(0, n_steps, step, state)
    for index in range(n_steps):
        state = step(index, state)
    return state
