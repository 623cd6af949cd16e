"""Between a user's table, with its units and its mess, and the standardised columns of a fit."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.preparation.redundancy import SLIGHT, derived_columns
from nlica.preparation.sample import LEAST_ROWS, Sample
from nlica.preparation.units import FARTHEST

LEAST_NOISE = 0.01
# A value is wild if it lies this many spans beyond the span of its column's middle 96%.
WILD_SPANS = 4.0
TRIMMED_SHARE = 0.02
# Training amplifies rounding, so values are snapped to a grid that a change of unit leaves alone.
GRID = 2.0**-12
FEW_VALUES = 12


@dataclass(frozen=True, eq=False)
class Columns:
    """How each variable is standardised, and which are fitted.

    Attributes:
        scale: The standard deviation, which is 0 for a constant.
        tame: The bounds past which a value counts as a gap.
        seen: The least and the greatest value in training.
        fitted: The variables that are neither constant nor derived from others.
        expansion: Each standardised variable in terms of the fitted ones.
    """

    centre: Float[NDArray, " variable"]
    scale: Float[NDArray, " variable"]
    tame: Float[NDArray, "2 variable"]
    seen: Float[NDArray, "2 variable"]
    fitted: Int[NDArray, " fitted"]
    expansion: Float[NDArray, "variable fitted"]

    @classmethod
    def of(cls, table: NDArray, rows: NDArray, names: list[str], least_kept: int) -> "Columns":
        """Learn the ranges from the whole table, and the rest from the chosen `rows` of it."""
        if (is_empty := np.isnan(rows).all(axis=0)).any():
            raise InputError(f"Column {names[is_empty.argmax()]!r} has no values.")
        tame = np.transpose([_tame_bounds(column) for column in rows.T])
        is_tame = (table >= tame[0]) & (table <= tame[1])
        least = table.min(axis=0, where=is_tame, initial=np.inf)
        greatest = table.max(axis=0, where=is_tame, initial=-np.inf)
        size = np.maximum(np.maximum(np.abs(least), np.abs(greatest)), np.finfo(float).tiny)
        rows = np.where((rows >= tame[0]) & (rows <= tame[1]), rows, np.nan) / size
        centre, spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
        varies = np.nanmax(rows, axis=0) - np.nanmin(rows, axis=0) > 4 * np.finfo(float).eps
        if not varies.any():
            raise InputError("Every column is constant.")
        scale, live = np.where(varies, spread * size, 0), np.flatnonzero(varies)
        standardised = (rows - centre)[:, live] / spread[live]
        recipes = derived_columns(standardised, scale[live], least_kept)
        weights = np.zeros((len(names), len(live)))
        weights[live] = [recipes.get(place, own) for place, own in enumerate(np.eye(len(live)))]
        kept = [place for place in range(len(live)) if place not in recipes]
        centre = np.where(varies, centre * size, least)
        for place, own in recipes.items():  # gaps on different rows set their means apart
            parts = np.abs(own) > SLIGHT
            offset = np.nanmean(standardised[:, place] - standardised[:, parts] @ own[parts])
            centre[live[place]] += scale[live[place]] * offset
        return cls(centre, scale, tame, np.array([least, greatest]), live[kept], weights[:, kept])

    def is_wild(self, table: NDArray) -> NDArray:
        return (table < self.tame[0]) | (table > self.tame[1])

    def is_out_of_range(self, table: NDArray) -> NDArray:
        return (table < self.seen[0]) | (table > self.seen[1])

    def standardise(self, table: NDArray) -> Float[NDArray, "row fitted"]:
        """The fitted columns, with a gap for each wild value. A copy fills its original's gaps."""
        table = np.where(self.is_wild(table), np.nan, table)
        values = (table[:, self.fitted] - self.centre[self.fitted]) / self.scale[self.fitted]
        is_part = np.abs(self.expansion) > SLIGHT
        for copy in np.setdiff1d(np.flatnonzero(is_part.sum(axis=1) == 1), self.fitted):
            original = is_part[copy].argmax()
            is_gap = np.isnan(values[:, original])
            gain = self.scale[copy] * self.expansion[copy, original]
            values[is_gap, original] = (table[is_gap, copy] - self.centre[copy]) / gain
        return np.clip(values, -FARTHEST, FARTHEST)

    @property
    def gains(self) -> Float[NDArray, "variable fitted"]:
        """How far each variable moves, in its own unit, with each fitted column."""
        return self.scale[:, None] * self.expansion

    def sample(self, table: NDArray, known: NDArray | None) -> Sample:
        standardised = self.standardise(table)
        standardised = standardised[~np.isnan(standardised).all(axis=1)]  # a logger's outage
        if len(standardised) < LEAST_ROWS:
            raise InputError(
                f"Only {len(standardised)} rows have values: a fit needs {LEAST_ROWS}."
            )
        floors = np.array([_least_noise(column) for column in standardised.T], np.float32)
        snapped = (np.round(standardised / GRID) * GRID).astype(np.float32)
        return Sample(snapped, floors, None if known is None else known[self.fitted])

    def notes(self, table: NDArray, names: list[str]) -> list[str]:
        """What was done about the table's mess, in plain words."""
        notes = []
        for column in np.setdiff1d(np.arange(len(names)), self.fitted):
            parts = [
                repr(names[part]) for part in self.fitted[abs(self.expansion[column]) > SLIGHT]
            ]
            cause = f"follows exactly from {', '.join(parts)}" if parts else "is constant"
            notes.append(f"{names[column]!r} {cause}, so it was not fitted.")
        for name, count in zip(names, self.is_wild(table).sum(axis=0), strict=True):
            if count:
                values = "1 wild value, which was" if count == 1 else f"{count:,} wild values, each"
                notes.append(f"{name!r} has {values} treated as a gap.")
        return notes


def some_rows(table: NDArray, most: int, rng: np.random.Generator) -> NDArray:
    """About so many rows at random, and enough that no column passes for empty or constant."""
    chosen = rng.choice(len(table), min(len(table), most), replace=False)
    rows = table[chosen]
    for column in np.flatnonzero(~(np.fmin.reduce(rows) < np.fmax.reduce(rows))):
        if not np.isnan(values := table[:, column]).all() and len(table) > most:
            chosen = np.r_[chosen, np.nanargmin(values), np.nanargmax(values)]
    return table[np.unique(chosen)]


def _tame_bounds(column: NDArray) -> tuple[float, float]:
    values = np.sort(column[~np.isnan(column)])
    trimmed = int(np.ceil(TRIMMED_SHARE * len(values)))
    middle = values[trimmed : len(values) - trimmed]
    largest = np.finfo(float).max
    if len(middle) < 8 or middle[0] == middle[-1]:  # a rare event is not a wild value
        return -largest, largest
    with np.errstate(over="ignore"):
        reach = WILD_SPANS * (middle[-1] - middle[0])
        return max(middle[0] - reach, -largest), min(middle[-1] + reach, largest)


def _least_noise(column: NDArray) -> float:
    """A rating scale is blurred by its own step; a fit that resolved the steps would chase them."""
    levels = np.unique(column[~np.isnan(column)])
    if not 1 < len(levels) <= min(FEW_VALUES, len(column) // 4):
        return LEAST_NOISE
    return float(np.clip(0.4 * np.median(np.diff(levels)), LEAST_NOISE, 0.5))
