"""Networks that are fitted to sources which the rows already have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.model.compiled import compiled
from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.mixing import JACOBIAN_ROWS, Mixing
from nlica.model.noise import Noise, residuals
from nlica.model.prior import Prior
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.plan import PLAN, SLOWING
from nlica.stats.samples import some_of

IMAGINED = 8  # rows for each real one


def slopes_of(inputs: NDArray, outputs: NDArray, ridge: float = 0.01) -> NDArray:
    """The slopes, (output, input), of a ridge regression between standardised arrays."""
    gram = inputs.T @ inputs / len(inputs) + ridge * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ outputs / len(inputs)).T


def encoder_of(sample: Sample, sources: NDArray, share: float, effort: Effort) -> Encoder:
    encoder = Encoder.starting_at(slopes_of(sample.filled, sources), effort.rng)
    return _regress(_encoder_chunk, encoder, sample.filled, sources, None, share, effort)


def with_imagined_rows(
    mixing: Mixing, sample: Sample, sources: NDArray, rng: np.random.Generator
) -> tuple[Sample, NDArray]:
    """The rows and their sources, and twice as many from the mixing, to reach its far corners."""
    imagined = rng.permuted(np.tile(sources, (IMAGINED, 1)), axis=0)
    fitted = np.hstack([mixing.decoder(own.T) for own in np.array_split(imagined, 16 * IMAGINED)])
    table = (fitted + mixing.noise(fitted) * rng.standard_normal(fitted.shape, np.float32)).T
    both = Sample(np.vstack([sample.filled] * (IMAGINED // 2) + [table]), sample.noise_floors)
    return both, np.vstack([sources] * (IMAGINED // 2) + [imagined])


def mixing_of(
    sample: Sample, sources: NDArray, prior: Prior, allowed: NDArray, share: float, effort: Effort
) -> Mixing:
    """Regress each variable on its allowed sources."""
    sources, allowed = sources.astype(np.float32), allowed.astype(np.float32)
    decoder = Decoder.linear(slopes_of(sources, sample.filled)).with_hidden_units(effort.rng)
    decoder = decoder.masked(allowed)
    decoder = _regress(_decoder_chunk, decoder, sources, sample.table, allowed, share, effort)
    rows = some_of(np.arange(len(sample)), JACOBIAN_ROWS)
    squares = np.ma.masked_invalid(sample.table[rows] - decoder(sources[rows].T).T) ** 2
    level = np.sqrt(squares.mean(axis=0).filled(1))
    noise = Noise.constant(
        np.maximum(level, np.maximum(sample.noise_floors, PLAN.settle.floors[1]))
    )
    return Mixing(decoder, noise, prior, encoder_of(sample, sources, share / 2, effort))


def _regress(
    train_chunk: Callable[..., Any],
    network: Any,
    inputs: NDArray,
    outputs: NDArray,
    allowed: NDArray | None,
    share: float,
    effort: Effort,
) -> Any:
    state = adam_state(network)
    for rows, _, rate in chunks(len(inputs), share, SLOWING, effort):
        data = batches(inputs, rows), batches(outputs, rows)
        network, state = jax.block_until_ready(train_chunk(network, state, data, allowed, rate))
    return to_numpy(network)


def _train_chunk(
    loss: Callable[..., Array], network: Any, state: Any, data: Any, allowed: Any, rate: float
) -> tuple[Any, Any]:
    def step(carry: tuple[Any, Any], batch: tuple[Array, Array]) -> tuple[Any, None]:
        network, state = carry
        gradient = jax.grad(loss)(network, *batch)
        gradient = gradient if allowed is None else gradient.masked(allowed)
        return adam_step(network, gradient, state, rate), None

    return jax.lax.scan(step, (network, state), data)[0]


def _distance(encoder: Encoder, table: Array, sources: Array) -> Array:
    # Not squared, so that the encoder follows the many rows and not the few that have strayed.
    return jnp.sqrt(((encoder(table) - sources) ** 2).sum(axis=0) + 0.1).mean()


def _error(decoder: Decoder, sources: Array, table: Array) -> Array:
    return (residuals(table, decoder(sources)) ** 2).sum(axis=0).mean()


_encoder_chunk = compiled(partial(_train_chunk, _distance))
_decoder_chunk = compiled(partial(_train_chunk, _error))
