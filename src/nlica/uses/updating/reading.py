"""New rows under a fitted decoder, whose sources may lie anywhere: `s ~ N(m, C)`, both learned.

Under the fit's own prior, rows at another operating point would pass for a change of the sensors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.preparation.columns import FEW_VALUES
from nlica.preparation.units import FARTHEST

PRIOR_STEPS, SETTLED = 4, 0.01
WILD = 8.0  # median absolute deviations
LEAST_VARIANCE = 1e-6  # of a source that stands still


@dataclass(frozen=True, eq=False)
class Reading:
    """Each row's posterior in the decoder's coordinates, with the decoder linearised.

    Attributes:
        is_heard: The cells that had a say.
        noise: Each cell's standard deviation.
        mean: The prior's `m`. `spread` is its `C`.
    """

    coordinates: Float[NDArray, "row latent"]
    covariances: Float[NDArray, "row latent latent"]
    predicted: Float[NDArray, "row variable"]
    jacobians: Float[NDArray, "row variable latent"]
    noise: Float[NDArray, "row variable"]
    is_heard: Bool[NDArray, "row variable"]
    mean: Float[NDArray, " latent"]
    spread: Float[NDArray, "latent latent"]

    @classmethod
    def of(cls, model: LatentModel, rows: NDArray) -> "Reading":
        modes = modes_of(model, rows)
        spread = np.cov(modes.T) + np.eye(model.n_latents)
        return cls._around(model, rows, modes, modes.mean(axis=0), spread).again(model, rows)

    def again(self, model: LatentModel, rows: NDArray) -> "Reading":
        """One more step, after the model or the rows have changed a little."""
        return self._around(model, rows, self.coordinates, self.mean, self.spread)

    @cached_property
    def variances(self) -> Float[NDArray, "row variable"]:
        """Of the predictions."""
        return np.einsum("rvi,rvi->rv", self.jacobians @ self.covariances, self.jacobians)

    @property
    def whitened(self) -> Float[NDArray, "row variable latent"]:
        return self.jacobians * (self.is_heard / self.noise)[..., None]

    @classmethod
    def _around(
        cls, model: LatentModel, rows: NDArray, start: NDArray, mean: NDArray, spread: NDArray
    ) -> "Reading":
        predicted, jacobians = model.decoder.linearise(start.T)
        predicted, jacobians = predicted.T, np.ascontiguousarray(jacobians.transpose(2, 0, 1))
        noise, is_heard = model.noise_scales(predicted), ~np.isnan(rows)
        whitened = jacobians * (is_heard / noise)[..., None]
        information = whitened.mT @ whitened
        pulls = _times(whitened.mT, np.nan_to_num(rows - predicted) / noise)
        for _ in range(PRIOR_STEPS):
            precision = np.linalg.inv(spread + LEAST_VARIANCE * np.eye(len(spread)))
            covariances = np.linalg.inv(information + precision)
            steps = _times(covariances, pulls + (mean - start) @ precision)
            if model.decoder.readout.size:  # a curve is straight only so far
                steps /= abs(steps).max(axis=1, keepdims=True).clip(min=1)
            before, mean = (mean, spread), (coordinates := start + steps).mean(axis=0)
            spread = np.cov(coordinates.T, bias=True) + covariances.mean(axis=0)
            if abs(precision @ np.c_[mean - before[0], spread - before[1]]).max() < SETTLED:
                break
        predicted = predicted + _times(jacobians, steps)
        return cls(coordinates, covariances, predicted, jacobians, noise, is_heard, mean, spread)


def without_wild_cells(rows: NDArray, predicted: NDArray) -> NDArray:
    """Judged against the sensor's other errors, since all of them may be large."""
    errors = np.ma.masked_invalid(rows - predicted)
    errors = abs(errors - np.ma.median(errors, axis=0))
    is_wild = np.ma.filled(errors > WILD * np.ma.median(errors, axis=0), False)
    return np.where(is_wild & ~is_coarse(rows), np.nan, rows)


def is_coarse(rows: NDArray) -> NDArray:
    """Whether each column is a flag or a rating, whose errors come in steps."""
    return (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) < FEW_VALUES


def modes_of(model: LatentModel, rows: NDArray) -> NDArray:
    """In the decoder's coordinates. The noise's heavy tails let them ignore a few wrong cells."""
    plain = replace(model, prior=Prior(model.prior.shapes))
    return map_estimate(plain, rows.clip(-FARTHEST, FARTHEST), restarts=1).astype(float)


def _times(matrices: NDArray, vectors: NDArray) -> NDArray:
    return (matrices @ vectors[..., None])[..., 0]
