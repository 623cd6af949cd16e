"""How far later values of a series may stray, by what its record shows."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import exprel, ndtri, stdtrit

from nlica.stats.samples import effective_sample_size

BLOCKS = 64
SLOW = 1.7  # von Neumann's ratio of the blocks' means, which is 2 if they are independent
# The rate of return that a random walk can seem to have (Fuller 1976), and what each slow series
# that it was regressed on adds to that (Phillips and Ouliaris 1990).
SEEMING_RATE, RATE_PER_REGRESSOR = 14.0, 6.0
CLEAR = 3.0  # standard errors of a trend


@dataclass(frozen=True, eq=False)
class Drift:
    """The slow part of each column, as an Ornstein-Uhlenbeck process. Time is in records' lengths.

    A record shows well how fast a column wanders, and badly how fast it returns to its mean. So it
    gets the least `rate` that is plausible. A clear `trend` may go on.
    At an `age` past the record's end, the column's variance may have grown by

        wander · (1 − exp(−2 rate · age)) / (2 rate) + (trend · (1/2 + age) / 2)²

    A column that was regressed on others is also off by the slopes' errors, each about the standard
    `error` of its mean. That adds `error² · leverage`, the sum of those others' squares.
    """

    wander: Float[NDArray, " column"]
    rate: Float[NDArray, " column"]
    trend: Float[NDArray, " column"]
    error: Float[NDArray, " column"]

    @classmethod
    def of(cls, values: Float[NDArray, "row column"], n_regressors: NDArray | int = 0) -> "Drift":
        """Of columns that were each blended from, or regressed on, so many other slow series."""
        blocks = np.array_split(values, min(BLOCKS, len(values)))
        means = np.array([block.mean(axis=0, dtype=float) for block in blocks])
        steps, variances = np.diff(means, axis=0), means.var(axis=0) + 1e-12
        ratios = (steps**2).mean(axis=0) / variances
        estimated = len(means) * ratios / 2
        seeming = SEEMING_RATE + RATE_PER_REGRESSOR * np.maximum(n_regressors, 0)
        rate = np.maximum(estimated - np.sqrt(seeming * estimated), 0)
        # The rest of it is what the record's own variance holds.
        wander = len(means) * steps.var(axis=0) * (1 - rate / np.maximum(estimated, 1e-12))
        slopes, errors = _slopes(means)
        trend = slopes * (slopes > CLEAR * errors)
        return cls(wander * (ratios < SLOW), rate, trend, errors / np.sqrt(12))

    @property
    def n_slow(self) -> int:
        return int(np.count_nonzero(self.wander + self.trend))

    def variance(self, age: NDArray | float, leverage: NDArray | float = 0.0) -> NDArray:
        wandered = self.wander * age * exprel(-2 * self.rate * age)
        trended = (self.trend * (1 / 2 + age) / 2) ** 2
        return wandered + trended + self.error**2 * leverage


def _slopes(series: NDArray) -> tuple[NDArray, NDArray]:
    """The size of each column's least-squares slope, and its error in autoregressive noise."""
    times = np.linspace(-1 / 2, 1 / 2, len(series))
    slopes = times @ series / (times @ times)
    left = series - np.outer(times, slopes)
    variances, squared_steps = left.var(axis=0), (np.diff(left, axis=0) ** 2).mean(axis=0)
    inflation = np.maximum(4 * variances / (squared_steps + 1e-12) - 1, 1)  # (1 + ρ) / (1 − ρ)
    return abs(slopes), np.sqrt(variances * inflation / (times @ times))


def next_score(values: NDArray, share: float) -> NDArray:
    """Student's quantile for one more value of each column, in the column's standard deviations."""
    # A mean gains only half as much from a slow series as its shape does.
    count = np.maximum(1 / (2 / effective_sample_size(values) - 1 / len(values)), 3)
    return stdtrit(count - 1, share) * np.sqrt((count + 1) / (count - 1))


def widening(values: NDArray) -> NDArray:
    """The factor on each column's scale, of whose range a short or slow record shows only part."""
    return next_score(values, 0.95) / ndtri(0.95)
