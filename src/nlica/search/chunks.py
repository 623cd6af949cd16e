"""What the training loops share. Each compiles one chunk of steps, and Python runs the chunks.

A chunk has one shape however many rows there are, and between chunks Ctrl-C gets through.
"""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from nlica.search.effort import Effort
from nlica.search.settings import Span

BATCH_ROWS = 128
CHUNK_STEPS = 16
WARM_UP_CHUNKS = 3

# As one vector, the parameters' update compiles to few kernels.
_ADAM = optax.flatten(optax.chain(optax.clip_by_global_norm(50.0), optax.scale_by_adam(b2=0.99)))


def adam_state(parameters: Any) -> Any:
    with jax.enable_x64(False):
        shapes = jax.eval_shape(_ADAM.init, parameters)
    return jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes)


def adam_step(parameters: Any, gradient: Any, state: Any, rate: Any) -> tuple[Any, Any]:
    directions, state = _ADAM.update(gradient, state)
    return jax.tree.map(lambda value, step: value - rate * step, parameters, directions), state


def chunks(
    n_rows: int, share: float, rates: Span, effort: Effort
) -> Iterator[tuple[NDArray, float, float]]:
    """For each chunk: its rows (step, row), how far along it is (0 to 1), and its learning rate."""
    n_chunks = max(round(effort.steps(share) / CHUNK_STEPS), 1)
    size = CHUNK_STEPS * BATCH_ROWS
    queue = np.empty(0, int)
    for index in range(n_chunks):
        while len(queue) < size:
            queue = np.append(queue, effort.rng.permutation(n_rows))
        rows, queue = queue[:size], queue[size:]
        progress = index / max(n_chunks - 1, 1)
        rate = rates[1] + (rates[0] - rates[1]) * (1 + np.cos(np.pi * progress)) / 2
        rate *= min((index + 1) / WARM_UP_CHUNKS, 1)
        yield rows.reshape(CHUNK_STEPS, BATCH_ROWS), progress, float(rate)
        effort.progress.advance(CHUNK_STEPS)


def batches(array: NDArray, rows: NDArray) -> NDArray:
    """The chosen rows of a (row, column) array, as (step, column, row)."""
    return array[rows].swapaxes(1, 2)


def to_numpy(tree: Any) -> Any:
    return jax.tree.map(np.array, tree)
