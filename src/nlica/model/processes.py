"""The state-space form of `Dynamics`: each column as a sum of Ornstein-Uhlenbeck processes.

    z(t + Δ) = a z(t) + √(v (1 − a²)) e        a = exp(−Δ / τ)

A process has the variance `v` and the time scale `τ`, which is 0 for white noise. Unlike an
autoregression on distant lags, it needs one number of state, and takes a step `Δ` of any length.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray
from scipy.optimize import nnls

from nlica.model.dynamics import Dynamics
from nlica.stats.context import LAGS

TIME_SCALES = np.geomspace(1, 1000, 8)  # in steps of the dynamics; a column takes two at most
FREQUENCIES = np.geomspace(1 / TIME_SCALES[-1], np.pi, 128)


@dataclass(frozen=True, eq=False)
class Processes:
    """Independent processes, each of which adds to one of the `columns`."""

    columns: Int[NDArray, " process"]
    variances: Float[NDArray, " process"]
    time_scales: Float[NDArray, " process"]

    def __len__(self) -> int:
        return len(self.columns)

    @classmethod
    def of(cls, variances: Float[NDArray, "column scale"]) -> "Processes":
        """From each column's variance as white noise, and then at each of `TIME_SCALES`."""
        columns, scales = np.nonzero(variances)
        return cls(columns, variances[columns, scales], np.r_[0, TIME_SCALES][scales])

    def transitions(self, elapsed: Float[NDArray, " row"]) -> tuple[NDArray, NDArray]:
        """`a`, and the variance that each step adds, both (row, process)."""
        with np.errstate(divide="ignore"):
            decays = elapsed[:, None] / self.time_scales
        return np.exp(-decays), -self.variances * np.expm1(-2 * decays)

    def summation(self, n_columns: int) -> Float[NDArray, "process column"]:
        return np.eye(n_columns)[self.columns]


def variances_by_time_scale(dynamics: Dynamics) -> Float[NDArray, "column scale"]:
    """Those of the white noise and the processes whose spectrum is nearest the autoregression's.

        S(ω) = scale² / |1 − Σₗ aₗ exp(−iωl)|²  ≈  Σₖ vₖ (1 − aₖ²) / |1 − aₖ exp(−iω)|²

    The error is relative, as in Whittle's likelihood. No such sum has a peak, so a quick
    oscillation counts as white noise. The variances are in units of the `deviations`.
    """
    memories = np.r_[0, np.exp(-1 / TIME_SCALES)]
    basis = (1 - memories**2) / abs(1 - np.outer(np.exp(-1j * FREQUENCIES), memories)) ** 2
    gains = abs(1 - dynamics.coefficients @ np.exp(-1j * np.outer(LAGS, FREQUENCIES))) ** 2
    choices = [[0, *pair] for pair in combinations(range(1, len(memories)), 2)]
    widths, variances = np.sqrt(FREQUENCIES), np.zeros((len(gains), len(memories)))
    for column, inverse in enumerate(gains / dynamics.usual_scales[:, None] ** 2):
        ratios = basis * (inverse * widths)[:, None]
        fits = [nnls(ratios[:, choice], widths) for choice in choices]
        best = np.argmin([error for _, error in fits])
        variances[column, choices[best]] = fits[best][0]
    return variances
