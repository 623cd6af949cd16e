"""Calibrated quantities for sensors that have grown noisier, or that mix the sources otherwise.

The references are gone. But the two models can each make rows of the same sources, and the
quantity is then corrected, along a line, to give from the new rows what it gave from the old.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.views import predictors_of


def transferred(
    quantities: list[Quantity],
    old: LatentModel,
    new: LatentModel,
    latents: NDArray,
    covariates: NDArray,
) -> list[Quantity]:
    """What the correction leaves, at these latent variables, is added to the errors."""
    if not quantities:
        return []
    before, after = old.predict(latents), new.predict(latents)
    noise, new_noise = old.noise_scales(before), new.noise_scales(after)
    kept, added = np.random.default_rng(0).normal(size=(2, *before.shape))
    further = added * np.sqrt(np.maximum(new_noise**2 - noise**2, 0))
    views = [
        (
            np.c_[rows, covariates],
            map_estimate(model, rows, latents)[:, : model.n_sources].astype(float),
        )
        for model, rows in ((old, before + kept * noise), (new, after + kept * noise + further))
    ]
    return [
        _corrected(q, *(predictors_of(*view, q.quantiles) for view in views)) for q in quantities
    ]


def _corrected(quantity: Quantity, before: NDArray, after: NDArray) -> Quantity:
    surrogate = quantity.surrogate
    lost = (surrogate(before)[0] - surrogate(after)[0]) / quantity.spread
    line = RidgeCV(np.geomspace(1e-2, 1e4, 7)).fit(z := after - surrogate.centre, lost)
    left = float(np.mean((lost - line.predict(z)) ** 2)) * quantity.spread**2
    surrogate = replace(
        surrogate,
        offset=float(surrogate.offset + line.intercept_ * quantity.spread),
        slopes=surrogate.slopes + line.coef_ * quantity.spread,
        floor=surrogate.floor + left,
    )
    return replace(quantity, surrogate=surrogate, error=float(np.sqrt(quantity.error**2 + left)))
