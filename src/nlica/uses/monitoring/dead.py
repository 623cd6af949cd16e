"""Sensors that have gone missing or stuck, followed from one block of a log to the next."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells
from nlica.uses.monitoring.charts import SPAN, moving_averages
from nlica.uses.monitoring.runs import Runs, as_logged, run_lengths

LASTING = 3  # of the last `SPAN` rows, past which a dead sensor is no chance


class Deaths(NamedTuple):
    """In each row.

    Attributes:
        cells: Whether each variable is dead.
        variable: The one that died last, or −1 if all are dead.
        is_news: Whether it has only just died, or the row says nothing else.
    """

    is_dead: Bool[NDArray, " row"]
    cells: Bool[NDArray, "row variable"]
    variable: Int[NDArray, " row"]
    is_missing: Bool[NDArray, " row"]
    is_sure: Bool[NDArray, " row"]
    is_news: Bool[NDArray, " row"]


class DeadSensors:
    def __init__(self, cells: Cells, runs: Runs) -> None:
        self._cells, self._runs = cells, runs
        self._row = np.full(len(cells.patience), np.nan)
        self._missing, self._repeats = np.zeros((2, len(cells.patience)), int)
        self._share = np.zeros(1)

    def read(
        self, table: NDArray, is_break: NDArray
    ) -> tuple[Float[NDArray, "row variable"], Deaths]:
        """The next rows' readings, without those that are stuck or stale."""
        cells, runs, readings = self._cells, self._runs, as_logged(table, self._cells)
        is_repeat = (readings == np.vstack([self._row, readings[:-1]])) & ~is_break[:, None]
        missing = run_lengths(np.isnan(readings), self._missing, is_break[:, None])
        repeats = run_lengths(is_repeat, self._repeats)
        self._row, self._missing, self._repeats = readings[-1], missing[-1], repeats[-1]

        overdue = np.maximum(missing - runs.most_missing, repeats - runs.most_repeats)
        rows_dead = np.where(overdue > 0, overdue, np.inf)
        is_blank, n_dead = (missing > 0).all(axis=1), (overdue > 0).sum(axis=1)
        is_frozen = (missing + repeats > 0).all(axis=1) & (n_dead > 1)
        shares = moving_averages(1.0 * (n_dead > 0)[:, None], self._share, is_break)[:, 0]
        self._share, newest = shares[-1:], rows_dead.argmin(axis=1)
        deaths = Deaths(
            is_dead=is_blank | (n_dead > 0),
            cells=overdue > 0,
            variable=np.where(is_blank | is_frozen, -1, newest),
            is_missing=is_blank | ~is_frozen & (missing[np.arange(len(table)), newest] > 0),
            is_sure=(n_dead > 0) & (shares > LASTING / SPAN),
            is_news=is_blank | is_frozen | (rows_dead.min(axis=1) <= SPAN),
        )
        is_stale = (cells.patience != 0) & (repeats >= abs(cells.patience))
        is_stale &= (readings != cells.bounds[0]) & (readings != cells.bounds[1])
        return np.where(is_stale | (overdue > 0), np.nan, readings), deaths
