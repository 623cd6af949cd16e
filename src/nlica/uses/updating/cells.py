"""Which cells of the new rows are evidence of how the sensors now read."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.preparation.outliers import inlier_bounds, is_suspect

LEAST_VALUES = 30
AT_END = 0.1  # standard deviations


def with_new_codes(cells: Cells, table: NDArray, given: NDArray) -> Cells:
    """The fit's rules, and any code for a gap that only the new rows have, but for an input."""
    codes = Cells.of(table).codes
    codes[:, given] = np.nan
    is_known = (codes[:, None] == np.vstack([cells.codes, cells.marks])).any(axis=1)
    codes = np.sort(np.vstack([cells.codes, np.where(is_known, np.nan, codes)]), axis=0)
    return replace(cells, codes=codes[~np.isnan(codes).all(axis=1)])


def without_stuck_sensors(readings: NDArray, columns: Columns) -> NDArray:
    """One value in all rows is a fault, but for a flag's or a bound's, at an end of the range."""
    is_at_end = abs(np.fmax.reduce(readings) - columns.seen) < AT_END * columns.scale
    is_stuck = _is_constant(readings) & ~is_at_end.any(axis=0) & (columns.scale > 0)
    return np.where(is_stuck, np.nan, readings) if is_stuck.any() else readings


def live_cells(rows: NDArray, columns: Columns) -> NDArray:
    """The rows, with gaps for wild cells, and for each sensor that says too little of itself.

    The fit's own bounds would take every cell of a sensor that has moved far for a wild one.
    """
    rows = np.where(is_suspect(rows, inlier_bounds(rows)), np.nan, rows)
    is_mute = _is_constant(rows)
    is_mute[np.r_[columns.set_aside, columns.given]] = False
    return np.where(is_mute | ((~np.isnan(rows)).sum(axis=0) < LEAST_VALUES), np.nan, rows)


def _is_constant(rows: NDArray) -> NDArray:
    return ~(np.fmax.reduce(rows) > np.fmin.reduce(rows))
