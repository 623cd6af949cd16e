"""Outlying cells, such as a 9999, told from rare events by what the rest of the row does."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.preparation.redundancy import SLIGHT
from nlica.preparation.sparse_matrix import SparseMatrix

# A value is suspect if it lies this many spans beyond the span of its column's middle 96%.
SUSPECT_SPANS = 4.0
TRIMMED_SHARE = 0.02
ROW_SHARE = 0.02  # the most that one row adds to a correlation, so that it cannot vouch for itself
FAINT = 0.1  # a sum of squared correlations, below which the other variables know too little
LEAST_ECHO = 0.25  # of a suspect value, which the other variables must bear out
OUTLYING_ROWS, OUTLYING_RATIO = 5, 4.0
FAR_ROWS = 16
MOST_WITNESSES, BLOCK_VARIABLES = 64, 256
LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Screen:
    """An event moves several variables as they usually move together. An outlying cell moves alone.

    Attributes:
        bounds: Past these, a value is suspect.
        witnesses: For each variable, the likest of those that may vouch for it.
        echoes: Its correlation with each of them.
    """

    bounds: Float[NDArray, "2 variable"]
    witnesses: Int[NDArray, "variable witness"]
    echoes: Float[NDArray, "variable witness"]

    @classmethod
    def of(
        cls, rows: NDArray, bounds: NDArray, fitted: NDArray, expansion: SparseMatrix
    ) -> "Screen":
        """Only a `fitted` variable may vouch for another, and only if it is no part of that."""
        reach = np.nan_to_num(_reach(rows, bounds))
        is_inlier = np.abs(reach) <= 1
        centre = (reach * is_inlier).sum(axis=0) / is_inlier.sum(axis=0)
        scale = np.sqrt(((reach - centre) ** 2 * is_inlier).mean(axis=0))
        scores = (reach - centre) / np.maximum(scale, 1e-9)
        cap = max(np.sqrt(ROW_SHARE * len(rows)), 2)
        scores /= np.maximum(np.abs(scores).max(axis=1, keepdims=True) / cap, 1)
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
        others, pieces = scores[:, fitted], []
        for start in range(0, len(scale), BLOCK_VARIABLES):
            block = np.s_[start : start + BLOCK_VARIABLES]
            may_vouch = abs(expansion[block]) <= SLIGHT
            pieces.append(strongest_echoes(scores[:, block].T @ others * may_vouch))
        places, echoes = map(np.vstack, zip(*pieces, strict=True))
        return cls(bounds, fitted[places], echoes)

    def is_outlying_cell(self, table: NDArray) -> NDArray:
        """The suspect values of each row whose farthest one the other variables contradict."""
        is_outlying = is_suspect(table, self.bounds)
        rows = np.flatnonzero(is_outlying.any(axis=1))
        values = table[rows]
        reach = np.nan_to_num(_reach(values, self.bounds))
        farthest = np.arange(len(rows)), np.abs(reach * is_outlying[rows]).argmax(axis=1)
        # The same value in another column, or a whole number next to it, is a code and no witness.
        suspect, far_reach = values[farthest][:, None], reach[farthest]
        heard = farthest[0][:, None], self.witnesses[farthest[1]]
        values, reach = values[heard], reach[heard]
        is_next = (
            (values % 1 == 0) & (np.abs(values / 2 - suspect / 2) <= 1 / 2) & (suspect % 1 == 0)
        )
        echoes = self.echoes[farthest[1]] * ~(np.isnan(values) | (values == suspect) | is_next)
        implied = (echoes * reach).sum(axis=1) / ((echoes**2).sum(axis=1) + FAINT)
        is_outlying[rows[implied / far_reach > LEAST_ECHO]] = False
        return is_outlying

    def is_outlying_row(self, rows: NDArray) -> NDArray:
        """The few rows that dwarf all others. Event or not, they alone would set the scale."""
        is_kept = ~self.is_outlying_cell(rows)
        reach = np.abs(np.nan_to_num(_reach(rows, self.bounds)) * is_kept).max(axis=1)
        return reach > max(OUTLYING_RATIO * np.sort(reach)[-OUTLYING_ROWS], 1)


def strongest_echoes(correlations: NDArray) -> tuple[NDArray, NDArray]:
    """The places of the largest in each row, and their values."""
    count = min(MOST_WITNESSES, correlations.shape[1])
    places = np.sort(np.argpartition(-abs(correlations), count - 1)[:, :count])
    return places, np.take_along_axis(correlations, places, 1)


def inlier_bounds(rows: NDArray) -> Float[NDArray, "2 variable"]:
    return np.transpose([_inlier_bounds(column) for column in rows.T])


def is_suspect(table: NDArray, bounds: NDArray) -> NDArray:
    return (table < bounds[0]) | (table > bounds[1])


def with_far_rows(
    table: NDArray, drawn_rows: NDArray, may_add: NDArray, rng: np.random.Generator
) -> NDArray:
    """The positions of the drawn rows, and of some of each column's far values however rare."""
    chosen = [drawn_rows]
    for column in table.T:
        drawn = column[chosen[0]][~np.isnan(column[chosen[0]])]
        is_rare = ~np.isnan(column)
        if len(drawn):
            low, high = np.quantile(drawn, [TRIMMED_SHARE, 1 - TRIMMED_SHARE], method="nearest")
            with np.errstate(over="ignore"):
                is_rare = (column < low - (high - low)) | (column > high + (high - low))
        n_missing = max(FAR_ROWS - is_rare[chosen[0]].sum(), 0)
        chosen.append(rng.permutation(np.flatnonzero(is_rare & may_add))[:n_missing])
    return np.unique(np.concatenate(chosen))


def _reach(table: NDArray, bounds: NDArray) -> NDArray:
    """Each value on a scale on which the bounds are −1 and 1."""
    low, high = bounds / 2
    with np.errstate(over="ignore"):
        return np.clip((table - (high + low)) / (high - low), -1e9, 1e9)


def _inlier_bounds(column: NDArray) -> tuple[float, float]:
    values = np.sort(column[~np.isnan(column)])
    trimmed = int(np.ceil(TRIMMED_SHARE * len(values)))
    middle = values[trimmed : len(values) - trimmed]
    if len(middle) < 8 or middle[0] == middle[-1]:  # with no span, nothing lies beyond it
        return -LARGEST, LARGEST
    with np.errstate(over="ignore"):
        reach = SUSPECT_SPANS * (middle[-1] - middle[0])
        return max(middle[0] - reach, -LARGEST), min(middle[-1] + reach, LARGEST)
