"""Which cells of the new rows are evidence of how the sensors now read."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import LEAST_NOISE, Columns
from nlica.preparation.outliers import inlier_bounds, is_suspect
from nlica.uses.table_model import TableModel

LEAST_VALUES = 30


def with_new_codes(cells: Cells, table: NDArray) -> Cells:
    """The fit's rules, and any code for a gap that only the new rows have."""
    codes = Cells.of(table).codes
    is_known = (codes[:, None] == np.vstack([cells.codes, cells.marks])).any(axis=1)
    codes = np.sort(np.vstack([cells.codes, np.where(is_known, np.nan, codes)]), axis=0)
    return replace(cells, codes=codes[~np.isnan(codes).all(axis=1)])


def without_stuck_sensors(readings: NDArray, model: TableModel) -> NDArray:
    """One value in all rows is a fault, unless it is a bound or that of a flag or a setting."""
    fitted, is_stuck = model.columns.fitted, np.zeros(readings.shape[1], bool)
    is_fine = model.latent_model.noise.floor < 2 * LEAST_NOISE * np.sqrt(len(fitted))
    is_stuck[fitted] = _is_constant(readings)[fitted] & is_fine
    is_stuck &= (np.fmax.reduce(readings) != model.cells.bounds).all(axis=0)
    return np.where(is_stuck, np.nan, readings) if is_stuck.any() else readings


def live_cells(rows: NDArray, columns: Columns) -> NDArray:
    """The rows, with gaps for wild cells, and for each sensor that says too little of itself.

    The fit's own bounds would take every cell of a sensor that has moved far for a wild one.
    """
    rows = np.where(is_suspect(rows, inlier_bounds(rows)), np.nan, rows)
    is_mute = _is_constant(rows)
    is_mute[columns.set_aside] = False
    return np.where(is_mute | ((~np.isnan(rows)).sum(axis=0) < LEAST_VALUES), np.nan, rows)


def _is_constant(rows: NDArray) -> NDArray:
    return ~(np.fmax.reduce(rows) > np.fmin.reduce(rows))
