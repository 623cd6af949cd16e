"""Readings that only repeat an earlier one: slow tags that were filled in, and frozen loggers.

A set point holds still too, and stays right while it does. A stale reading goes more and more
wrong by what the other columns say, and a noisy sensor cannot hold still at all.
"""

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.cells.atoms import FEW_VALUES
from nlica.preparation.cells.witnesses import FARTHEST, predictions, scores_of

LEAST_READINGS = 16
WORSE = 1.5  # times the error of a fresh reading, at which a held one is stale
FROZEN = 10  # times as long as nine in ten of a column's values last
NOISY = 0.25  # of its steps that reverse the one before


def ages_of(column: NDArray, is_new_row: NDArray) -> NDArray:
    """For how many rows each value has been held. A row that is repeated whole adds nothing."""
    clock = np.cumsum(is_new_row)
    is_fresh = np.r_[True, column[1:] != column[:-1]]
    return clock - np.maximum.accumulate(clock * is_fresh)


def new_rows(table: NDArray) -> NDArray:
    is_new = np.arange(len(table)) == 0
    for column in table.T:
        is_new[1:] |= (column[1:] != column[:-1]) & ~(np.isnan(column[1:]) & np.isnan(column[:-1]))
    return is_new


def patience_of(table: NDArray, sampled: NDArray) -> NDArray:
    """The age from which each column's held value is stale; 0 for never.

    It is negative where the last row of a hold is the fresh one, as when the newest row is first.
    """
    is_new_row, is_last_row = new_rows(table), new_rows(table[::-1])
    ages = np.transpose([ages_of(column, is_new_row)[sampled] for column in table.T])
    patience = np.array([_frozen_from(column[is_new_row]) for column in table.T])
    is_seen = ~np.isnan(table[sampled])
    is_slow = (ages > 0).sum(axis=0) > is_seen.sum(axis=0) / 3
    if is_slow.any() and not is_slow.all():
        scores = scores_of(table[sampled], is_seen).clip(-FARTHEST, FARTHEST)
        for column in np.flatnonzero(is_slow):
            if len(np.unique(table[sampled, column])) <= FEW_VALUES:
                continue  # a switch is at its most predictable just when it switches
            backwards = ages_of(table[::-1, column], is_last_row)[::-1][sampled]
            ratios = [
                _staleness(scores[:, column], scores[:, ~is_slow], age)
                for age in (ages[:, column], backwards)
            ]
            if max(ratios) > WORSE:
                patience[column] = 1 if ratios[0] >= ratios[1] else -1
    return patience


def _staleness(scores: NDArray, witnesses: NDArray, ages: NDArray) -> float:
    """How many times worse the held values agree with the witnesses than the fresh ones do.

    Each kind has its own regression, since a set point's effect may take a while to arrive.
    """
    is_fresh, is_held = (rows & ~np.isnan(scores) for rows in (ages == 0, ages > 0))
    if min(is_fresh.sum(), is_held.sum()) < LEAST_READINGS:
        return 0.0
    fresh, held = (
        np.abs(scores - predictions(scores, witnesses, rows))[rows].mean()
        for rows in (is_fresh, is_held)
    )
    chance = 1 + 2 / np.sqrt(is_fresh.sum())
    return float(held / (fresh + 1e-3) / chance)


def _frozen_from(column: NDArray) -> int:
    """How long a noisy column's values usually last, if one of them lasted far longer."""
    column = column[~np.isnan(column)]
    starts = np.flatnonzero(np.r_[True, column[1:] != column[:-1]])
    if len(starts) < LEAST_READINGS:
        return 0
    values, lengths = column[starts], np.diff(starts, append=len(column))
    usual = int(np.quantile(lengths, 0.9))
    # A value at either end, or one that it keeps coming back to, is where the thing itself rests.
    held = values[lengths > FROZEN * usual]
    held = held[(held > values.min()) & (held < values.max())]
    if not len(held):
        return 0
    levels, visits = np.unique(values, return_counts=True)
    is_resting = visits[np.searchsorted(levels, held)] > 2 * np.quantile(visits, 0.99)
    rises = values[1:] > values[:-1]
    is_noisy = (rises[1:] != rises[:-1]).mean() > NOISY
    ordinary = lengths[lengths <= FROZEN * usual].max()
    return int(ordinary) if is_noisy and ((held != 0) & ~is_resting).any() else 0
