"""When a table's rows were logged, as numbers: seconds for dates, and otherwise the clock's own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells
from nlica.preparation.clock import clock_of, times_on

FARTHEST_STEPS = 1e7


@dataclass(frozen=True)
class Sampling:
    """That of the fitted rows. Without a clock, the times are NaN.

    Attributes:
        stride: The rows that make one step of the model's dynamics.
        step: The usual time from a row to the next.
        end: The time of the newest row.
    """

    stride: int = 1
    step: float = np.nan
    end: float = np.nan

    @classmethod
    def of(cls, clock: pd.Index | None, stride: int) -> "Sampling":
        if clock is None:
            return cls(stride)
        steps = abs(paces(times := times_on(clock)))
        return cls(stride, float(np.median(steps[steps > 0])), float(np.nanmax(times)))

    def is_foreign(self, times: NDArray) -> NDArray:
        """Whether each is so late that its clock has another unit or origin than the fitted one."""
        return times > 2 * abs(self.end) + FARTHEST_STEPS * self.step


def paces(times: NDArray, n_before: int = 0) -> NDArray:
    """Each step, shared among the rows that took it: a coarse clock stands still for several.

    `n_before` rows that came before these had the first one's time too.
    """
    steps = np.diff(times)
    moves = np.flatnonzero(steps)
    steps[moves] /= np.diff(moves, prepend=-1 - n_before)
    return steps


def times_of(table: object) -> NDArray | None:
    """The time of each row, if a data frame's index holds a clock. One date is a clock too."""
    clock = clock_of(table)
    if clock is None and isinstance(table, pd.DataFrame) and len(table) == 1:
        clock = table.index if isinstance(table.index, pd.DatetimeIndex) else None
    return None if clock is None else times_on(clock)


def oldest_first(times: NDArray | None) -> slice:
    """The order of a log's rows in time. Applied again, it gives back the table's order."""
    is_reversed = times is not None and np.nansum(np.sign(np.diff(times))) < 0
    return slice(None, None, -1 if is_reversed else 1)


def readings_of(table: NDArray, cells: Cells, times: NDArray | None) -> NDArray:
    """Where the newest row is first, a held value is fresh in its last row."""
    if oldest_first(times).step < 0:
        cells = replace(cells, patience=-abs(cells.patience))
    return cells.read(np.asarray(table, float))
