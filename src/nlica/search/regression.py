"""Networks that are fitted to sources which the rows already have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.inference.restarts import QUICK
from nlica.model.compiled import compiled
from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.latent import JACOBIAN_ROWS, LatentModel
from nlica.model.noise import Noise, Residuals
from nlica.model.prior import Prior
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.settings import SLOWING
from nlica.stats.samples import some_of

UNITS_PER_SOURCE, ENCODER_WIDTHS = 12, (96, 256)
USUAL_ROWS = 0.98
MOST_COPIES, SIMULATED_CELLS = 4, 8_000_000


def slopes_of(inputs: NDArray, outputs: NDArray, ridge: float = 0.01) -> NDArray:
    """The slopes, (output, input), of a ridge regression between standardised arrays."""
    gram = inputs.T @ inputs / len(inputs) + ridge * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ outputs / len(inputs)).T


def encoder_of(table: NDArray, sources: NDArray, share: float, effort: Effort) -> Encoder:
    """From a table without gaps."""
    width = int(np.clip(UNITS_PER_SOURCE * sources.shape[1], *ENCODER_WIDTHS))
    encoder = Encoder.starting_at(slopes_of(table, sources), effort.rng, width)
    return _regress(_encoder_chunk, encoder, table, sources, None, share, effort)


def with_simulated_rows(
    model: LatentModel, table: NDArray, latents: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """A table and its latents, two thirds of them drawn from the model to reach its far corners.

    The real rows are repeated to make up the rest.
    """
    copies = np.clip(SIMULATED_CELLS // table.size // 2, 1, MOST_COPIES)
    drawn = rng.permuted(np.tile(latents, (2 * copies, 1)), axis=0)
    rows = np.hstack([model.decoder(block.T) for block in np.array_split(drawn, 32 * copies)])
    rows += model.noise(rows) * rng.standard_normal(rows.shape, np.float32)
    if (bounds := model.noise.bounds) is not None:
        rows = np.fmin(np.fmax(rows, bounds[0, :, None]), bounds[1, :, None])
    return np.vstack([table] * copies + [rows.T]), np.vstack([latents] * copies + [drawn])


def regressed_model(
    sample: Sample, latents: NDArray, prior: Prior, allowed: NDArray, share: float, effort: Effort
) -> LatentModel:
    """Regress each variable on its allowed latent variables."""
    latents, allowed = latents.astype(np.float32), allowed.astype(np.float32)
    table = sample.table if sample.excess is None else sample.table + sample.excess
    decoder = Decoder.linear(slopes_of(latents, sample.completed)).with_hidden_units(effort.rng)
    decoder = _regress(
        _decoder_chunk, decoder.masked(allowed), latents, table, allowed, share, effort
    )
    rows = some_of(np.arange(len(sample)), JACOBIAN_ROWS)
    squares = np.ma.masked_invalid(table[rows] - decoder(latents[rows].T).T) ** 2
    floors = np.maximum(sample.noise_floors, effort.settings.settle.floors[1])
    noise = Noise.constant(
        np.maximum(np.sqrt(squares.mean(axis=0).filled(1)), floors), sample.bounds
    )
    return LatentModel(decoder, prior, noise, encoder_of(sample.filled, latents, share / 2, effort))


def regressed_readings(
    sample: Sample, latents: NDArray, share: float, effort: Effort
) -> tuple[Decoder, Noise]:
    """Of sure latent variables, so a censored cell needs no draw: any value past its bound fits."""
    latents, noise = latents.astype(np.float32), Noise.constant(sample.noise_floors, sample.bounds)
    decoder = Decoder.linear(slopes_of(latents, sample.filled)).with_hidden_units(effort.rng)
    if sample.excess is None:
        decoder = regressed_decoder(decoder, latents, sample.table, share, effort)
    else:
        cells = np.hstack([sample.table, np.sign(sample.excess)], dtype=np.float32)
        decoder = _regress(_censored_chunk, decoder, latents, cells, None, share, effort)
    rows = some_of(np.arange(len(sample)), 2 * JACOBIAN_ROWS)
    predicted = decoder(latents[rows].T)
    residuals = Residuals(noise, sample.table[rows].T, predicted, 0 * predicted)
    counts = residuals.is_active.sum(axis=1)
    level = np.sqrt(((residuals.errors**2).sum(axis=1) + (counts == 0)) / np.maximum(counts, 1))
    floors = np.maximum(sample.noise_floors, effort.settings.settle.floors[1])
    level = np.maximum(level, floors)
    # Misfit, unlike noise, gathers in some rows. They must not all pass for lost, and be restarted.
    squares = ((residuals.errors / level[:, None]) ** 2).sum(axis=0)
    tolerable = len(level) + QUICK.margin * np.sqrt(2 * len(level))
    excess = max(np.quantile(squares, USUAL_ROWS) / tolerable, 1)
    return decoder, Noise.constant(level * np.sqrt(excess), sample.bounds)


def regressed_decoder(
    decoder: Decoder, latents: NDArray, table: NDArray, share: float, effort: Effort
) -> Decoder:
    """Trained on from where it is."""
    allowed = np.ones_like(decoder.slopes)
    return _regress(
        _decoder_chunk, decoder, latents.astype(np.float32), table, allowed, share, effort
    )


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
    return (jnp.where(jnp.isnan(table), 0, table - decoder(sources)) ** 2).sum(axis=0).mean()


def _censored_error(decoder: Decoder, sources: Array, cells: Array) -> Array:
    table, sides = jnp.split(cells, 2)
    errors = jnp.where(jnp.isnan(table), 0, table - decoder(sources))
    return (jnp.where(sides * errors < 0, 0, errors) ** 2).sum(axis=0).mean()


_censored_chunk = compiled(partial(_train_chunk, _censored_error))
_encoder_chunk = compiled(partial(_train_chunk, _distance))
_decoder_chunk = compiled(partial(_train_chunk, _error))
