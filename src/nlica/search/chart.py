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

from nlica.jacobian.rotation import second_moments, sparse_rotation
from nlica.model.compiled import compiled
from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.mixing import Mixing
from nlica.model.noise import Noise, residuals
from nlica.model.prior import Prior
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.plan import PLAN
from nlica.search.regression import slopes_of

ENCODER_WIDTH = 64
FIRST_NOISE = 0.5
FIRST_LOG_SPREAD = -1.5
MOST_LOG_SPREAD = 2.0  # or one outlying row can overflow, and end the start
PRESSURE = 0.03  # weak, and eased in: a strong or early penalty makes sources collapse
FULL_PRESSURE_WIDTH = 32

Autoencoder = tuple[Decoder, Noise, Encoder]


def chart(sample: Sample, width: int, effort: Effort) -> tuple[Mixing, NDArray]:
    """A mixing of `width` sources and the rows' sources, from the sparsest principal components."""
    values, axes = np.linalg.eigh(sample.covariance)
    guess = sample.filled @ (axes / np.sqrt(np.maximum(values, 1e-4)))[:, ::-1][:, :width]
    # From dense slopes, the penalty would switch off the weakest of many sources.
    slopes = slopes_of(guess, sample.filled)
    guess = guess @ sparse_rotation(second_moments(slopes[None]), effort.rng, n_starts=1)
    means = slopes_of(sample.filled, guess)
    floors = np.maximum(sample.noise_floors, PLAN.chart.floors[0])
    maps = (
        Decoder.linear(slopes_of(guess, sample.filled)).with_hidden_units(effort.rng),
        replace(Noise.constant(np.full(len(floors), FIRST_NOISE)), least=floors),
        Encoder.starting_at(np.vstack([means, 0 * means]), effort.rng, ENCODER_WIDTH),
    )
    state = adam_state(maps)
    for rows, along, rate in chunks(len(sample), PLAN.chart.share, PLAN.chart.rates, effort):
        draws = effort.rng.standard_normal((len(rows), width, rows.shape[1]), np.float32)
        data = batches(sample.table, rows), batches(sample.filled, rows), draws
        pressure = PRESSURE * min(3 * along, 1.0) * min(FULL_PRESSURE_WIDTH / width, 1)
        maps, state = jax.block_until_ready(_train_chunk(maps, state, data, rate, pressure))
    decoder, noise, encoder = to_numpy(maps)
    encoder = encoder.followed_by(np.eye(width, 2 * width), np.zeros(2 * width))
    return Mixing(decoder, noise, Prior.normal(width), encoder), encoder(sample.filled.T).T


def _loss(maps: Autoencoder, table: Array, filled: Array, draws: Array, pressure: float) -> Array:
    decoder, noise, encoder = maps
    means, log_spreads = jnp.split(encoder(filled), 2)
    log_spreads = jnp.minimum(log_spreads + FIRST_LOG_SPREAD, MOST_LOG_SPREAD)
    fitted = decoder(means + jnp.exp(log_spreads) * draws)
    spreads = noise.held(fitted)
    misfit = (residuals(table, fitted) / spreads) ** 2 / 2 + ~jnp.isnan(table) * jnp.log(spreads)
    divergence = (means**2 + jnp.exp(2 * log_spreads)) / 2 - log_spreads
    # The weights stand in for the Jacobian, at a fraction of its cost.
    gains = decoder.weights * decoder.readout[:, :, None]
    strength = jnp.sqrt(decoder.slopes**2 + (gains**2).sum(axis=1) + 1e-8)
    penalty = pressure * jnp.log1p(strength / PLAN.chart.softness[0]).sum()
    return (misfit.sum() + divergence.sum()) / table.shape[1] + penalty


@compiled
def _train_chunk(
    maps: Autoencoder, state: Any, data: tuple[Array, ...], rate: float, pressure: float
) -> tuple[Autoencoder, Any]:
    def step(carry: tuple[Autoencoder, Any], batch: tuple[Array, ...]) -> tuple[Any, None]:
        maps, state = carry
        gradient = jax.grad(_loss)(maps, *batch, pressure)
        (decoder, noise, encoder), state = adam_step(maps, gradient, state, rate)
        return ((decoder, noise.bounded(), encoder), state), None

    return jax.lax.scan(step, (maps, state), data)[0]
