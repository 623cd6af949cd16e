"""Between a user's table, with its units and its mess, and the standardised columns of a fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.preparation.censoring import drawn_past_bounds
from nlica.preparation.outliers import TRIMMED_SHARE, Screen, inlier_bounds, is_suspect
from nlica.preparation.redundancy import SLIGHT, derived_columns, lost_noise
from nlica.preparation.sample import LEAST_ROWS, Sample
from nlica.preparation.sparse_matrix import SparseMatrix
from nlica.preparation.units import FARTHEST
from nlica.stats.context import Context

# Times the root of the number of columns. With less, a posterior is beyond single precision.
LEAST_NOISE = 0.0015
# Training amplifies rounding, so values are snapped to a grid that a change of unit leaves alone.
GRID = 2.0**-12
FEW_VALUES = 12


@dataclass(frozen=True, eq=False)
class Columns:
    """How each variable is standardised, and which are fitted.

    Attributes:
        scale: The standard deviation, which is 0 for a constant.
        screen: Which cells are outlying, and count as gaps.
        seen: The least and the greatest value in training.
        fitted: The variables that are neither constant nor derived from others.
        expansion: Each standardised variable in terms of the fitted ones, as a `SparseMatrix`.
        given: The inputs, and what follows from them alone. They have no scale and no relation.
    """

    centre: Float[NDArray, " variable"]
    scale: Float[NDArray, " variable"]
    screen: Screen
    seen: Float[NDArray, "2 variable"]
    fitted: Int[NDArray, " fitted"]
    expansion: Float[Any, "variable fitted"]
    given: Int[NDArray, " given"] = field(default_factory=lambda: np.empty(0, int))

    def __post_init__(self) -> None:
        if isinstance(self.expansion, np.ndarray):
            object.__setattr__(self, "expansion", SparseMatrix.of(self.expansion))

    @classmethod
    def of(
        cls,
        table: NDArray,
        rows: NDArray,
        names: list[str],
        least_kept: int,
        *,
        nonnegative: bool = False,
    ) -> "Columns":
        """Learn the ranges from the whole table, and the rest from the chosen `rows` of it.

        If `nonnegative`, a column is derived only if it adds up others, with no constant term.
        """
        if (is_empty := np.isnan(rows).all(axis=0)).any():
            raise InputError(f"Column {names[is_empty.argmax()]!r} has no values.")
        bounds = inlier_bounds(rows)
        # A copy repeats its original's outlying cells, so it must be known before they can be.
        inliers = np.where(is_suspect(rows, bounds), np.nan, rows)
        centre, scale, fitted, expansion = _relations(inliers, least_kept, nonnegative)
        screen = Screen.of(rows, bounds, fitted, expansion)
        kept = np.where(screen.is_outlying_cell(rows), np.nan, rows)[~screen.is_outlying_row(rows)]
        if is_suspect(kept, bounds).any():
            centre, scale, fitted, expansion = _relations(kept, least_kept, nonnegative)
        is_seen = ~(screen.is_outlying_cell(table) | np.isnan(table))
        least = table.min(axis=0, where=is_seen, initial=np.inf)
        greatest = table.max(axis=0, where=is_seen, initial=-np.inf)
        return cls(centre, scale, screen, np.array([least, greatest]), fitted, expansion)

    def is_outlying_cell(self, table: NDArray) -> NDArray:
        return self.screen.is_outlying_cell(table)

    def is_out_of_range(self, table: NDArray) -> NDArray:
        return (table < self.seen[0]) | (table > self.seen[1])

    def standardise(self, table: NDArray) -> Float[NDArray, "row fitted"]:
        """The fitted columns, with gaps for outlying cells. A copy fills its original's gaps."""
        table = np.where(self.is_outlying_cell(table), np.nan, table)
        values = (table[:, self.fitted] - self.centre[self.fitted]) / self.scale[self.fitted]
        for copy, original in self.copies.items():
            is_gap = np.isnan(values[:, original])
            gain = self.scale[copy] * self.expansion[copy][original]
            values[is_gap, original] = (table[is_gap, copy] - self.centre[copy]) / gain
        return np.clip(values, -FARTHEST, FARTHEST)

    @cached_property
    def set_aside(self) -> NDArray:
        return np.setdiff1d(np.arange(len(self.scale)), np.r_[self.fitted, self.given])

    @cached_property
    def copies(self) -> dict[int, int]:
        """For each variable that copies a fitted column, that column's place among the fitted."""
        copies = np.setdiff1d(np.flatnonzero(self.expansion.count_above(SLIGHT) == 1), self.fitted)
        return {int(copy): int(abs(self.expansion[copy]).argmax()) for copy in copies}

    @cached_property
    def gains(self) -> Float[Any, "variable fitted"]:
        """How far each variable moves, in its own unit, with each fitted column."""
        return self.expansion.with_rows_scaled(self.scale)

    def sample(
        self,
        table: NDArray,
        known: NDArray | None,
        context: Context,
        bounds: NDArray,
        logged: NDArray | None = None,
    ) -> Sample:
        """The rows to fit. `known` is of the fitted columns, and `bounds` are those of `Cells`.

        If they were corrected for inputs, only the rows as `logged` show a scale's steps.
        """
        standardised = self.standardise(table)
        is_outage = np.isnan(standardised).all(axis=1)
        standardised = standardised[is_kept := ~(is_outage | self.screen.is_outlying_row(table))]
        if len(standardised) < LEAST_ROWS:
            raise InputError(
                f"Only {len(standardised)} rows have values: a fit needs {LEAST_ROWS}."
            )
        stepped = (
            standardised if logged is None else (logged[:, self.fitted] / self.scale[self.fitted])
        )
        steps = [_blur(column) for column in stepped.T]
        floors = np.maximum(steps, LEAST_NOISE * np.sqrt(len(steps)), dtype=np.float32)
        sample = Sample(
            self.for_training(standardised),
            floors,
            known,
            context[is_kept],
            scales=self.scale[self.fitted],
        )
        below, above = table[is_kept][:, self.fitted] == bounds[:, None, self.fitted]
        if not (below | above).any():
            return sample
        drawn = drawn_past_bounds(sample.filled, above.astype(int) - below)
        limits = (bounds[:, self.fitted] - self.centre[self.fitted]) / self.scale[self.fitted]
        excess = np.where(below | above, drawn - sample.filled, 0)
        return replace(sample, bounds=limits.astype(np.float32), excess=excess)

    def for_training(self, standardised: NDArray) -> NDArray:
        whole = standardised + lost_noise(standardised, self.gains, self.scale[self.fitted])
        return (np.round(whole / GRID) * GRID).astype(np.float32)

    def notes(self, table: NDArray, names: list[str]) -> list[str]:
        """What was done about the table's mess, in plain words."""
        notes = []
        for column in self.set_aside:
            parts = [
                repr(names[part]) for part in self.fitted[abs(self.expansion[column]) > SLIGHT]
            ]
            cause = f"follows exactly from {', '.join(parts)}" if parts else "is constant"
            notes.append(f"{names[column]!r} {cause}, so it was not fitted.")
        for name, count in zip(names, self.is_outlying_cell(table).sum(axis=0), strict=True):
            if count:
                values = "1 wild value, which was" if count == 1 else f"{count:,} wild values, each"
                notes.append(f"{name!r} has {values} treated as a gap.")
        return notes


