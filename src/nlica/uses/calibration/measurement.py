"""The calibrated quantities of some rows, whose gaps the model fills."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.model.latent import LatentModel
from nlica.uses.calibration.covariates import covariates_of
from nlica.uses.calibration.gaps import Gaps, with_gaps
from nlica.uses.calibration.views import predictors_of
from nlica.uses.table_model import TableModel


class Measurements(NamedTuple):
    """`values` holds each quantity, then each one's standard error. A blank row has no readings."""

    values: Float[NDArray, "row column"]
    is_blank: Bool[NDArray, " row"]


def measurements_of(model: TableModel, readings: NDArray, latents: NDArray) -> Measurements:
    is_gap = np.isnan(rows := model.columns.standardise(readings))
    rows, sources = imputed(model.latent_model, rows, latents)
    covariates = covariates_of(model.inputs, readings)
    found = [
        q.surrogate(predictors_of(np.c_[rows, covariates], sources, q.quantiles))
        for q in model.quantities
    ]
    moments, is_blank = np.transpose(found, (1, 2, 0)), is_gap.all(axis=1)
    if len(gappy := np.flatnonzero(is_gap.any(axis=1) & ~is_blank)):
        gaps = gaps_of(model.latent_model, rows[gappy], sources[gappy], is_gap[gappy])
        moments[:, gappy] = with_gaps(
            model.quantities, moments[:, gappy], gaps.beside(covariates[gappy])
        )
    return Measurements(np.c_[moments[0], np.sqrt(moments[1])], is_blank)


def imputed(model: LatentModel, rows: NDArray, latents: NDArray) -> tuple[NDArray, NDArray]:
    """Standardised rows with the model's predictions in their gaps, and their sources."""
    latents, is_gap = latents.astype(float), np.isnan(rows)
    if is_gap.any():
        rows = np.where(is_gap, model.predict(latents), rows)
    return rows, latents[:, : model.n_sources]


def gaps_of(model: LatentModel, rows: NDArray, sources: NDArray, is_gap: NDArray) -> Gaps:
    """The shared noise counts as each variable's own here, which errs on the safe side."""
    shared = model.influence(np.zeros((1, model.n_latents)))[:, model.n_sources :]
    noise = np.hypot(model.noise_scales(model.predict(sources)), np.linalg.norm(shared, axis=1))
    return Gaps(rows, sources, is_gap, model.jacobians(sources), noise)
