"""From a table's references to calibrated quantities, and from those to the user's tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.estimators.base import require_finite
from nlica.estimators.blocks import map_blocks
from nlica.inference.posterior import map_estimate
from nlica.uses.calibration.covariates import covariates_of, drawn_covariates
from nlica.uses.calibration.gaps import gap_factors, with_hidden_cells
from nlica.uses.calibration.measurement import Measurements, gaps_of, imputed
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.views import drawn_sources, predictors_of
from nlica.uses.table_model import TableModel


def learn_quantities(
    model: TableModel, readings: NDArray, references: dict[str, NDArray], n_jobs: int | None
) -> tuple[list[Quantity], dict[str, NDArray]]:
    """The quantities, and for each name the positions of the rows that were discounted."""
    latent_model, quantiles = model.latent_model, model.baseline.quantiles[:, : model.n_sources]
    used = np.flatnonzero(~np.isnan(list(references.values())).all(axis=0))
    rows = model.columns.standardise(readings[used])
    has_readings = ~np.isnan(rows).all(axis=1)
    used, rows = used[has_readings], rows[has_readings]

    def impute(block: NDArray) -> tuple[NDArray, NDArray]:
        return imputed(latent_model, block, map_estimate(latent_model, block))

    def predictors_of_block(block: NDArray) -> NDArray:
        return predictors_of(*impute(block), quantiles)

    drawn = _drawn_rows(model)
    blocks = map_blocks(predictors_of_block, np.vstack([rows, drawn]), n_jobs)
    covariates = np.vstack(
        [covariates_of(model.inputs, readings[used]), drawn_covariates(model.inputs, len(drawn))]
    )
    variables, sources = np.split(np.vstack(list(blocks)), [rows.shape[1]], axis=1)
    predictors, typical = np.split(np.c_[variables, covariates, sources], [len(used)])
    # With no rows, there is only a refusal to come.
    truth, hidden = with_hidden_cells(rows if len(used) else drawn)
    factors = gap_factors(gaps_of(latent_model, *impute(hidden), np.isnan(hidden)), truth)
    found = [
        Quantity.of(name, predictors, column[used], typical, quantiles, factors)
        for name, column in references.items()
    ]
    discounted = {quantity.name: used[places] for quantity, places in found}
    return [quantity for quantity, _ in found], discounted


def joined_measurements(blocks: Iterable[Measurements]) -> NDArray:
    """Their values, with NaN in each row that has no readings."""
    values, is_blank = map(np.concatenate, zip(*blocks, strict=True))
    require_finite(values, "a measurement")[is_blank] = np.nan
    return values


def calibration_frame(
    quantities: list[Quantity], source_names: list[str], discounted: dict[str, list]
) -> pd.DataFrame:
    rows = {
        quantity.name: {
            "follows": None if quantity.follows is None else source_names[quantity.follows],
            "error": quantity.error,
            "table_error": quantity.table_error,
            "spread": quantity.spread,
            "n_references": quantity.n_references,
            "n_discounted": quantity.n_discounted,
            "discounted": list(discounted.get(quantity.name, [])),
        }
        for quantity in quantities
    }
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="quantity"))


def _drawn_rows(model: TableModel) -> NDArray:
    """Standardised rows like the fitted ones, which are not kept."""
    rng = np.random.default_rng(0)
    predicted = model.latent_model.predict(drawn_sources(model.baseline.quantiles, rng))
    return predicted + model.latent_model.noise_scales(predicted) * rng.normal(size=predicted.shape)
