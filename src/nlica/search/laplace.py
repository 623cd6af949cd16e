"""Training a decoder by Laplace's approximation of its likelihood, with a sparsity penalty.

Each row keeps its sources from one visit to the next, so one Gauss-Newton step finds their mode.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.jacobian.sparsity import soft_count
from nlica.model.decoder import Decoder
from nlica.model.posterior import gaussian, improve, log_likelihood, residuals, shortened
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy

# Where the data leave a noise level open, it would grow until the approximation fails, and the
# decoder would then climb the approximation's error. This price on `log σ` holds it down.
NOISE_PRICE = 0.05
# A row that is off its mode, or on a fold of the decoder, has a wild gradient. Two limits tame it:
TRUSTED_DISTANCE = 0.2  # on its steps, in standard deviations of a source
LOUDEST_ROW = 3.0  # on its gradient's norm, against the batch's geometric mean
WEIGHT_PRECISION = 1.0  # of a Gaussian prior on the hidden units, which matters with few rows


@dataclass(frozen=True)
class Stage:
    """A stretch of training. A pair gives the first and the last value."""

    n_steps: int
    rates: tuple[float, float]
    noise_floors: tuple[float, float]
    softness: tuple[float, float] = (0.3, 0.3)


class Settings(NamedTuple):
    """What may change between chunks without compiling again."""

    rate: float
    noise_floors: NDArray
    prices: NDArray
    softness: float
    allowed: NDArray
    decay: float


def train_decoder(
    decoder: Decoder,
    sample: Sample,
    sources: NDArray,
    stage: Stage,
    prices: NDArray,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Decoder, NDArray, list[float]]:
    """The trained decoder, the rows' sources, and each chunk's mean `−log p(x)`.

    `prices` is what each entry of the support costs, in nats a row; an infinite one forbids it.
    """
    allowed = np.isfinite(prices).astype(np.float32)
    prices = np.where(allowed, prices, 0).astype(np.float32)
    decoder, sources = decoder.masked(allowed), sources.astype(np.float32)
    state, losses = adam_state(decoder), []
    for rows, along, rate in chunks(len(sources), stage.n_steps, stage.rates, rng, progress):
        floors = np.maximum(sample.noise_floors, _between(stage.noise_floors, along))
        softness = _between(stage.softness, along)
        decay = WEIGHT_PRECISION / len(sources)
        settings = Settings(rate, floors, prices, softness, allowed, decay)
        decoder, state, moved, loss = _train_chunk(
            decoder, state, batches(sample.table, rows), batches(sources, rows), settings
        )
        sources[rows] = np.asarray(moved).swapaxes(1, 2)
        losses.append(float(loss))
    return to_numpy(decoder), sources, losses


def _between(ends: tuple[float, float], along: float) -> float:
    return float(ends[0] ** (1 - along) * ends[1] ** along)


@jax.jit
def _train_chunk(
    decoder: Decoder, state: Any, tables: Array, sources: Array, settings: Settings
) -> tuple[Decoder, Any, Array, Array]:
    def step(carry: tuple[Decoder, Any], batch: tuple[Array, Array]) -> tuple[Any, Any]:
        (decoder, state), (table, sources) = carry, batch
        sources = improve(decoder, table, sources, jnp.exp(decoder.log_noise))
        loss, gradient = loss_and_gradient(
            decoder, table, sources, settings.prices, settings.softness
        )
        gradient = replace(
            gradient,
            weights=gradient.weights + settings.decay * decoder.weights,
            readout=gradient.readout + settings.decay * decoder.readout,
            log_noise=gradient.log_noise + NOISE_PRICE * (~jnp.isnan(table)).mean(axis=1),
        )
        decoder, state = adam_step(decoder, gradient.masked(settings.allowed), state, settings.rate)
        log_noise = jnp.maximum(decoder.log_noise, jnp.log(settings.noise_floors))
        return (replace(decoder, log_noise=log_noise), state), (sources, loss)

    (decoder, state), (sources, losses) = jax.lax.scan(step, (decoder, state), (tables, sources))
    return decoder, state, sources, losses.mean()


def sparsity_penalty(jacobian: Array, prices: Any, softness: float) -> Array:
    influence = jnp.sqrt((jacobian**2).mean(axis=-1) + 1e-8)
    return (prices * soft_count(influence, softness)).sum()


def loss_and_gradient(
    decoder: Decoder, table: Array, sources: Array, prices: Any, softness: float
) -> tuple[Array, Decoder]:
    """The mean `−log p(x)` of rows near their modes, and the gradient of that plus the penalty.

    The gradient is written out, so that nothing is differentiated through a matrix inverse.
    A mode moves with the decoder: `drift` is that term, by the implicit function theorem.
    """
    noise = jnp.exp(decoder.log_noise)
    (fitted, jacobian), pull_back = jax.vjp(Decoder.linearise, decoder, sources)
    step, covariance, log_determinant, weights = gaussian(table, sources, fitted, jacobian, noise)
    step = shortened(step, TRUSTED_DISTANCE)
    errors = residuals(table, fitted) - (jacobian * step).sum(axis=1)

    spread = (jacobian.transpose(2, 0, 1) @ covariance.transpose(2, 0, 1)).transpose(1, 2, 0)
    by_jacobian = weights[:, None] * spread  # of half the log-determinant
    _, by_sources = pull_back((jnp.zeros_like(fitted), by_jacobian))
    drift = shortened((covariance * by_sources).sum(axis=1), TRUSTED_DISTANCE)
    fitted_drift = (jacobian * drift).sum(axis=1)
    by_fitted = -weights * (errors + fitted_drift)
    by_jacobian += (weights * errors)[:, None] * (drift - step)

    norms = jnp.sqrt((by_fitted**2).sum(axis=0) + (by_jacobian**2).sum(axis=(0, 1)) + 1e-6)
    shares = jnp.minimum(LOUDEST_ROW * jnp.exp(jnp.log(norms).mean()) / norms, 1) / len(norms)
    by_penalty = jax.grad(sparsity_penalty)(jacobian, prices, softness)
    gradient, _ = pull_back((by_fitted * shares, by_jacobian * shares + by_penalty))

    explained = errors * (errors + 2 * fitted_drift) + (jacobian * spread).sum(axis=1)
    by_log_noise = (~jnp.isnan(table) - weights * explained).mean(axis=1)
    loss = -log_likelihood(table, sources, fitted, noise, log_determinant).mean()
    return loss, replace(gradient, log_noise=by_log_noise)
