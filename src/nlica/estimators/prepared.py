"""The first half of a sparse fit: from a table to the sample that is searched."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nlica.errors import InputError
from nlica.estimators.sources import Wanted
from nlica.preparation.clock import gaps_in
from nlica.preparation.columns import Columns
from nlica.preparation.conditions import coded
from nlica.preparation.inputs.learning import Levels
from nlica.preparation.known import known_of_fitted
from nlica.preparation.reading import Read
from nlica.preparation.rows import Ordered, Rows
from nlica.preparation.sample import Split
from nlica.preparation.sampling import Sampling
from nlica.stats.samples import some_of

BLOCK_ROWS = 16_384
PARTS_STAND_ALONE = "Parts are resolved by their zeros alone: no order or condition was used."


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table, ready for the search.

    Attributes:
        read: The whole table, its readings, and what was done to it in plain words.
        positions: Those of the sample's rows in it.
        spare: Those of further rows that may be trained on.
    """

    variables: list[str]
    read: Read
    columns: Columns
    sampling: Sampling
    split: Split
    positions: NDArray
    spare: NDArray

    def further_rows(self, most: int, narrowed: Callable[[NDArray], NDArray]) -> NDArray:
        """At most so many of the spare rows, standardised and then `narrowed`."""
        others = some_of(self.spare, most)
        pieces = [narrowed(np.empty((0, len(self.columns.fitted)), np.float32))]
        for block in filter(len, np.array_split(others, 1 + len(others) // BLOCK_ROWS)):
            rows = self.read.readings[block]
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
    levels: Levels | None = None,
    nonnegative: bool = False,
) -> Prepared:
    """If `nonnegative`, each row stands alone, and a column that is a sum of others is fitted.

    Every column must then stay non-negative, and with little noise most follow from a few.
    """
    is_auto = isinstance(ordered, str) and ordered == "auto"
    if not (is_auto or isinstance(ordered, bool | np.bool_)):
        raise InputError(f'ordered must be "auto", True or False, not {ordered!r}.')
    if nonnegative and levels:
        raise InputError(
            "Parts that add up have a true zero, which a correction for inputs would move: fit "
            "with nonnegative or with inputs, but not both."
        )
    read = Read.of(table, levels or {}, variables)
    hidden, least_kept, unused = read.hidden, wanted.n_sources or 0, []
    if nonnegative:
        unused = [PARTS_STAND_ALONE] * (conditions is not None or (bool(ordered) and not is_auto))
        ordered, conditions, least_kept = False, None, len(variables)
    is_gap = None if clock is None or nonnegative else gaps_in(clock)
    labels = None if conditions is None else coded(conditions, len(table))[0]
    chosen = Rows.of(hidden, most_rows, ordered, is_gap, labels)
    rows = hidden[chosen.positions]
    columns = Columns.of(hidden, rows, variables, least_kept, nonnegative=nonnegative)
    columns = read.with_given(columns)
    notes = columns.notes(read.readings, variables) + read.notes + chosen.notes + unused
    if wanted.n_sources and wanted.n_sources > len(columns.fitted):
        raise InputError(
            f"There cannot be more sources ({wanted.n_sources}) than variables that vary on their "
            f"own ({len(columns.fitted)}): {notes[0] if notes else 'an input does not count.'}"
        )
    known = None if wanted.known is None else known_of_fitted(wanted.known, columns, variables)
    return prepare_under(replace(read, notes=notes), variables, columns, chosen, clock, known)


def prepare_under(
    read: Read,
    variables: list[str],
    columns: Columns,
    chosen: Rows,
    clock: pd.Index | None,
    known: NDArray | None = None,
) -> Prepared:
    """The chosen rows, under rules that are already learned."""
    rows = read.readings[chosen.positions]
    logged = None if read.inputs is None else read.table[chosen.positions] + 0 * rows
    split = Split.of(columns.sample(rows, known, chosen.context, read.cells.bounds, logged))
    positions = chosen.positions[np.isin(chosen.context.ticks, split.sample.context.ticks)]
    spare = _spare_rows(chosen, positions, split.is_held_out)
    sampling = Sampling.of(clock, chosen.stride)
    return Prepared(variables, read, columns, sampling, split, positions, spare)


def _spare_rows(rows: Rows, positions: NDArray, is_held_out: NDArray) -> NDArray:
    """Those that the sample left out, if they are as many again, but none beside a held-out row."""
    if len(rows.others) <= len(rows.positions):
        return rows.others[:0]
    order = np.argsort(positions)
    after = np.searchsorted(positions[order], rows.others)
    is_beside = np.r_[False, is_held_out[order], False]
    return rows.others[~(is_beside[after] | is_beside[after + 1])]
