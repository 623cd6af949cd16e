"""Control charts (Roberts 1959), in which a small offset that lasts adds up.

    average(t) = (1 − 1/SPAN) · average(t − 1) + value(t) / SPAN

It waits through a gap, so that a sensor that is read now and then has as good a chart.
A chart's limit is a multiple of its scale in the healthy rows, which widens as they may drift.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.linalg.blas import dtbsv

from nlica.preparation.columns import Columns
from nlica.stats.forecasts import BLOCKS, Drift
from nlica.uses.surprise import Surprise

SPAN = 24  # rows
STRETCH = 256  # rows
SEEN = 3.0  # scales, within which every healthy average lies
# A value counts for no more than the greater of these, so that a gross fault is soon forgotten.
MOST_DEVIATIONS, MOST_SCALES = 3.0, 10.0


class Charted(NamedTuple):
    """What has a chart. A gap is NaN.

    Attributes:
        errors: How far each variable reads above what the others imply, in standard deviations.
        ranges: How far that has moved since its last reading, which shows a noisier sensor.
        sources: Their values.
        variables: Their standardised values.
    """

    errors: Float[NDArray, "row fitted"]
    ranges: Float[NDArray, "row fitted"]
    sources: Float[NDArray, "row source"]
    variables: Float[NDArray, "row fitted"]

    @classmethod
    def of(
        cls,
        readings: NDArray,
        sources: NDArray,
        surprise: Surprise,
        columns: Columns,
        errors_before: NDArray | float = np.nan,
    ) -> "Charted":
        is_gap = np.isnan(readings[:, columns.fitted])
        errors = np.where(is_gap, np.nan, surprise.scores[:, columns.fitted])
        ranges = abs(errors - last_values(errors, errors_before)[:-1])
        sources = np.where(surprise.n_seen[:, None], sources, np.nan)
        return cls(errors, ranges, sources, columns.standardise(readings))

    def each(self, *values: float) -> NDArray:
        """For each chart, the value of its part."""
        return np.repeat(values, [part.shape[1] for part in self])

    def split(self, joined: NDArray) -> "Charted":
        """The parts of an array with a column for each chart."""
        return Charted(*np.split(joined, np.cumsum([x.shape[1] for x in self[:-1]]), axis=1))


@dataclass(frozen=True, eq=False)
class Charts:
    """What the healthy rows showed of each chart.

    Attributes:
        deviations: The standard deviation of its values.
        scales: That of their moving average, and more where few rows or rare states call for it.
        n_rows: The length of the healthy log, in which the drift counts its age.
    """

    centres: Float[NDArray, " column"]
    deviations: Float[NDArray, " column"]
    scales: Float[NDArray, " column"]
    drift: Drift
    n_rows: int

    @classmethod
    def of(cls, charted: Charted, n_rows: int, *, is_log: bool) -> "Charts":
        """Of a sample of the healthy rows. If they are a log, it is in unbroken stretches."""
        masked = np.ma.masked_invalid(np.hstack(charted))
        centres, deviations = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(1)
        values, n_values = (masked - centres).filled(np.nan), np.maximum(masked.count(axis=0), 1)
        spread_out = np.nan_to_num(values) * (len(values) / n_values)  # with the same block means
        n_slow = Drift.of(charted.split(spread_out).sources).n_slow
        drift = Drift.of(spread_out, charted.each(n_slow, 0, n_slow - 1, 0))
        averages = moving_averages(values, 0 * centres)
        # With no order, nothing says how long a source may stay far out.
        counts = charted.each(2 * SPAN, SPAN, *[2 * SPAN if is_log else 1] * 2)
        scales = np.maximum(averages.std(axis=0), deviations / np.sqrt(counts))
        # A wander of up to half the variance of a block's mean cannot have shown.
        scales = np.sqrt(scales**2 + deviations**2 * np.minimum(BLOCKS / n_values, 1) / 2)
        scales = np.maximum(scales, abs(averages).max(axis=0) / SEEN) + 1e-9
        return cls(centres, deviations, scales, drift, n_rows)

    def scores(
        self, charted: Charted, age: NDArray, before: NDArray, is_break: NDArray, is_dead: NDArray
    ) -> tuple[Charted, NDArray]:
        """How many scales each average lies from its centre, and the averages themselves.

        Those of a fitted variable fade while it `is_dead`.
        """
        values = np.hstack(charted) - self.centres
        parts = charted.split(values)
        parts.ranges[is_break] = 0
        for part in (parts.errors, parts.ranges, parts.variables):
            part[is_dead] = 0
        leverage, squares = np.zeros_like(values), np.nan_to_num(parts.sources) ** 2
        total = squares.sum(axis=1, keepdims=True)
        charted.split(leverage).errors[:] = total
        charted.split(leverage).sources[:] = total - squares
        # A random walk ends twice as far, in variance, from its mean as it has been on average.
        scales = np.sqrt(self.scales**2 + self.drift.variance(age + 1 / 6, leverage))
        excess = abs(values) / np.maximum(MOST_DEVIATIONS * self.deviations, MOST_SCALES * scales)
        # One bad sensor gives its neighbours errors too, which must stay smaller than its own.
        for part in charted.split(excess)[:2]:
            part[:] = np.fmax.reduce(part, axis=1, keepdims=True)
        averages = moving_averages(values / np.fmax(excess, 1), before, is_break)
        errors, ranges, sources, variables = charted.split(averages / scales)
        return Charted(abs(errors), ranges.clip(0), abs(sources), abs(variables)), averages

    def covering(self, earlier: "Charts", n_fitted: int) -> "Charts":
        """With the sources' and the variables' healthy ranges stretched over the `earlier` ones."""
        ends = [x.centres + side * SEEN * x.scales for x in (self, earlier) for side in (-1, 1)]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        is_range = np.arange(len(low)) >= 2 * n_fitted
        return replace(
            self,
            centres=np.where(is_range, (low + high) / 2, self.centres),
            scales=np.where(is_range, (high - low) / (2 * SEEN), self.scales),
        )


def stretches_of(n_rows: int) -> NDArray:
    """The first rows of each of the log's blocks."""
    return np.concatenate([rows[:STRETCH] for rows in np.array_split(np.arange(n_rows), BLOCKS)])


def last_values(values: NDArray, before: NDArray | float) -> NDArray:
    """Each column's latest value that was no gap: `before` the rows, and then after each."""
    first = np.broadcast_to(before, (1, values.shape[1]))
    return pd.DataFrame(np.vstack([first, values])).ffill().to_numpy()


def moving_averages(values: NDArray, before: NDArray, is_break: NDArray | bool = False) -> NDArray:
    """They go on from those `before`, and start again from 0 at a break.

    The recursion is forward substitution in a matrix with one band, column after column.
    """
    is_gap = np.isnan(values.T)
    kept = np.where(is_gap, 1, 1 - 1 / SPAN) * ~np.asarray(is_break)
    added = np.where(is_gap, 0, values.T / SPAN)
    added[:, 0] += kept[:, 0] * before
    kept[:, 0] = 0
    band = np.ones((2, kept.size), order="F")
    band[1] = -np.roll(kept.ravel(), -1)
    return dtbsv(1, band, added.ravel(), lower=1, diag=1).reshape(added.shape).T
