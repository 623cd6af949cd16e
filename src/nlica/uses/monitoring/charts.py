"""Control charts (Roberts 1959), in which a small offset that lasts adds up.

    average(t) = (1 − 1/SPAN) · average(t − 1) + value(t) / SPAN

A chart's limit is a multiple of its scale in the healthy rows, which widens as they may drift.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.signal import lfilter

from nlica.preparation.columns import Columns
from nlica.stats.forecasts import BLOCKS, Drift
from nlica.uses.surprise import Surprise

SPAN = 24  # rows
SEEN = 3.0  # scales, within which every healthy average lies
# A value counts for no more than the greater of these, so that a gross fault is soon forgotten.
MOST_DEVIATIONS, MOST_SCALES = 3.0, 10.0


class Charted(NamedTuple):
    """What has a chart. A gap is NaN.

    Attributes:
        errors: How far each variable reads above what the others imply, in standard deviations.
        ranges: How far that has moved since the row before, which shows a noisier sensor.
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
        ranges = abs(np.diff(errors, axis=0, prepend=errors_before))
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
    def of(cls, charted: Charted, stride: int | None, n_rows: int) -> "Charts":
        """Of a sample of the healthy log, whose rows follow each other at a `stride`, if at all."""
        masked = np.ma.masked_invalid(np.hstack(charted))
        centres, deviations = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(1)
        values = (masked - centres).filled(0)
        n_slow = Drift.of(charted.split(values).sources).n_slow
        drift = Drift.of(values, charted.each(n_slow, 0, n_slow - 1, 0))
        averages = moving_averages(values, 0 * centres, span=max(SPAN / (stride or 1), 1))
        # With no order, nothing says how long a source may stay far out.
        counts = charted.each(2 * SPAN, SPAN, *[2 * SPAN if stride else 1] * 2)
        scales = np.maximum(averages.std(axis=0), deviations / np.sqrt(counts))
        # A wander of up to half the variance of a block's mean cannot have shown.
        scales = np.sqrt(scales**2 + deviations**2 * min(BLOCKS / len(values), 1) / 2)
        scales = np.maximum(scales, abs(averages).max(axis=0) / SEEN) + 1e-9
        return cls(centres, deviations, scales, drift, n_rows)

    def scores(
        self, charted: Charted, age: NDArray, before: NDArray, is_break: NDArray
    ) -> tuple[Charted, NDArray]:
        """How many scales each average lies from its centre, and the last row's averages."""
        values = np.nan_to_num(np.hstack(charted) - self.centres)
        charted.split(values).ranges[is_break] = 0
        leverage, squares = np.zeros_like(values), charted.split(values).sources ** 2
        total = squares.sum(axis=1, keepdims=True)
        charted.split(leverage).errors[:] = total
        charted.split(leverage).sources[:] = total - squares
        # A random walk ends twice as far, in variance, from its mean as it has been on average.
        scales = np.sqrt(self.scales**2 + self.drift.variance(age + 1 / 6, leverage))
        excess = abs(values) / np.maximum(MOST_DEVIATIONS * self.deviations, MOST_SCALES * scales)
        # One bad sensor gives its neighbours errors too, which must stay smaller than its own.
        for part in charted.split(excess)[:2]:
            part[:] = part.max(axis=1, keepdims=True)
        averages = moving_averages(values / np.maximum(excess, 1), before, is_break)
        errors, ranges, sources, variables = charted.split(averages / scales)
        return Charted(abs(errors), ranges.clip(0), abs(sources), abs(variables)), averages[-1]


def moving_averages(
    values: NDArray, before: NDArray, is_break: NDArray | None = None, span: float = SPAN
) -> NDArray:
    """They go on from those `before`, and start again from 0 at a break."""
    kept, averages = 1 - 1 / span, np.empty(values.shape)
    starts = np.flatnonzero(False if is_break is None else is_break)
    for start, end in pairwise([0, *starts, len(values)]):
        last, before = kept * before[None], 0 * before
        if end > start:
            averages[start:end] = lfilter([1 / span], [1, -kept], values[start:end], 0, last)[0]
    return averages
