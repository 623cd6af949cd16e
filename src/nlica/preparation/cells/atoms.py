"""Values that a column holds far more often than its others: codes for a gap, and bounds.

The other columns tell them apart. Beside a code they go on as usual. Beside a bound they say that
the value lies past it, and beside a measurement, such as a stopped pump's 0, they move too.
"""

import re
from typing import Literal, NamedTuple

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
                atom = _Atom(value, rows[:, column], scores[:, column], is_usual[:, column])
                # What the same failure may have written in other columns is no witness.
                is_same = atom.is_far & is_atom[:, others] & (rows[:, others] == value)
                witnesses = np.where(is_same, np.nan, scores[:, others])
                kind = atom.kind(witnesses[:, ~atom.coincides_with(is_atom[:, others])])
                if kind == "code":
                    codes[place, column] = value
                elif kind == "bound":
                    end = int(atom.side > 0), column
                    marks[end], bounds[end] = value, atom.limit
        return cls(codes, marks, bounds)


class _Atom:
    """One frequent value of a column.

    Attributes:
        side: −1 if it lies below all the usual values, 1 if above, and otherwise 0.
        edge: The standard score of the usual value nearest to it on that side, or else its own.
        touches: Whether the usual values run right up to it, as they do to a clipped reading.
        is_cut: Whether they do that, or stop abruptly short of it.
        limit: Where they are cut.
    """

    def __init__(self, value: float, column: NDArray, scores: NDArray, is_usual: NDArray) -> None:
        self.rows, self.scores, self.is_usual = column == value, scores, is_usual
        score, usual, levels = scores[self.rows][0], scores[is_usual], np.unique(column[is_usual])
        self.edge = np.clip(score, usual.min(), usual.max())
        self.side, distance = int(np.sign(score - self.edge)), abs(score - self.edge)
        self.is_far, self.is_coarse = distance > FAR, len(levels) <= FEW_VALUES
        self.touches = distance < ABRUPT and not (value <= -1 and levels[0] >= 0)
        tail = self.side * self.edge - np.quantile(self.side * usual, 0.98)
        self.is_cut = bool(self.side and not self.is_coarse and (self.touches or tail < ABRUPT))
        self.limit = value if self.touches else np.clip(value, levels[0], levels[-1])

    def coincides_with(self, is_atom: NDArray) -> NDArray:
        """Which of these columns have their atoms in the very same rows."""
        together = is_atom[self.rows].sum(axis=0)
        return together >= SAME_ROWS * (is_atom.sum(axis=0) + self.rows.sum() - together)

    def kind(self, witnesses: NDArray) -> Literal["code", "bound", "measurement"]:
        predicted = predictions(self.scores, witnesses, self.is_usual)
        n_spells = np.count_nonzero(np.diff(self.rows, prepend=False, append=False)) / 2
        chance = ABRUPT + FAR / np.sqrt(n_spells)
        shift = np.abs(self._shifts(witnesses)).max(initial=0)
        is_unnoticed = shift < min(chance, FAR)
        if self.is_cut and not self.touches and shift < FARTHEST:
            if self.side * self._shifts(predicted[:, None])[0] > min(chance, 1):
                return "bound"
            if is_unnoticed:
                return "code"
        if self.is_far:
            # A sensor may fail more often in some states. A level of a factor has an effect.
            is_implied = np.median(self.side * predicted[self.rows]) > FAR
            is_code = is_unnoticed if self.is_coarse else shift < FAR and not is_implied
            return "code" if is_code else "measurement"
        misses = self.edge - predicted[self.rows]
        misses = np.maximum(self.side * misses, 0) if self.side else np.abs(misses)
        usual_miss = np.median(np.abs(self.scores - predicted)[self.is_usual])
        # In a single spell, it may have frozen there.
        if is_unnoticed and n_spells > 1 and np.median(misses) > FAR * usual_miss:
            return "code"
        return "bound" if self.is_cut and self.touches else "measurement"

    def _shifts(self, columns: NDArray) -> NDArray:
        """How far each moves in the atom's rows, against its spread in the usual ones."""
        columns = np.nan_to_num(columns).clip(-FARTHEST, FARTHEST)
        usual = columns[self.is_usual]
        return (columns[self.rows].mean(axis=0) - usual.mean(axis=0)) / (usual.std(axis=0) + 0.01)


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
