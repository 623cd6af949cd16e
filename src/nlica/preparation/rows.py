"""Which rows are fitted, and whether their order and their labels are evidence."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from nlica.preparation.conditions import LEAST_LABELLED, labels_tell, new_runs, without_rare
from nlica.preparation.outliers import with_far_rows
from nlica.preparation.sample import BLOCKS, LEAST_ROWS
from nlica.stats.context import Context
from nlica.stats.samples import normal_scores, some_of, standardised

STRETCH = 64
STRIDED_ROWS = 4000  # the fewest that a stride may leave
MOST_VARIABLES, MOST_COMPONENTS = 256, 32
TREND_SHARE = 1 / 50  # of the rows, over which a trend is taken out before the order is judged
LEAST_MEMORY, SURE = 0.04, 4.5  # an autocorrelation, and standard errors beyond it
STILL = 0.9  # of the autocorrelation from one row to the next
SORTED = 0.98  # of a column's steps that go one way
EVIDENCE_OPENINGS = ("The order of the rows", "The conditions")

Ordered = Literal["auto"] | bool


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to fit: their positions in the table, their context, and what to tell the user.

    `others` are the distinct rows that a long table has beside these. In a log, the chosen
    ones follow each other at a `stride`.
    """

    positions: NDArray
    context: Context
    notes: list[str]
    others: NDArray
    stride: int

    @classmethod
    def of(
        cls,
        table: NDArray,
        most: int,
        ordered: Ordered,
        is_gap: NDArray | None,
        labels: NDArray | None,
    ) -> "Rows":
        """`is_gap` says where the clock jumps, if there is one. Every seed gets the same rows."""
        is_copy, is_repeat = _copies(table)
        pool, ticks = (
            np.flatnonzero(~is_copy),
            np.cumsum(1 - is_repeat + (0 if is_gap is None else is_gap)),
        )
        notes = _copies_note(table, is_copy)

        stride = _stride(table, pool) if ordered is not False else 1
        chosen = _stretches(pool[::stride], most)
        steps = _in_strides(ticks[chosen], stride)
        scores = np.nan_to_num(normal_scores(some_of(table[chosen].T, MOST_VARIABLES).T))
        keys = [column for column in table[chosen].T if _is_sort_key(column)]
        has_memory = _has_memory(scores, keys, Context(steps, 0 * chosen, True))
        is_ordered = has_memory if ordered == "auto" else bool(ordered)
        if is_ordered:
            pace = f", in steps of {stride:,} rows" if stride > 1 else ""
            notes.append(f"The order of the rows was used as evidence{pace}.")

        is_telling = False
        if labels is not None:
            given = Context(steps, without_rare(labels[chosen]), is_ordered)
            is_telling = bool(given.labels.any()) and labels_tell(_components(scores), given)
            ticks = ticks + is_telling * new_runs(labels).cumsum()
            notes += [_labels_note(given.labels, labels[chosen], is_telling=is_telling)]

        rng = np.random.default_rng(0)
        if len(pool) > len(chosen):
            count = min(most, len(pool))
            drawn = chosen if is_ordered else pool[rng.choice(len(pool), count, replace=False)]
            chosen = with_far_rows(table, drawn, ~is_copy, rng)
        kept = without_rare(labels[chosen]) if labels is not None and is_telling else 0 * chosen
        context = Context(_in_strides(ticks[chosen], stride), kept, is_ordered)
        rows = cls(chosen, context, notes, np.setdiff1d(pool, chosen, True), stride)
        is_sorted = bool(keys) and is_gap is None and not (has_memory or is_ordered)
        return rows._shuffled(rng) if is_sorted else rows

    def _shuffled(self, rng: np.random.Generator) -> "Rows":
        """A block of a sorted table would be a slice of one variable, and no fair judge."""
        order = rng.permutation(len(self.positions))
        context = replace(self.context, labels=self.context.labels[order])
        return replace(self, positions=self.positions[order], context=context)


def _copies(table: NDArray) -> tuple[NDArray, NDArray]:
    """Which rows copy an earlier one, and which of those the one just before.

    Where rows coincide by chance, only those count that are all logged equally many times.
    """
    hashes = _hashes(table)
    is_copy = hashes.duplicated().to_numpy()
    is_repeat = np.r_[False, np.diff(hashes.to_numpy()) == 0]
    if is_copy.any() and _coincide_by_chance(table[some_of(np.flatnonzero(~is_copy), 4096)]):
        times = np.gcd.reduce(np.diff(np.flatnonzero(np.r_[~is_repeat, True])))
        is_copy = np.arange(len(table)) % (times if times * LEAST_ROWS <= len(table) else 1) > 0
    return is_copy, is_copy & is_repeat


