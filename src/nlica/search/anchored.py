"""Fitting a mixing to sources that are already settled."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.mixing import Mixing
from nlica.model.posterior import residuals
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.encoding import regression, train_encoder

RATES = (1e-2, 1e-4)
LEAST_NOISE = 0.02
NOISE_ROWS = 2048


def anchored_mixing(
    sample: Sample,
    sources: NDArray,
    allowed: NDArray,
    n_steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Mixing:
    """Regress each variable on its allowed sources. The likelihood would let them drift again."""
    sources, allowed = sources.astype(np.float32), allowed.astype(np.float32)
    slopes = regression(sources, sample.filled)
    decoder = Decoder.linear(slopes, np.ones(len(slopes))).with_hidden_units(rng).masked(allowed)
    state = adam_state(decoder)
    for rows, _, rate in chunks(len(sample), n_steps, RATES, rng, progress):
        data = batches(sample.table, rows), batches(sources, rows)
        decoder, state = jax.block_until_ready(_train_chunk(decoder, state, data, allowed, rate))
    decoder = to_numpy(decoder)
    rows = rng.permutation(len(sample))[:NOISE_ROWS]
    squares = np.ma.masked_invalid(sample.table[rows] - decoder(sources[rows].T).T) ** 2
    noise = np.sqrt(squares.mean(axis=0).filled(1))
    log_noise = np.log(np.maximum(noise, np.maximum(sample.noise_floors, LEAST_NOISE)))
    encoder = train_encoder(sample.filled, sources, n_steps // 2, rng, progress)
    return Mixing(replace(decoder, log_noise=log_noise.astype(np.float32)), encoder)


def _error(decoder: Decoder, table: Array, sources: Array) -> Array:
    return (residuals(table, decoder(sources)) ** 2).sum(axis=0).mean()


@jax.jit
def _train_chunk(
    decoder: Decoder, state: Any, data: tuple[Array, Array], allowed: Array, rate: float
) -> tuple[Decoder, Any]:
    def step(carry: tuple[Decoder, Any], batch: tuple[Array, Array]) -> tuple[Any, None]:
        decoder, state = carry
        gradient = jax.grad(_error)(decoder, *batch).masked(allowed)
        return adam_step(decoder, gradient, state, rate), None

    return jax.lax.scan(step, (decoder, state), data)[0]
