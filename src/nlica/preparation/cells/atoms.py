"""Values that a column holds far more often than its others: codes for a gap, and bounds.

The other columns tell them apart. Beside a code they go on as usual. Beside a bound they say that
the value lies past it, and beside a measurement, such as a stopped pump's 0, they move too.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from nlica.preparation.cells.witnesses import FARTHEST, most_alike, predictions, scores_of

FEW_VALUES = 12  # in a rating scale, a set point or a designed experiment
LEAST_CELLS, MOST_ATOMS = 5, 3
FAR = 3.0  # standard deviations
ABRUPT = 0.25  # the standard deviations that the outer 2% of a column span, where it was cut off
SAME_ROWS, RARE = 0.98, 0.002


class Atoms(NamedTuple):
    """Those of each column, as `Cells` holds them."""

    codes: NDArray
    marks: NDArray
    bounds: NDArray

    @classmethod
    def of(cls, rows: NDArray) -> "Atoms":
        frequent = [_frequent_values(column) for column in rows.T]
        is_atom = np.transpose([np.isin(*pair) for pair in zip(rows.T, frequent, strict=True)])
        is_usual = ~is_atom & ~np.isnan(rows)
        codes = np.full((MOST_ATOMS, rows.shape[1]), np.nan)
        marks, bounds = np.full((2, 2, rows.shape[1]), np.nan)
        if not is_atom.any():
            return cls(codes, marks, bounds)
        scores = scores_of(rows, is_usual)
        for column, others in enumerate(most_alike(scores)):
            for place, value in enumerate(frequent[column]):
                atom = _Atom(rows[:, column] == value, scores[:, column], is_usual[:, column])
                # What the same failure may have written in other columns is no witness.
                is_same = atom.is_far & is_atom[:, others] & (rows[:, others] == value)
                witnesses = np.where(is_same, np.nan, scores[:, others])
                if atom.is_code(witnesses[:, ~atom.coincides_with(is_atom[:, others])]):
                    codes[place, column] = value
                elif atom.is_bound:
                    usual = rows[atom.is_usual, column]
                    edge = np.clip(value, usual.min(), usual.max())
                    end = int(atom.side > 0), column
                    marks[end], bounds[end] = value, value if atom.distance < ABRUPT else edge
        return cls(codes, marks, bounds)


class _Atom:
    """One frequent value of a column, in standard scores.

    Attributes:
        side: −1 if it lies below all the usual values, 1 if above, and otherwise 0.
        edge: The usual value nearest to it on that side, or else the atom itself.
    """

    def __init__(self, rows: NDArray, scores: NDArray, is_usual: NDArray) -> None:
        self.rows, self.scores, self.is_usual = rows, scores, is_usual
        value, usual = scores[rows][0], scores[is_usual]
        self.edge = np.clip(value, usual.min(), usual.max())
        self.side, self.distance = int(np.sign(value - self.edge)), abs(value - self.edge)
        self.is_far = self.distance > FAR

    @property
    def is_bound(self) -> bool:
        """Whether the column is cut off here: it runs up to the atom, or stops abruptly short."""
        usual = self.scores[self.is_usual]
        if not self.side or len(np.unique(usual)) <= FEW_VALUES:
            return False
        tail = self.side * self.edge - np.quantile(self.side * usual, 0.98)
        return bool(min(self.distance, tail) < ABRUPT)

    def coincides_with(self, is_atom: NDArray) -> NDArray:
        """Which of these columns have their atoms in the very same rows."""
        together = is_atom[self.rows].sum(axis=0)
        return together >= SAME_ROWS * (is_atom.sum(axis=0) + self.rows.sum() - together)

    def is_code(self, witnesses: NDArray) -> bool:
        """Whether the other columns take no notice of it, and say that it cannot be right."""
        usual = np.nan_to_num(witnesses).clip(-FARTHEST, FARTHEST)
        shifts = usual[self.rows].mean(axis=0) - usual[self.is_usual].mean(axis=0)
        shift = np.abs(shifts).max(initial=0)
        predicted = predictions(self.scores, witnesses, self.is_usual)
        if self.is_far:
            return max(shift, np.median(self.side * predicted[self.rows])) < FAR
        n_spells = np.count_nonzero(np.diff(self.rows, prepend=False, append=False)) / 2
        if n_spells == 1:  # it may have frozen there
            return False
        misses = self.edge - predicted[self.rows]
        misses = np.maximum(self.side * misses, 0) if self.side else np.abs(misses)
        usual_miss = np.median(np.abs(self.scores - predicted)[self.is_usual])
        return shift < ABRUPT + FAR / np.sqrt(n_spells) and np.median(misses) > FAR * usual_miss


def _frequent_values(column: NDArray) -> NDArray:
    """The most frequent of the values that come far more often than those next to them.

    Every value of a rating scale is frequent. There, only one that is spelled like a code counts.
    """
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(levels) <= FEW_VALUES:
        is_odd = np.array([bool(re.fullmatch(r"-?9+[78]?(\.9+)?", f"{x:g}")) for x in levels], bool)
        is_odd |= (levels < 0) & ((levels < 0).sum() == 1)
        rest = levels[~is_odd]
        if len(rest) < 2:
            return levels[:0]
        is_odd &= np.abs(levels - levels.clip(rest[0], rest[-1])) > np.diff(rest).max()
    else:
        nearby = median_filter(counts, 2 * MOST_ATOMS + 1, mode="mirror")
        is_odd = counts > LEAST_CELLS * (nearby + 1) + RARE * counts.sum()
        is_odd[[0, -1]] |= _stands_apart(levels, counts)
    places = np.flatnonzero(is_odd & (counts >= LEAST_CELLS))
    return levels[places[np.argsort(-counts[places], kind="stable")[:MOST_ATOMS]]]


def _stands_apart(levels: NDArray, counts: NDArray) -> NDArray:
    """Whether the least and the greatest value lie farther off than all the others span."""
    steps, span = np.diff(levels / 2)[[0, -1]], levels[-2] / 2 - levels[1] / 2
    return (steps > span) & (counts[[0, -1]] < counts.sum() / 2)
