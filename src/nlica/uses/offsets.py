"""Constants that have been added to a table's variables since the fit, such as electrodes have."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.mixing import Mixing
from nlica.preparation.columns import Columns
from nlica.stats.samples import some_of

LEAST_ROWS, MOST_ROWS = 20, 2000


def offsets_of(table: NDArray, columns: Columns, mixing: Mixing) -> Float[NDArray, " variable"]:
    """Each variable's median error, where that is beyond its noise, and 0 for the others.

    The model would take a shifted variable's cells for outliers, and not listen to them. If most
    variables have shifted, none can vouch for the others, and their means are matched first.
    """
    if len(table) < LEAST_ROWS:
        return np.zeros(table.shape[1])
    rows = some_of(table, MOST_ROWS)
    offsets = _median_errors(rows, columns, mixing)
    if 2 * np.count_nonzero(offsets[columns.fitted]) >= len(columns.fitted):
        frame = pd.DataFrame(rows)
        means = frame.clip(frame.quantile(0.01), frame.quantile(0.99), axis=1).mean().to_numpy()
        offsets = np.nan_to_num(means - columns.centre)
        offsets += _median_errors(rows - offsets, columns, mixing)
    return offsets


def _median_errors(rows: NDArray, columns: Columns, mixing: Mixing) -> NDArray:
    predicted = mixing.variables(mixing.sources(columns.standardise(rows)).astype(float))
    errors = pd.DataFrame(rows - columns.centre - predicted @ columns.gains.T).median().to_numpy()
    noise = np.abs(columns.gains) @ np.median(mixing.noise(predicted.T), axis=1)
    return np.where(np.abs(errors) > noise, errors, 0)
