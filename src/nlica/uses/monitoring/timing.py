"""Where a log breaks, and how long after the healthy rows it is, from one block to the next."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.preparation.clock import times_on
from nlica.preparation.sampling import Sampling, paces
from nlica.uses.monitoring.charts import SPAN
from nlica.uses.monitoring.runs import run_lengths

RECENT = 9  # steps, whose median is the log's own usual one
MOST_BACK = 2.0  # usual steps, by which a row may be logged out of turn


class Timing:
    """A log may have another rate or unit than the fitted one, so its own steps count too."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling, self._recent = sampling, np.empty(0)
        self._time, self._n_ties, self._n_unbroken = np.nan, 0, 0

    def read(self, times: NDArray) -> tuple[Bool[NDArray, " row"], Float[NDArray, " row"]]:
        """Whether the log breaks before each row, and the fitted steps since the fitted rows."""
        sampling, times = self._sampling, times_on(pd.Index(np.r_[self._time, times]))
        steps = paces(times, self._n_ties)
        self._time, self._n_ties = times[-1], run_lengths(steps == 0, self._n_ties)[-1]
        usual = self._usual(steps)
        is_back = steps < -MOST_BACK * np.nan_to_num(usual)
        is_break = is_back | (steps > SPAN * np.fmax(usual, sampling.step))
        unbroken = run_lengths(np.ones(len(steps), bool), self._n_unbroken, is_break)
        self._n_unbroken = unbroken[-1]
        elapsed = np.where(sampling.is_foreign(times), np.nan, times - sampling.end)[1:]
        return is_break, np.fmax(elapsed / sampling.step, unbroken)

    def _usual(self, steps: NDArray) -> NDArray:
        """Before each row; NaN until the clock has moved."""
        is_forward = steps > 0
        forward = np.r_[self._recent, steps[is_forward]]
        medians = pd.Series(forward).rolling(RECENT, min_periods=1).median()
        n_earlier = len(self._recent) + np.cumsum(is_forward) - is_forward
        self._recent = forward[-RECENT:]
        return np.r_[np.nan, medians][n_earlier]
