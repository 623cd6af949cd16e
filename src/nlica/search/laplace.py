"""Training by Laplace's approximation of the likelihood, with a penalty on the support.

Each row keeps its sources from one visit to the next, so they are near their mode. The gradient
allows for the Gauss-Newton step that is left, and the row then takes that step.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.jacobian.sparsity import soft_count
from nlica.model.compiled import compiled, inner_sum, transposed
from nlica.model.decoder import Decoder
from nlica.model.mixing import Mixing
from nlica.model.noise import Noise, residuals
from nlica.model.posterior import energy, gaussian, log_likelihood, shortened, times
from nlica.model.prior import Prior
from nlica.model.tries import has_ample_spare
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.plan import Span, Stage

DIVERGED = "The fit diverged: its loss is no longer a finite number."

# Where the data leave a noise level open, it would grow until the approximation fails, and the
# decoder would then climb the approximation's error. This pressure on `log σ` holds it down.
NOISE_PRESSURE = 0.05
# A row that is off its mode, or on a fold of the decoder, has a wild gradient. Two limits tame it:
TRUSTED_DISTANCE = 0.2  # on its steps, in standard deviations of a source
LOUDEST_ROW = 3.0  # on its gradient's norm, against the batch's geometric mean
LONGEST_STEP = 0.5  # of a row's sources

Trained = tuple[Decoder, Noise]


class Settings(NamedTuple):
    """What may change between chunks without compiling again."""

    rate: float
    prices: NDArray
    softness: float
    allowed: NDArray
    decay: float  # a standard normal prior on the hidden units, which matters with few rows


def train(
    mixing: Mixing,
    sample: Sample,
    sources: NDArray | None,
    stage: Stage,
    prices: NDArray,
    effort: Effort,
) -> tuple[Mixing, NDArray, tuple[float, ...]]:
    """The mixing with a trained decoder and noise, the rows' sources, and each chunk's loss.

    `prices` is what each entry of the support costs, in nats a row; an infinite one forbids it.
    Without `sources`, each row's are searched for when it comes up.
    """
    allowed = np.isfinite(prices).astype(np.float32)
    prices = np.where(allowed, prices, 0).astype(np.float32)
    decoder, noise = mixing.decoder.masked(allowed), mixing.noise
    kept = np.zeros((len(sample), mixing.n_sources), np.float32)
    kept[:] = 0 if sources is None else sources
    state, losses = adam_state((decoder, noise)), []
    for rows, along, rate in chunks(len(sample), stage.share, stage.rates, effort):
        least = np.maximum(sample.noise_floors, _between(stage.floors, along))
        noise = replace(noise, least=least)
        settings = Settings(rate, prices, _between(stage.softness, along), allowed, 1 / len(sample))
        if sources is None:
            now = replace(mixing, decoder=to_numpy(decoder), noise=to_numpy(noise))
            kept[rows.ravel()] = now.rough_sources(sample.table[rows.ravel()])
        data = batches(sample.table, rows), batches(kept, rows)
        ((decoder, noise), state), (moved, loss) = _train_chunk(
            (decoder, noise), state, mixing.prior, data, settings
        )
        kept[rows] = np.asarray(moved).mT
        losses.append(float(np.mean(np.asarray(loss))))
        if not np.isfinite(losses[-1]):
            raise FitError(DIVERGED)
    return replace(mixing, decoder=to_numpy(decoder), noise=to_numpy(noise)), kept, tuple(losses)


def _between(ends: Span, along: float) -> float:
    return float(ends[0] ** (1 - along) * ends[1] ** along)


@compiled
def _train_chunk(
    trained: Trained, state: Any, prior: Prior, data: tuple[Array, Array], settings: Settings
) -> Any:
    def step(carry: tuple[Trained, Any], batch: tuple[Array, Array]) -> tuple[Any, Any]:
        ((decoder, noise), state), (table, sources) = carry, batch
        noise = noise.bounded()
        if not has_ample_spare(decoder):
            sources = _caught_up(decoder, noise, prior, table, sources)
        loss, (by_decoder, by_noise), way = loss_and_gradient(
            decoder, noise, prior, table, sources, settings.prices, settings.softness
        )
        by_decoder = replace(
            by_decoder,
            weights=by_decoder.weights + settings.decay * decoder.weights,
            readout=by_decoder.readout + settings.decay * decoder.readout,
        )
        gradient = by_decoder.masked(settings.allowed), by_noise
        moved = sources + shortened(way, LONGEST_STEP)
        return adam_step((decoder, noise), gradient, state, settings.rate), (moved, loss)

    return jax.lax.scan(step, (trained, state), data)


def _caught_up(decoder: Decoder, noise: Noise, prior: Prior, table: Array, sources: Array) -> Array:
    """After a further step, since the decoder has moved since the rows' last visit."""
    fitted, jacobian = decoder.linearise(sources)
    local = gaussian(prior, table, sources, fitted, jacobian, noise(fitted))
    return sources + shortened(local.step, LONGEST_STEP)


