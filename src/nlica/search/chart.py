"""A first chart of the surface that the rows lie on, by a variational autoencoder.

Its encoder is smooth, so neighbouring rows get neighbouring sources. That keeps the chart in one
piece, which training each row's sources on their own would not.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.posterior import residuals
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.encoding import regression

RATES = (2e-2, 2e-3)
ENCODER_WIDTH = 64
FIRST_NOISE = 0.5
LEAST_NOISE = 0.05
FIRST_LOG_SPREAD = -1.5
MOST_LOG_SPREAD = 2.0  # or one outlying row can overflow, and end the start
PRICE = 0.03  # weak, and eased in: a strong or early penalty makes sources collapse
SOFTNESS = 0.3

Autoencoder = tuple[Decoder, Encoder]


def chart(
    sample: Sample, guess: NDArray, n_steps: int, rng: np.random.Generator, progress: Progress
) -> tuple[Decoder, NDArray]:
    """A decoder and the rows' sources, trained from a linear guess at those sources."""
    n_sources = guess.shape[1]
    noise = np.full(sample.n_variables, FIRST_NOISE)
    decoder = Decoder.linear(regression(guess, sample.filled), noise).with_hidden_units(rng)
    means = regression(sample.filled, guess)
    encoder = Encoder.starting_at(np.vstack([means, 0 * means]), rng, ENCODER_WIDTH)
    floors = np.maximum(sample.noise_floors, LEAST_NOISE)
    maps = decoder, encoder
    state = adam_state(maps)
    for rows, along, rate in chunks(len(sample), n_steps, RATES, rng, progress):
        draws = rng.standard_normal((len(rows), n_sources, rows.shape[1]), np.float32)
        data = batches(sample.table, rows), batches(sample.filled, rows), draws
        price = PRICE * min(3 * along, 1.0)
        maps, state = jax.block_until_ready(_train_chunk(maps, state, data, rate, price, floors))
    decoder, encoder = to_numpy(maps)
    return decoder, encoder(sample.filled.T)[:n_sources].T


def _loss(maps: Autoencoder, table: Array, filled: Array, draws: Array, price: float) -> Array:
    decoder, encoder = maps
    means, log_spreads = jnp.split(encoder(filled), 2)
    log_spreads = jnp.minimum(log_spreads + FIRST_LOG_SPREAD, MOST_LOG_SPREAD)
    fitted = decoder(means + jnp.exp(log_spreads) * draws)
    log_noise = decoder.log_noise[:, None]
    misfit = (residuals(table, fitted) / jnp.exp(log_noise)) ** 2 / 2
    misfit += ~jnp.isnan(table) * log_noise
    divergence = (means**2 + jnp.exp(2 * log_spreads)) / 2 - log_spreads
    # The weights stand in for the Jacobian, at a fraction of its cost.
    gains = decoder.weights * decoder.readout[:, :, None]
    strength = jnp.sqrt(decoder.slopes**2 + (gains**2).sum(axis=1) + 1e-8)
    penalty = price * jnp.log1p(strength / SOFTNESS).sum()
    return (misfit.sum() + divergence.sum()) / table.shape[1] + penalty


@jax.jit
def _train_chunk(
    maps: Autoencoder, state: Any, data: tuple[Array, ...], rate: float, price: float, floors: Array
) -> tuple[Autoencoder, Any]:
    def step(carry: tuple[Autoencoder, Any], batch: tuple[Array, ...]) -> tuple[Any, None]:
        maps, state = carry
        gradient = jax.grad(_loss)(maps, *batch, price)
        (decoder, encoder), state = adam_step(maps, gradient, state, rate)
        decoder = replace(decoder, log_noise=jnp.maximum(decoder.log_noise, jnp.log(floors)))
        return ((decoder, encoder), state), None

    return jax.lax.scan(step, (maps, state), data)[0]
