"""A first map of the surface that the rows lie on, by a variational autoencoder.

Its encoder is smooth, so neighbouring rows get neighbouring sources. That keeps the map in one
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
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise, Residuals
from nlica.model.prior import Prior
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.regression import slopes_of

ENCODER_WIDTH = 64
FIRST_NOISE = 0.5
LOG_SCALES = (-1.5, 2.0)  # of the encoder's Gaussian: the first, and the most, against overflow
SOFTNESS = 0.3
FULL_PENALTY_WIDTH = 32

Autoencoder = tuple[Decoder, Noise, Encoder]


def fit_autoencoder(sample: Sample, width: int, effort: Effort) -> tuple[LatentModel, NDArray]:
    """A model of `width` latent variables and the rows' own, from the sparsest principal axes."""
    stage, rng = effort.settings.autoencoder, effort.rng
    values, axes = np.linalg.eigh(sample.covariance)
    guess = sample.filled @ (axes / np.sqrt(np.maximum(values, 1e-4)))[:, ::-1][:, :width]
    # From dense slopes, the penalty would switch off the weakest of many sources.
    slopes = slopes_of(guess, sample.filled)
    guess = guess @ sparse_rotation(second_moments(slopes[None]), n_starts=1)
    means = slopes_of(sample.filled, guess)
    floors = np.maximum(sample.noise_floors, stage.floors[0])
    maps = (
        Decoder.linear(slopes_of(guess, sample.filled)).with_hidden_units(rng),
        replace(Noise.constant(np.full(len(floors), FIRST_NOISE), sample.bounds), floor=floors),
        Encoder.starting_at(np.vstack([means, 0 * means]), rng, ENCODER_WIDTH),
    )
    state, filled = adam_state(maps), sample.filled
    full_weight = effort.settings.autoencoder_entry_weight * min(FULL_PENALTY_WIDTH / width, 1)
    for rows, progress, rate in chunks(len(sample), stage.share, stage.rates, effort):
        draws = rng.standard_normal((len(rows), width, rows.shape[1]), np.float32)
        data = batches(sample.table, rows), batches(filled, rows), draws
        weight = full_weight * min(3 * progress, 1.0)
        maps, state = jax.block_until_ready(_train_chunk(maps, state, data, rate, weight))
    decoder, noise, encoder = to_numpy(maps)
    encoder = encoder.followed_by(np.eye(width, 2 * width), np.zeros(2 * width))
    return LatentModel(decoder, Prior.normal(width), noise, encoder), encoder(filled.T).T


def _loss(maps: Autoencoder, table: Array, filled: Array, draws: Array, weight: float) -> Array:
    """The negative evidence lower bound, and the penalty on the support."""
    decoder, noise, encoder = maps
    means, log_scales = jnp.split(encoder(filled), 2)
    log_scales = jnp.minimum(log_scales + LOG_SCALES[0], LOG_SCALES[1])
    predicted = decoder(means + jnp.exp(log_scales) * draws)
    residuals = Residuals(noise, table, predicted, noise.detached(predicted))
    misfit = ((residuals.errors / residuals.scales) ** 2).sum() / 2 + residuals.log_normaliser.sum()
    divergence = (means**2 + jnp.exp(2 * log_scales)) / 2 - log_scales
    # The weights stand in for the Jacobian, at a fraction of its cost.
    gains = decoder.weights * decoder.readout[:, :, None]
    strength = jnp.sqrt(decoder.slopes**2 + (gains**2).sum(axis=1) + 1e-8)
    penalty = weight * jnp.log1p(strength / SOFTNESS).sum()
    return (misfit + divergence.sum()) / table.shape[1] + penalty


@compiled
def _train_chunk(
    maps: Autoencoder, state: Any, data: tuple[Array, ...], rate: float, weight: float
) -> tuple[Autoencoder, Any]:
    def step(carry: tuple[Autoencoder, Any], batch: tuple[Array, ...]) -> tuple[Any, None]:
        maps, state = carry
        gradient = jax.grad(_loss)(maps, *batch, weight)
        (decoder, noise, encoder), state = adam_step(maps, gradient, state, rate)
        return ((decoder, noise.projected(), encoder), state), None

    return jax.lax.scan(step, (maps, state), data)[0]