def _coincide_by_chance(distinct: NDArray) -> bool:
    """Whether readings are so coarse that a row, moved by one step, often lands on another."""
    moved, turns = distinct.copy(), np.arange(len(distinct)) % distinct.shape[1]
    for place in set(turns):
        levels, cells = np.unique(distinct[:, place]), (turns == place, place)
        moved[cells] = levels[(np.searchsorted(levels, moved[cells]) + 1) % len(levels)]
    lands = _hashes(moved).isin(_hashes(distinct)) & (_hashes(moved) != _hashes(distinct))
    return len(distinct) < LEAST_ROWS or bool(lands.mean() > 0.01)


def _hashes(table: NDArray) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(table, copy=False), index=False)


def _stride(table: NDArray, pool: NDArray) -> int:
    """The step, in rows, over which the quickest slow component of a long log starts to move.

    A finely sampled log would otherwise show the fit a few instants, and none of its paces.
    """
    longest = len(pool) // STRIDED_ROWS
    if longest < 2:
        return 1
    starts = some_of(np.arange(len(pool) - longest), STRIDED_ROWS)
    columns = some_of(np.arange(table.shape[1]), MOST_VARIABLES)
    lags = np.unique(np.geomspace(1, longest, 16).round().astype(int))
    rows = table[np.ix_(pool[np.add.outer([0, *lags], starts).ravel()], columns)]
    scores = np.nan_to_num(normal_scores(rows))
    first, *later = standardised(_components(scores)).reshape(1 + len(lags), len(starts), -1)
    correlations = (first * np.array(later)).mean(axis=1)
    chance = SURE / np.sqrt(len(starts)) * (1 - correlations[0] ** 2)
    slow = correlations[0] > LEAST_MEMORY + chance
    is_still = np.logical_and.accumulate(
        (correlations > STILL * correlations[0] - chance)[:, slow].all(axis=1)
    )
    return int(lags[is_still].max()) if slow.any() else 1


def _in_strides(ticks: NDArray, stride: int) -> NDArray:
    """Ticks that rise by 1 where these rise by a stride, and by more anywhere else."""
    return np.r_[0, np.cumsum(1 + (np.diff(ticks) != stride))]


def _stretches(pool: NDArray, most: int) -> NDArray:
    """At most so many of the rows, in unbroken stretches from all along them."""
    if len(pool) <= most:
        return pool
    edges = np.linspace(0, len(pool), max(most // STRETCH, 1) + 1).astype(int)
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - STRETCH + 1)
    return pool[(starts[:, None] + np.arange(STRETCH)).ravel()]


def _is_sort_key(column: NDArray) -> bool:
    """A reading with any noise goes both ways. Even steps are a clock's; one is a switch's."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(column[~np.isnan(column)])
        steps = steps[steps != 0]
        if len(steps) < 2 or max((steps > 0).mean(), (steps < 0).mean()) < SORTED:
            return False
        is_even = np.isclose(steps, np.median(steps), rtol=0.01, atol=0).mean() > 0.9
    return not (is_even and 2 * len(steps) > len(column))


def _components(scores: NDArray) -> NDArray:
    """The leading principal components, whitened unless they are next to nothing."""
    values, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    return scores @ (axes / np.sqrt(np.abs(values) + 0.01))[:, -MOST_COMPONENTS:]


def _has_memory(scores: NDArray, keys: list[NDArray], context: Context) -> bool:
    """Whether earlier rows foretell held-out ones, by more than sorting or a trend would."""
    left, width = _components(scores), max(int(TREND_SHARE * len(scores)), 20)
    for order in [np.argsort(key, kind="stable") for key in keys[:2]] + [np.arange(len(left))]:
        left[order] -= uniform_filter1d(left[order], width, axis=0)
    lagged = np.einsum("clr,rc->lc", context.past(left.T), left) / len(left)
    chance = (LEAST_MEMORY + SURE / np.sqrt(len(left))) * left.var(axis=0)
    likely = left[:, lagged.max(axis=0) > LEAST_MEMORY / 4 + chance]
    if not likely.size:
        return False
    is_held_out = np.arange(len(left)) * BLOCKS // len(left) % 4 == 1
    errors = context.innovations(likely, ~is_held_out)[0]
    return bool((errors[is_held_out].std(axis=0) < likely[is_held_out].std(axis=0)).any())


def _copies_note(table: NDArray, is_copy: NDArray) -> list[str]:
    count = int((is_copy & ~np.isnan(table).all(axis=1)).sum())
    rows = "1 row repeats an earlier one" if count == 1 else f"{count:,} rows repeat earlier ones"
    return [f"{rows} exactly, and each distinct row was fitted once."] if count else []


def _labels_note(kept: NDArray, given: NDArray, *, is_telling: bool) -> str:
    if not kept.any():
        return f"The conditions were not used: that takes two groups of {LEAST_LABELLED} rows."
    if not is_telling:
        return "The conditions say nothing about the variables, so they were not used."
    note = f"The conditions were used as evidence: {kept.max():,} of them."
    if n_rare := len(set(given[kept == 0]) - {0}):
        note += f" {n_rare:,} more had too few rows, which count as unlabelled."
    return note