def _relations(
    rows: NDArray, least_kept: int, nonnegative: bool
) -> tuple[NDArray, NDArray, NDArray, SparseMatrix]:
    """The `centre`, `scale`, `fitted` and `expansion` of rows that have no outlying cells."""
    least, greatest = np.fmin.reduce(rows), np.fmax.reduce(rows)
    size = np.fmax(np.maximum(np.abs(least), np.abs(greatest)), np.finfo(float).tiny)
    varies = greatest / size - least / size > 4 * np.finfo(float).eps
    if not varies.any():
        raise InputError("Every column is constant.")
    live = np.flatnonzero(varies)
    rows = rows[:, live] / size[live]
    centre, scale = np.nan_to_num(least), np.zeros(len(size))
    mean, deviation = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    centre[live], scale[live] = mean * size[live], deviation * size[live]
    standardised = (rows - mean) / deviation
    recipes = derived_columns(standardised, scale[live], least_kept)
    if nonnegative:  # in a precise mixture of two shares, any band follows from any other
        heights = mean / deviation
        recipes = {
            place: recipe
            for place, recipe in recipes.items()
            if recipe.min() > -SLIGHT and abs(heights[place] - recipe @ heights) < SLIGHT
        }
    kept = [place for place in range(len(live)) if place not in recipes]
    for place, recipe in recipes.items():  # gaps on different rows set their means apart
        parts = np.abs(recipe) > SLIGHT
        offset = np.nanmean(standardised[:, place] - standardised[:, parts] @ recipe[parts])
        centre[live[place]] += scale[live[place]] * offset
    entries = [(live[kept], np.arange(len(kept)), np.ones(len(kept)))]
    for place, recipe in recipes.items():
        parts = np.flatnonzero(weights := recipe[kept])
        entries.append((np.full(len(parts), live[place]), parts, weights[parts]))
    variables, parts, weights = map(np.concatenate, zip(*entries, strict=True))
    expansion = SparseMatrix(variables, parts, weights, (len(size), len(kept)))
    return centre, scale, live[kept], expansion


def _blur(column: NDArray) -> float:
    """A rating scale is blurred by its own step; a fit that resolved the steps would chase them."""
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not 1 < len(levels) <= min(FEW_VALUES, len(column) // 4):
        return 0.0
    # A rare flag is all noise to the other rows, or its constancy would pass for a source.
    most = 1.0 if counts.max() > (1 - TRIMMED_SHARE) * counts.sum() else 0.5
    return float(min(0.4 * np.median(np.diff(levels)), most))
