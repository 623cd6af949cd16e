"""A table with its gaps filled, from the other variables and from the rows around."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.preparation.redundancy import SLIGHT
from nlica.preparation.sampling import oldest_first, readings_of
from nlica.uses.smoothing import elapsed_steps
from nlica.uses.table_model import BLOCK_ROWS, TableModel


def imputed(
    model: TableModel, table: NDArray, times: NDArray | None
) -> Float[NDArray, "row variable"]:
    """A gap is NaN or a code for one. Every other cell stays, even if it is stale or outlying."""
    is_gap = np.isnan(table)
    for codes in model.cells.codes:
        is_gap |= table == codes
    if not is_gap.any():
        return np.array(table, float)
    readings, columns = model.corrected(readings_of(table, model.cells, times)), model.columns
    standardised = columns.standardise(readings)
    is_unknown = np.isnan(standardised)
    filled = np.where(is_unknown, _expected(model, standardised, times), standardised)
    _meet_totals(model, filled, is_unknown, readings)
    values, (low, high) = columns.centre + filled @ columns.gains.T, model.cells.bounds
    if model.inputs:
        values[:, model.inputs.columns] = readings[:, model.inputs.columns]
        values = model.restored(values)
    return np.where(is_gap, model.cells.written(np.fmin(np.fmax(values, low), high)), table)


def _expected(model: TableModel, standardised: NDArray, times: NDArray | None) -> NDArray:
    """The fitted columns, as the model has them wherever they are unknown."""
    if space := model.state_space:
        order = oldest_first(times)
        elapsed = elapsed_steps(model.sampling, times, len(standardised))
        return space.fill(standardised[order], elapsed)[order]
    expected, gappy = standardised.copy(), np.flatnonzero(np.isnan(standardised).any(axis=1))
    for start in range(0, len(gappy), BLOCK_ROWS):
        rows = gappy[start : start + BLOCK_ROWS]
        latents = map_estimate(model.latent_model, standardised[rows])
        expected[rows] = model.latent_model.predict(latents.astype(float))
    return expected


def _meet_totals(
    model: TableModel, filled: NDArray, is_unknown: NDArray, readings: NDArray
) -> None:
    """Move the unknown parts of each measured total until they add up: the noisiest, the most."""
    columns, levels = model.columns, np.exp(model.latent_model.noise.log_level)
    is_part = abs(columns.expansion) > SLIGHT
    totals = np.flatnonzero(is_part.sum(axis=1) > 1)
    measured = (readings[:, totals] - columns.centre[totals]) / columns.scale[totals]
    is_measured = ~(np.isnan(measured) | columns.is_outlying_cell(readings)[:, totals])
    gappy = np.flatnonzero((is_measured & (is_unknown @ is_part[totals].T)).any(axis=1))
    for row in gappy:
        usable = totals[is_measured[row]]
        shortfalls = measured[row, is_measured[row]] - columns.expansion[usable] @ filled[row]
        freedom = levels * is_unknown[row]
        slopes = columns.expansion[usable] * is_part[usable] * freedom
        filled[row] += freedom * np.linalg.lstsq(slopes, shortfalls, rcond=SLIGHT**2)[0]