def sparsity_penalty(jacobian: Array, prices: Any, softness: float) -> Array:
    influence = jnp.sqrt((jacobian**2).mean(axis=-1) + 1e-8)
    return (prices * soft_count(influence, softness)).sum()


def loss_and_gradient(
    decoder: Decoder,
    noise: Noise,
    prior: Prior,
    table: Array,
    sources: Array,
    prices: Any,
    softness: float,
) -> tuple[Array, Trained, Array]:
    """The mean `−log p(x)` of rows near their modes, the gradient of that plus the penalty, and
    each row's step to its mode.

    The gradient is written out, so that nothing is differentiated through a matrix inverse.
    A mode moves with the decoder: `drift` is that term, by the implicit function theorem.
    """
    fitted, jacobian, pull_back = decoder.linearise_with_pull_back(sources)
    spreads, pull_back_noise = jax.vjp(lambda own: own.held(fitted), noise)
    local = gaussian(prior, table, sources, fitted, jacobian, spreads)
    covariance, weights = local.covariance, local.weights
    step = shortened(local.step, TRUSTED_DISTANCE)
    errors = residuals(table, fitted) - inner_sum(jacobian * step)

    spread = transposed(local.scaled @ covariance, 1, 2, 0)
    by_jacobian = by_determinant = jnp.sqrt(weights)[:, None] * spread  # of half its logarithm
    _, by_sources = pull_back(jnp.zeros_like(fitted), by_jacobian)
    drift = shortened(times(covariance, by_sources), TRUSTED_DISTANCE)
    fitted_drift = inner_sum(jacobian * drift)
    by_fitted = -weights * (errors + fitted_drift)
    by_jacobian += (weights * errors)[:, None] * (drift - step)

    norms = jnp.sqrt((by_fitted**2 + inner_sum(by_jacobian**2)).sum(axis=0) + 1e-6)
    shares = jnp.minimum(LOUDEST_ROW * jnp.exp(jnp.log(norms).mean()) / norms, 1) / len(norms)
    by_penalty = jax.grad(sparsity_penalty)(jacobian, prices, softness)
    by_decoder, _ = pull_back(by_fitted * shares, by_jacobian * shares + by_penalty)

    explained = weights * errors * (errors + 2 * fitted_drift) + inner_sum(
        jacobian * by_determinant
    )
    by_log_spreads = (1 + NOISE_PRESSURE) * ~jnp.isnan(table) - explained
    (by_noise,) = pull_back_noise(by_log_spreads / spreads / len(norms))
    energies = energy(prior, table, sources, fitted, spreads) - (step * local.pull).sum(axis=0) / 2
    loss = -log_likelihood(table, energies, spreads, local.log_volume).mean()
    return loss, (by_decoder, by_noise), local.step
