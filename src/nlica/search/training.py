"""Stochastic gradient steps on Laplace's approximation, with a penalty on the support.

Each row keeps its latent variables from one visit to the next, so they are near their mode.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.inference.laplace import clipped, local_gaussian
from nlica.inference.modes import Joint
from nlica.inference.posterior import map_estimate
from nlica.inference.restarts import has_ample_spare
from nlica.model.compiled import compiled
from nlica.model.decoder import Decoder
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise
from nlica.model.shapes import Shapes
from nlica.preparation.sample import Sample
from nlica.search.chunks import adam_state, adam_step, batches, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.search.gradient import loss_and_gradient
from nlica.search.settings import Span, Stage

DIVERGED = "The fit diverged: its loss is no longer a finite number."
LONGEST_STEP = 0.5  # of a row's latent variables

Parameters = tuple[Decoder, Noise]


class Hyperparameters(NamedTuple):
    """What may change between chunks without compiling again."""

    rate: float
    entry_weights: NDArray
    softness: float
    allowed: NDArray
    decay: float  # a standard normal prior on the hidden units, which matters with few rows


def train(
    model: LatentModel,
    sample: Sample,
    latents: NDArray | None,
    stage: Stage,
    entry_weights: NDArray,
    effort: Effort,
) -> tuple[LatentModel, NDArray, tuple[float, ...]]:
    """The model with a trained decoder and noise, the rows' latents, and each chunk's loss.

    An entry of the support costs its weight, in nats a row; an infinite one forbids it. Without
    `latents`, each row's are searched for when it comes up.
    """
    allowed = np.isfinite(entry_weights).astype(np.float32)
    entry_weights = np.where(allowed, entry_weights, 0).astype(np.float32)
    decoder, noise = model.decoder.masked(allowed), model.noise
    kept = np.zeros((len(sample), model.n_latents), np.float32)
    kept[:] = 0 if latents is None else latents
    state, losses = adam_state((decoder, noise)), []
    for rows, progress, rate in chunks(len(sample), stage.share, stage.rates, effort):
        floor = np.maximum(sample.noise_floors, _between(stage.floors, progress))
        noise, softness = replace(noise, floor=floor), _between(stage.softness, progress)
        if latents is None:
            now = replace(model, decoder=to_numpy(decoder), noise=to_numpy(noise))
            kept[rows.ravel()] = map_estimate(now, sample.table[rows.ravel()], None, 0)
        data = batches(sample.table, rows), batches(kept, rows)
        hyperparameters = Hyperparameters(
            rate, entry_weights, softness, allowed, effort.settings.decay(len(sample))
        )
        ((decoder, noise), state), (moved, loss) = _train_chunk(
            (decoder, noise), state, model.prior.shapes, data, hyperparameters
        )
        kept[rows] = np.asarray(moved).mT
        losses.append(float(np.mean(np.asarray(loss))))
        if not np.isfinite(losses[-1]):
            raise FitError(DIVERGED)
    return replace(model, decoder=to_numpy(decoder), noise=to_numpy(noise)), kept, tuple(losses)


def _between(ends: Span, progress: float) -> float:
    return float(ends[0] ** (1 - progress) * ends[1] ** progress)


@compiled
def _train_chunk(
    parameters: Parameters, state: Any, shapes: Shapes, data: Any, given: Hyperparameters
) -> Any:
    def step(carry: tuple[Parameters, Any], batch: tuple[Array, Array]) -> tuple[Any, Any]:
        ((decoder, noise), state), (table, latents) = carry, batch
        joint = Joint(decoder, noise.projected(), shapes)
        if not has_ample_spare(decoder):
            latents = _caught_up(joint, table, latents)
        loss, (grad_decoder, grad_noise), newton_step = loss_and_gradient(
            joint, table, latents, given.entry_weights, given.softness
        )
        grad_decoder = replace(
            grad_decoder,
            weights=grad_decoder.weights + given.decay * decoder.weights,
            readout=grad_decoder.readout + given.decay * decoder.readout,
        )
        gradient = grad_decoder.masked(given.allowed), grad_noise
        moved = latents + clipped(newton_step, LONGEST_STEP)
        return adam_step((decoder, joint.noise), gradient, state, given.rate), (moved, loss)

    return jax.lax.scan(step, (parameters, state), data)


def _caught_up(joint: Joint, table: Array, latents: Array) -> Array:
    """After a further step, since the decoder has moved since the rows' last visit."""
    predicted, jacobian = joint.decoder.linearise(latents)
    local = local_gaussian(joint.shapes, latents, joint.residuals(table, predicted), jacobian)
    return latents + clipped(local.step, LONGEST_STEP)
