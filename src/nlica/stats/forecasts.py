"""How far later values of a series may stray, by what its record shows."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from nlica.stats.samples import effective_sample_size

BLOCKS = 16
SETTLED = 1.0  # von Neumann's ratio of the blocks' means: 2 if they are independent
TREND_SCORE = 2.0  # in standard deviations, of a trend that goes on as it was


@dataclass(frozen=True, eq=False)
class Drift:
    """A random walk and a trend, in each column that has not settled. The others have neither.

    At an `age` of so many records' lengths past its end, a column lies from the record's mean by

        variance = wander · (1/3 + age) + (trend · (1/2 + age) / 2)²
    """

    wander: Float[NDArray, " column"]
    trend: Float[NDArray, " column"]

    @classmethod
    def of(cls, values: Float[NDArray, "row column"]) -> "Drift":
        blocks = np.array_split(values, min(BLOCKS, len(values)))
        means = np.array([block.mean(axis=0) for block in blocks])
        steps = np.diff(means, axis=0)
        is_drifting = (steps**2).mean(axis=0) < SETTLED * means.var(axis=0, ddof=1)
        wander, trend = len(means) * np.array([steps.var(axis=0), abs(steps.mean(axis=0))])
        return cls(is_drifting * wander, is_drifting * trend)

    def variance(self, age: Float[NDArray, "row 1"] | float) -> NDArray:
        return self.wander * (1 / 3 + age) + (self.trend * (1 / 2 + age) / TREND_SCORE) ** 2


def next_score(values: NDArray, share: float) -> NDArray:
    """Student's quantile for one more value of each column, in the column's standard deviations."""
    # A mean gains only half as much from a slow series as its shape does.
    count = np.maximum(1 / (2 / effective_sample_size(values) - 1 / len(values)), 3)
    return stdtrit(count - 1, share) * np.sqrt((count + 1) / (count - 1))


def widening(values: NDArray) -> NDArray:
    """The factor on each column's scale, of whose range a short or slow record shows only part."""
    return next_score(values, 0.95) / ndtri(0.95)
