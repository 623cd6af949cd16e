"""The stretches of a log whose alarms are no chance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.uses.monitoring.charts import SPAN
from nlica.uses.monitoring.runs import run_lengths


@dataclass
class Episodes:
    """An episode opens at a sure alarm, and lasts until a break or `SPAN` rows without any."""

    count: int = 0
    quiet_rows: int = SPAN + 1
    is_open: bool = False

    def numbers(self, is_alarm: NDArray, is_sure: NDArray, is_break: NDArray) -> NDArray:
        """Those of the next rows, and 0 outside any."""
        quiet = run_lengths(~is_alarm, self.quiet_rows)
        rows, ends = np.arange(1, len(quiet) + 1), (quiet > SPAN) | is_break
        last_sure, last_end = (np.maximum.accumulate(rows * x) for x in (is_sure, ends))
        is_open = np.where(last_sure + last_end, last_sure >= last_end, self.is_open)
        numbers = self.count + np.cumsum(is_open & (is_break | ~np.r_[self.is_open, is_open[:-1]]))
        self.count, self.quiet_rows, self.is_open = numbers[-1], quiet[-1], is_open[-1]
        return numbers * is_open
