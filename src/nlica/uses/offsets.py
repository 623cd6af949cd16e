"""Constants that have been added to a table's variables since the fit, such as electrodes have."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.preparation.columns import Columns
from nlica.stats.samples import some_of

LEAST_ROWS, MOST_ROWS = 20, 2000


def offsets_of(table: NDArray, columns: Columns, model: LatentModel) -> Float[NDArray, " variable"]:
    """Each variable's median error, where that is beyond its noise, and 0 for the others.

    The model would take a shifted variable's cells for outliers, and not listen to them. If most
    variables have shifted, none can vouch for the others, and their means are matched first.
    """
    if len(table) < LEAST_ROWS:
        return np.zeros(table.shape[1])
    rows = some_of(table, MOST_ROWS)
    offsets = _median_errors(rows, columns, model)
    if 2 * np.count_nonzero(offsets[columns.fitted]) >= len(columns.fitted):
        frame = pd.DataFrame(rows)
        means = frame.clip(frame.quantile(0.01), frame.quantile(0.99), axis=1).mean().to_numpy()
        offsets = np.nan_to_num(means - columns.centre)
        offsets += _median_errors(rows - offsets, columns, model)
    offsets[columns.given] = 0
    return offsets


def _median_errors(rows: NDArray, columns: Columns, model: LatentModel) -> NDArray:
    standardised = columns.standardise(rows)
    predicted = model.predict(map_estimate(model, standardised).astype(float))
    errors = rows - columns.centre - predicted @ columns.gains.T
    if model.noise.bounds is not None:
        is_censored = model.noise.censored_sides(standardised.T).T != 0
        errors[:, columns.fitted] *= ~is_censored
    medians = pd.DataFrame(errors).median().to_numpy()
    noise = np.abs(columns.gains) @ np.median(model.noise_scales(predicted), axis=0)
    return np.where(np.abs(medians) > noise, medians, 0)
