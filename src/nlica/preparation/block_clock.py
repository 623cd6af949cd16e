"""The clock of a table that is too long to hold, just as `clock_of` would find it in the whole.

One block cannot say which identifier is the clock, or whether 02/03 is in March. But the choice
rests on sums over the rows, so each block can add to them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.preparation.clock import ONE_WAY, as_clocks, joined_counts, times_on


@dataclass(frozen=True, eq=False)
class BlockClock:
    """Reads the time of any of the table's rows from their identifiers, which are text.

    Attributes:
        examples: The few rows that settle which ways there are to read the identifiers.
        choice: The place of the best among those ways.
        order: That of the rows in time, as from `oldest_first`.
        is_in_seconds: Whether it holds dates or times of day, and not bare numbers.
    """

    examples: pd.Index
    choice: int
    order: slice
    is_in_seconds: bool

    @classmethod
    def of(cls, indexes: Callable[[], Iterable[pd.Index]]) -> "BlockClock | None":
        """From a function that gives each block's index, in the table's order, at every call."""
        examples = next(iter(indexes()))[:0]
        if isinstance(examples, pd.RangeIndex):
            return None
        for index in indexes():
            examples = _examples(examples.append(index))
        tallies = [_Steps(clock.dtype.kind) for clock in _candidates(examples, examples)]
        for index in indexes():
            for tally, clock in zip(tallies, _candidates(examples, index), strict=True):
                tally.add(clock)
        if not (steady := [k for k, tally in enumerate(tallies) if tally.runs_one_way]):
            return None
        best = tallies[choice := max(steady, key=lambda k: tallies[k].merit)]
        order = slice(None, None, -1 if best.back > best.forth else 1)
        return cls(examples, choice, order, best.kind in "Mm")

    def read(self, index: pd.Index) -> pd.Index:
        return _candidates(self.examples, index)[self.choice]

    def times(self, index: pd.Index, last: float) -> NDArray:
        """A block's share of `times_of` the whole table, given the last time before it."""
        return _times_after(last, self.read(index))


@dataclass
class _Steps:
    """How one reading of the identifiers has moved so far."""

    kind: str
    rows: int = 0
    known: int = 0
    forth: int = 0
    back: int = 0
    distance: float = 0
    last: float = np.nan

    def add(self, clock: pd.Index) -> None:
        times = _times_after(self.last, clock)
        steps, self.last = np.diff(times, prepend=self.last), times[-1]
        self.rows += len(clock)
        self.known += int(clock.notna().sum())
        self.forth += int((steps > 0).sum())
        self.back += int((steps < 0).sum())
        self.distance += np.nansum(np.abs(steps))

    @property
    def runs_one_way(self) -> bool:
        is_steady = max(self.forth, self.back) > ONE_WAY * (self.forth + self.back)
        return is_steady and self.known / self.rows > ONE_WAY

    @property
    def merit(self) -> tuple[int, bool, float]:
        return abs(self.forth - self.back), self.kind == "M", -self.distance


def _times_after(last: float, clock: pd.Index) -> NDArray:
    times = times_on(clock)
    return np.where(np.isnan(times), last, times)


def _examples(index: pd.Index) -> pd.Index:
    """Each level's first text gives its format, and its extremes the length of a sub-count."""
    places = {0}
    for level in map(index.get_level_values, range(index.nlevels)):
        places.add(int(np.argmax(level != "")))
        if index.nlevels > 1 and (numbers := pd.to_numeric(level, errors="coerce")).notna().any():
            places |= {int(numbers.argmin()), int(numbers.argmax())}
    return index[sorted(places)]


def _candidates(examples: pd.Index, index: pd.Index) -> list[pd.Index]:
    joined = examples.append(index)
    levels = [joined.get_level_values(k) for k in range(joined.nlevels)]
    if len(levels) > 1:  # a date and a time of day
        levels.append((levels[0] + " " + levels[1]).rename(f"{levels[0].name} {levels[1].name}"))
    levels += joined_counts(levels)
    return [clock[len(examples) :] for level in levels for clock in as_clocks(level)]
