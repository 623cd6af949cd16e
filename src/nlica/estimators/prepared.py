"""The first half of a sparse fit: from a table to the sample that is searched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nlica.errors import InputError
from nlica.estimators.sources import Wanted
from nlica.preparation.cells.record import Cells
from nlica.preparation.clock import gaps_in
from nlica.preparation.columns import Columns
from nlica.preparation.conditions import coded
from nlica.preparation.known import known_of_fitted
from nlica.preparation.rows import Ordered, Rows
from nlica.preparation.sample import Split
from nlica.preparation.sampling import Sampling
from nlica.stats.samples import some_of

BLOCK_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table, ready for the search.

    Attributes:
        table: The whole table.
        readings: The same, as the `cells` read it.
        positions: Those of the sample's rows in it.
        spare: Those of further rows that may be trained on.
        notes: What was done to the table, in plain words.
    """

    variables: list[str]
    cells: Cells
    columns: Columns
    sampling: Sampling
    table: NDArray
    readings: NDArray
    split: Split
    positions: NDArray
    spare: NDArray
    notes: list[str]

    def further_rows(self, most: int, narrowed: Callable[[NDArray], NDArray]) -> NDArray:
        """At most so many of the spare rows, standardised and then `narrowed`."""
        others = some_of(self.spare, most)
        pieces = [narrowed(np.empty((0, len(self.columns.fitted)), np.float32))]
        for block in filter(len, np.array_split(others, 1 + len(others) // BLOCK_ROWS)):
            rows = self.readings[block]
            kept = self.columns.standardise(rows[~self.columns.screen.is_outlying_row(rows)])
            pieces.append(narrowed(self.columns.for_training(kept)))
        return np.vstack(pieces)


def prepare(
    table: NDArray,
    variables: list[str],
    wanted: Wanted,
    *,
    ordered: Ordered,
    clock: pd.Index | None,
    conditions: ArrayLike | None,
    most_rows: int,
) -> Prepared:
    is_auto = isinstance(ordered, str) and ordered == "auto"
    if not (is_auto or isinstance(ordered, bool | np.bool_)):
        raise InputError(f'ordered must be "auto", True or False, not {ordered!r}.')
    cells = Cells.of(table)
    readings = cells.read(table)
    is_gap = None if clock is None else gaps_in(clock)
    labels = None if conditions is None else coded(conditions, len(table))[0]
    chosen = Rows.of(readings, most_rows, ordered, is_gap, labels)
    rows = readings[chosen.positions]
    columns = Columns.of(readings, rows, variables, least_kept=wanted.n_sources or 0)
    notes = columns.notes(readings, variables)
    if wanted.n_sources and wanted.n_sources > len(columns.fitted):
        raise InputError(
            f"There cannot be more sources ({wanted.n_sources}) than variables that vary on their "
            f"own ({len(columns.fitted)}): {notes[0]}"
        )
    notes += cells.notes(table, variables) + chosen.notes
    known = None if wanted.known is None else known_of_fitted(wanted.known, columns, variables)
    return prepare_under(table, readings, variables, cells, columns, chosen, clock, known, notes)


def prepare_under(
    table: NDArray,
    readings: NDArray,
    variables: list[str],
    cells: Cells,
    columns: Columns,
    chosen: Rows,
    clock: pd.Index | None,
    known: NDArray | None = None,
    notes: Sequence[str] = (),
) -> Prepared:
    """The chosen rows, under rules that are already learned."""
    rows = readings[chosen.positions]
    split = Split.of(columns.sample(rows, known, chosen.context, cells.bounds))
    positions = chosen.positions[np.isin(chosen.context.ticks, split.sample.context.ticks)]
    spare = _spare_rows(chosen, positions, split.is_held_out)
    sampling = Sampling.of(clock, chosen.stride)
    return Prepared(
        variables, cells, columns, sampling, table, readings, split, positions, spare, list(notes)
    )


def _spare_rows(rows: Rows, positions: NDArray, is_held_out: NDArray) -> NDArray:
    """Those that the sample left out, if they are as many again, but none beside a held-out row."""
    if len(rows.others) <= len(rows.positions):
        return rows.others[:0]
    order = np.argsort(positions)
    after = np.searchsorted(positions[order], rows.others)
    is_beside = np.r_[False, is_held_out[order], False]
    return rows.others[~(is_beside[after] | is_beside[after + 1])]
