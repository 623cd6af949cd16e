"""Teaching an encoder the sources that the rows already have."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.model.encoder import Encoder
from nlica.progress import Progress
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy

RATES = (1e-2, 1e-4)


def regression(inputs: NDArray, outputs: NDArray, ridge: float = 0.01) -> NDArray:
    """The slopes, (output, input), of a ridge regression between standardised arrays."""
    gram = inputs.T @ inputs / len(inputs) + ridge * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ outputs / len(inputs)).T


def train_encoder(
    table: NDArray, sources: NDArray, n_steps: int, rng: np.random.Generator, progress: Progress
) -> Encoder:
    """Regress the sources on a table without gaps."""
    encoder = Encoder.starting_at(regression(table, sources), rng)
    state = adam_state(encoder)
    for rows, _, rate in chunks(len(table), n_steps, RATES, rng, progress):
        encoder, state = jax.block_until_ready(
            _train_chunk(encoder, state, batches(table, rows), batches(sources, rows), rate)
        )
    return to_numpy(encoder)


def _distance(encoder: Encoder, table: Array, sources: Array) -> Array:
    # Not squared, so that the encoder follows the many rows and not the few that have strayed.
    return jnp.sqrt(((encoder(table) - sources) ** 2).sum(axis=0) + 0.1).mean()


@jax.jit
def _train_chunk(
    encoder: Encoder, state: Any, tables: Array, sources: Array, rate: float
) -> tuple[Encoder, Any]:
    def step(carry: tuple[Encoder, Any], batch: tuple[Array, Array]) -> tuple[Any, None]:
        encoder, state = carry
        return adam_step(encoder, jax.grad(_distance)(encoder, *batch), state, rate), None

    return jax.lax.scan(step, (encoder, state), (tables, sources))[0]
