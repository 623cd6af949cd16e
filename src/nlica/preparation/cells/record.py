"""The rules that read a table's cells. They are learned once, and then serve for new rows too."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.preparation.cells.angles import circles_of, opened, wrapped
from nlica.preparation.cells.atoms import Atoms
from nlica.preparation.cells.holds import ages_of, new_rows, patience_of
from nlica.stats.samples import some_of

MOST_NOTED = 12
SAMPLED_CELLS, LEAST_SAMPLED_ROWS = 1_000_000, 2000


@dataclass(frozen=True, eq=False)
class Cells:
    """A rule of each kind for each variable.

    Attributes:
        codes: The values that stand for a gap, padded with NaN.
        marks: What is written for a value below the lower bound, and above the upper; or NaN.
        bounds: Those bounds. A reading at one says only that the true value is at or past it.
        patience: The rows after which a held value is stale, and so a gap; 0 for never. It is
            negative if they count upwards through the table.
        circles: A bearing's start, period and cut; NaN for any other variable.
    """

    codes: Float[NDArray, "code variable"]
    marks: Float[NDArray, "2 variable"]
    bounds: Float[NDArray, "2 variable"]
    patience: Int[NDArray, " variable"]
    circles: Float[NDArray, "3 variable"]

    @classmethod
    def of(cls, table: NDArray) -> "Cells":
        most = max(SAMPLED_CELLS // table.shape[1], LEAST_SAMPLED_ROWS)
        sampled = some_of(np.flatnonzero(new_rows(table)), most)
        codes, marks, bounds = Atoms.of(table[sampled])
        codes = codes[~np.isnan(codes).all(axis=1)]
        circles = circles_of(np.where(_is_among(table[sampled], codes), np.nan, table[sampled]))
        # A bearing that gathers at north is not cut off there.
        marks, bounds = np.where(np.isnan(circles[0]), [marks, bounds], np.nan)
        cells = cls(codes, marks, bounds, np.zeros(table.shape[1], int), circles)
        return replace(cells, patience=patience_of(cells.read(table), sampled))

    def read(self, table: NDArray) -> NDArray:
        """The readings: a gap as NaN, a mark as its bound, and a bearing with no jump in it."""
        if not self._has_rules.any():
            return table
        readings = np.where(_is_among(table, self.codes) | self._is_stale(table), np.nan, table)
        for marks, bounds in zip(self.marks, self.bounds, strict=True):
            np.copyto(readings, bounds, where=table == marks)
        return opened(readings, *self.circles)

    @property
    def is_cut_to_gaps(self) -> NDArray:
        """The variables whose marks have no bound, since that would move with the inputs."""
        return (np.isnan(self.bounds) & ~np.isnan(self.marks)).any(axis=0)

    def written(self, values: NDArray) -> NDArray:
        """Results in the table's own terms, with each bearing back on its scale."""
        return wrapped(values, *self.circles[:2])

    def notes(self, table: NDArray, names: list[str]) -> list[str]:
        """What was done to each column, in plain words."""
        notes: list[str] = []
        if not self._has_rules.any():
            return notes
        n_stale = (self._is_stale(table) & ~_is_among(table, self.codes)).sum(axis=0)
        columns = np.flatnonzero(self._has_rules)
        for column in columns[:MOST_NOTED]:
            name, values = repr(names[column]), table[:, column]
            notes += [
                f"{name} holds {code:.10g} in {(values == code).sum():,} rows, which the other "
                "variables do not bear out, so it was taken as a code for a gap."
                for code in self.codes[:, column]
                if not np.isnan(code)
            ]
            if n_stale[column]:
                notes.append(
                    f"{name} only repeats its last reading, as a slow or frozen tag does, in "
                    f"{n_stale[column]:,} of the rows, which were taken as gaps."
                )
            notes += [
                f"{name} is cut off in {(values == self.marks[end, column]).sum():,} rows, which "
                f"say only that it is at {side} {self.bounds[end, column]:.4g}."
                for end, side in enumerate(("most", "least"))
                if not np.isnan(self.marks[end, column])
            ]
            if not np.isnan(period := self.circles[1, column]):
                turn = "360°" if period == 360 else "2π"
                notes.append(f"{name} wraps around after {turn}, so it was taken as an angle.")
        if len(columns) > MOST_NOTED:
            notes.append(
                f"{len(columns) - MOST_NOTED:,} more variables have codes, stale readings, bounds "
                "or angles, and were treated likewise."
            )
        return notes

    def _is_stale(self, table: NDArray) -> NDArray:
        """A sensor that stays at a bound is not stale: the value is still past it."""
        is_stale = np.zeros(table.shape, bool)
        for way in set(np.sign(self.patience)) - {0}:
            is_new_row = new_rows(table[::way])
            for column in np.flatnonzero(np.sign(self.patience) == way):
                ages = ages_of(table[::way, column], is_new_row)[::way]
                is_stale[:, column] = ages >= abs(self.patience[column])
        return is_stale & ~_is_among(table, self.marks)

    @property
    def _has_rules(self) -> NDArray:
        numbers = np.vstack([self.codes, self.marks, self.circles])
        return np.isfinite(numbers).any(axis=0) | (self.patience != 0)


def _is_among(table: NDArray, values: Float[NDArray, "value variable"]) -> NDArray:
    is_among = np.zeros(table.shape, bool)
    for row in values:
        is_among |= table == row
    return is_among
