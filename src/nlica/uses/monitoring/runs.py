"""Sensors that go missing or stick: runs of gaps or of one value, longer than healthy ones."""

from dataclasses import astuple, dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells

LEAST_CHANGES = 20  # with fewer, a column is a setting, which may stay for any time
CHANCE_REPEATS = 2


@dataclass(frozen=True, eq=False)
class Runs:
    """The rows for which each variable may be missing, and for which it may repeat its value.

    Each is twice the longest healthy run. Where runs end by chance, a log must be as long as the
    square of the healthy one's length to pass that. One that was never read may stay missing.
    """

    most_missing: Float[NDArray, " variable"]
    most_repeats: Float[NDArray, " variable"]

    @classmethod
    def of(cls, table: NDArray, cells: Cells, earlier: "Runs | None" = None) -> "Runs":
        """Runs that `earlier` healthy rows showed stay healthy: one shift's rows may have none."""
        readings = as_logged(table, cells)
        seen = np.zeros((2, table.shape[1])) if earlier is None else np.array(astuple(earlier))
        limits = []
        for column, (missing, repeats) in zip(
            readings.T, np.nan_to_num(seen.T, posinf=0), strict=True
        ):
            is_missing, is_repeat = np.isnan(column), np.r_[False, column[1:] == column[:-1]]
            most_missing = np.inf if is_missing.all() else 2.0 * run_lengths(is_missing).max()
            most_repeats = 2.0 * (run_lengths(is_repeat).max() + CHANCE_REPEATS)
            if (~is_missing & ~is_repeat).sum() < LEAST_CHANGES and most_repeats > repeats:
                most_repeats = np.inf
            limits.append((max(most_missing, missing), max(most_repeats, repeats)))
        gaps, holds = np.transpose(limits)
        # An input may hold a sensor past its bound, where its readings are gaps.
        return cls(np.where(cells.is_cut_to_gaps, np.inf, gaps), holds)

    def sparing(self, settings: NDArray) -> "Runs":
        """The variables at these positions may keep one value for any time."""
        is_setting = np.isin(np.arange(len(self.most_repeats)), settings)
        return replace(self, most_repeats=np.where(is_setting, np.inf, self.most_repeats))


def as_logged(table: NDArray, cells: Cells) -> NDArray:
    """The readings, with their stale values still in."""
    return replace(cells, patience=0 * cells.patience).read(table)


def run_lengths(
    goes_on: Bool[NDArray, "row *column"],
    before: NDArray | int = 0,
    is_break: NDArray | bool = False,
) -> NDArray:
    """For how many rows each run has gone on, from its length `before`. A break ends it."""
    rows = np.arange(len(goes_on)).reshape(-1, *[1] * (goes_on.ndim - 1))
    ends = np.where(goes_on, np.where(is_break, rows - 1, -1 - before), rows)
    return rows - np.maximum.accumulate(ends)
