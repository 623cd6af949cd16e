"""A calibrated quantity, and how well it is known.

It may follow one source, several, or something in the table that the sources miss. Each is a view
of a row, and the references decide how much each view counts.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import ndtri

from nlica.errors import InputError
from nlica.stats.samples import rank_correlations, some_of
from nlica.uses.calibration.accuracy import accuracy_of, is_clustered
from nlica.uses.calibration.processes import Regression
from nlica.uses.calibration.screening import LEAST_REFERENCES, find_codes, find_outliers
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.calibration.views import families_of

MOST_REFERENCES = 500
FOLLOWS, CHANCE = 0.7, 0.05  # a rank correlation, and how often luck may give one


@dataclass(frozen=True, eq=False)
class Quantity:
    """The errors are root mean squares in the quantity's unit, on rows like the fitted ones.

    Attributes:
        quantiles: Of each source, which give its ranks.
        gap_factors: How many times worse than the model claims each variable's gaps are filled.
        follows: The position of the source whose ranks are nearest to its own, if any is near.
        table_error: Of the same regression on the table alone.
        mean: Of the references that were used. `spread` is their standard deviation.
    """

    name: str
    quantiles: Float[NDArray, "score source"]
    gap_factors: Float[NDArray, " fitted"]
    surrogate: Surrogate
    follows: int | None
    error: float
    table_error: float
    mean: float
    spread: float
    n_references: int
    n_discounted: int

    @classmethod
    def of(
        cls,
        name: str,
        predictors: NDArray,
        values: NDArray,
        typical: NDArray,
        quantiles: NDArray,
        gap_factors: NDArray,
    ) -> tuple["Quantity", NDArray]:
        """The quantity, and the positions of the values that were discounted, outliers first.

        Args:
            predictors: Of the rows, in their order, from `predictors_of`.
            values: The references, with NaN for a gap.
            typical: The predictors of rows drawn from the model.
        """
        n_variables, n_sources = len(gap_factors), quantiles.shape[1]
        families = families_of(
            n_variables, n_sources, predictors.shape[1] - n_variables - 2 * n_sources
        )
        rows = np.flatnonzero(~np.isnan(values))
        codes = rows[find_codes(predictors[rows], values[rows], families)]
        rows = some_of(np.setdiff1d(rows, codes), MOST_REFERENCES)
        _require_enough(name, values[rows], values[codes])
        outliers = rows[find_outliers(predictors[rows], values[rows], families)]
        rows, discounted = np.setdiff1d(rows, outliers), np.r_[outliers, codes]
        predictors, values = predictors[rows], values[rows]

        elsewhere = typical if is_clustered(predictors, n_sources) else None
        regression, held_out = Regression.of(predictors, values, families)
        error, inflation = accuracy_of(regression, held_out, elsewhere)
        table_error = accuracy_of(*Regression.of(predictors, values, families[:1]), elsewhere)[0]
        surrogate = Surrogate.of(regression, inflation, typical, quantiles)
        misfit = np.mean((surrogate(predictors)[0] - regression(predictors)[0]) ** 2)
        error = float(np.sqrt(error**2 + misfit))
        follows = _followed(predictors[:, -n_sources:], values)
        summary = error, table_error, values.mean(), values.std(), len(values), len(discounted)
        return cls(name, quantiles, gap_factors, surrogate, follows, *summary), discounted


def _require_enough(name: str, values: NDArray, codes: NDArray) -> None:
    listed = " and ".join(f"{code:.10g}" for code in np.unique(codes))
    besides = f", not counting {listed}" if listed else ""
    if len(values) < LEAST_REFERENCES:
        raise InputError(
            f"{name!r} has references for {len(values)} row{'s' * (len(values) != 1)} with "
            f"readings{besides}: a calibration needs {LEAST_REFERENCES}."
        )
    if not np.ptp(values):
        raise InputError(f"The references of {name!r} are all the same{besides}: they must differ.")


def _followed(ranks: NDArray, values: NDArray) -> int | None:
    """By rank correlation, since a source is known only up to a monotone change."""
    strengths = np.abs(rank_correlations(ranks, values[:, None]))[:, 0]
    # The best of several sources looks good by chance, among so few rows.
    chance = np.tanh(ndtri(1 - CHANCE / 2 / len(strengths)) / np.sqrt(len(values) - 3))
    return int(strengths.argmax()) if strengths.max() > max(FOLLOWS, chance) else None
