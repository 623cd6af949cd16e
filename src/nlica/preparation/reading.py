"""A table's readings: by the rules of `Cells`, and then corrected for the inputs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.preparation.inputs.learning import Levels, inputs_of
from nlica.preparation.inputs.record import Inputs

NOTICEABLE = 0.01  # of a variable's variance


@dataclass(frozen=True, eq=False)
class Read:
    """A table under the rules that read it.

    Attributes:
        given: The columns that are not to be fitted: the inputs, and what follows from them alone.
    """

    table: NDArray
    cells: Cells
    inputs: Inputs | None
    readings: NDArray
    given: NDArray
    notes: list[str]

    @classmethod
    def of(cls, table: NDArray, levels: Levels, names: list[str]) -> "Read":
        if not levels:
            cells, none = Cells.of(table), np.empty(0, int)
            return cls(table, cells, None, cells.read(table), none, cells.notes(table, names))
        cells = _cells_of(table, levels)
        notes, logged = cells.notes(table, names), cells.read(table)
        inputs = inputs_of(np.where(_is_censored(logged, cells), np.nan, logged), levels, names)
        # A bound would move with the inputs, so there a censored cell becomes a gap.
        is_moved = inputs.explained.sum(axis=1) > NOTICEABLE
        cells = replace(cells, bounds=np.where(is_moved, np.nan, cells.bounds))
        followers = np.flatnonzero(is_moved & ~inputs.factors.loadings[0].any(axis=1))
        notes += [
            f"{names[k]!r} follows from the inputs, so it was not fitted, and is not monitored."
            for k in followers
        ]
        readings = corrected(cells.read(table), cells, inputs)
        notes += _input_notes(inputs, logged != readings, names)
        return cls(table, cells, inputs, readings, np.r_[inputs.columns, followers], notes)

    @property
    def hidden(self) -> NDArray:
        """The readings, with 0 for those that are given."""
        if not len(self.given):
            return self.readings
        is_given = np.isin(np.arange(self.table.shape[1]), self.given)
        is_blank = np.isnan(self.readings[:, ~is_given]).all(axis=1, keepdims=True)
        return np.where(is_given, np.where(is_blank, np.nan, 0), self.readings)

    def with_given(self, columns: Columns) -> Columns:
        """From those of the `hidden` readings."""
        if self.inputs is None:
            return columns
        centre, seen = columns.centre.copy(), columns.seen.copy()
        centre[self.given], seen[:, self.given] = (
            self.inputs.weights[0, self.given],
            np.c_[[-np.inf, np.inf]],
        )
        for x in self.inputs.each:
            centre[x.column], seen[:, x.column] = x.usual, x.guesses()[[0, -1]]
        return replace(columns, centre=centre, seen=seen, given=self.given)


def corrected(readings: NDArray, cells: Cells, inputs: Inputs | None) -> NDArray:
    """As at the average inputs. A censored cell stays at its bound."""
    if inputs is None:
        return readings
    return np.where(_is_censored(readings, cells), readings, inputs.corrected(readings))


def _is_censored(readings: NDArray, cells: Cells) -> NDArray:
    return (readings == cells.bounds[:, None]).any(axis=0)


def _cells_of(table: NDArray, levels: Levels) -> Cells:
    """An input may be held, or stay at an end, for as long as it likes. A word has no rules."""
    columns = np.arange(table.shape[1])
    is_input = np.isin(columns, list(levels))
    cells = Cells.of(np.where(np.isin(columns, list(filter(levels.get, levels))), 0, table))
    marks, bounds = np.where(is_input, np.nan, [cells.marks, cells.bounds])
    return replace(cells, marks=marks, bounds=bounds, patience=cells.patience * ~is_input)


def _input_notes(inputs: Inputs, is_inferred: NDArray, names: list[str]) -> list[str]:
    notes = []
    for x in inputs.each:
        if len(x.guesses()) < 2:
            notes.append(f"Input {names[x.column]!r} is constant, so it explains nothing.")
        if count := is_inferred[:, x.column].sum():
            notes.append(
                f"Input {names[x.column]!r} is missing or wild in {count:,} of the rows, where "
                "it was inferred from the variables."
            )
    if inputs.factors.does_vary:
        notes.append("The inputs also change how strongly the sources act.")
    return notes
