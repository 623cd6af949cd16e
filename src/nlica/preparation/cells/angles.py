"""Bearings that wrap around, which are cut open where they are rarest."""

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.cells.atoms import FEW_VALUES, SAME_ROWS
from nlica.preparation.cells.witnesses import predictions, scores_of

CIRCLES = ((0.0, 360.0), (-180.0, 360.0), (0.0, 2 * np.pi), (-np.pi, 2 * np.pi))  # start, period
ARCS = 36
SLACK = 1e-3  # of a turn, for rounding
NO_CIRCLE = (np.nan, np.nan, np.nan)


def circles_of(rows: NDArray) -> NDArray:
    """The start and the period of each bearing's scale, and where to cut it. NaN for the others.

    A column that only happens to span such a scale follows the others no better once it is cut.
    """
    circles = np.transpose([_circle_of(column) for column in rows.T])
    if len(bearings := np.flatnonzero(~np.isnan(circles[0]))):
        cut = opened(rows, *circles)
        scores = [scores_of(table, ~np.isnan(table)) for table in (rows, cut)]
        for column in bearings:
            witnesses, is_seen = np.delete(scores[1], column, axis=1), ~np.isnan(rows[:, column])
            before, after = (
                np.std((target - predictions(target, witnesses, is_seen))[is_seen])
                for target in (scores[0][:, column], scores[1][:, column])
            )
            if after > 0.95 * before:
                circles[:, column] = NO_CIRCLE
    return circles


def _circle_of(column: NDArray) -> tuple[float, float, float]:
    """A scale whose end its values run on from, evenly, into the start, and an emptier arc."""
    values = column[~np.isnan(column)]
    for start, period in CIRCLES:
        turns = (values - start) / period
        turns = turns[np.abs(turns - 1 / 2) < 1]  # what lies farther off is wild
        if len(turns) < SAME_ROWS * len(values) or len(levels := np.unique(turns)) <= FEW_VALUES:
            continue
        if levels[0] < -SLACK or levels[-1] > 1 + SLACK:
            continue
        counts = np.bincount((turns * ARCS).astype(int).clip(0, ARCS - 1), minlength=ARCS)
        nearby = sum(np.roll(counts, shift) / (1 + abs(shift)) for shift in range(-8, 9))
        seam, cut = counts[[0, -1]], int(np.argmin(nearby))
        n_levels = np.count_nonzero(np.abs(levels - 1 / 2) > 1 / 2 - 1 / ARCS)
        is_joined = seam.min() > 1 and (1 + levels[0] - levels[-1]) * n_levels * ARCS < 20
        is_even = seam.max() < 4 * (seam.min() + 1)
        if is_joined and is_even and 2 * (counts[cut] + 2 * np.sqrt(counts[cut])) < seam.mean():
            return start, period, start + (cut + 1 / 2) * period / ARCS
    return NO_CIRCLE


def opened(values: NDArray, start: NDArray, period: NDArray, cut: NDArray) -> NDArray:
    """The bearings past the cut, a turn lower, so that they join those at the start."""
    is_past = (values > cut) & (values <= start + (1 + SLACK) * period)
    return np.where(is_past, values - period, values)


def wrapped(values: NDArray, start: NDArray, period: NDArray) -> NDArray:
    """Back on each bearing's scale. What is on it already stays, to the last digit."""
    is_off = (values < start) | (values > start + (1 + SLACK) * period)
    return np.where(is_off, start + (values - start) % period, values)
