"""What the rows before a row, and its condition, say of a value in it.

    u(t) = mean(g) + Σₗ aₗ u(t − l) + scale(g) · e(t)        l in `LAGS`

`u` is the value in its own standard deviations, `g` is the row's group in its `Context`, and the
innovation `e` has a learned shape.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.shapes import Shapes
from nlica.stats.context import LEAST_SCALE, Context


@dataclass(frozen=True, eq=False)
class Dynamics:
    """An autoregression for each column, with a mean and a scale for each group of rows.

    Attributes:
        deviations: Each column's standard deviation.
        innovations: The shape of each column's `e`.
    """

    deviations: Float[NDArray, " column"]
    coefficients: Float[NDArray, "column lag"]
    means: Float[NDArray, "column group"]
    scales: Float[NDArray, "column group"]
    innovations: Shapes

    @classmethod
    def learned(cls, values: NDArray, context: Context, is_training: NDArray) -> "Dynamics":
        """Of (row, column) values. The other rows serve only as the past of the training ones."""
        deviations = np.maximum(values[is_training].std(axis=0, dtype=float), 1e-6)
        columns, weights = np.ascontiguousarray((values / deviations).T), is_training * 1.0
        coefficients = np.array([context.autoregression(column, weights) for column in columns])
        errors = _errors(columns, coefficients, context)
        centred = context.centred(errors, weights)
        row_scales = np.array([context.scales(column**2, is_training) for column in centred])
        scores = (centred / row_scales)[:, is_training]
        row_scales *= np.maximum(scores.std(axis=1, keepdims=True), 1 / 2)
        means, scales = np.ones((2, len(columns), context.groups.max() + 1))
        means[:, context.groups], scales[:, context.groups] = errors - centred, row_scales
        finest = np.minimum(LEAST_SCALE / np.median(row_scales, axis=1), 1) ** 2
        return cls(deviations, coefficients, means, scales, Shapes.learned(scores.T, finest))

    @property
    def is_ordered(self) -> bool:
        return bool(self.coefficients.size)

    @property
    def usual_scales(self) -> Float[NDArray, " column"]:
        """Those of a row with a past, over all conditions. A group with no rows holds ones."""
        with_past = self.scales[:, 1::2]
        seen = with_past[:, (with_past != 1).any(axis=0)]
        return np.sqrt(((seen if seen.size else self.scales) ** 2).mean(axis=1))

    def log_ratio(self, values: NDArray, context: Context, marginal: Shapes) -> NDArray:
        """Each row's `Σ w · (log p(u | context) − log p(u))`, from (row, column) values.

        The values are estimates, of variables whose variance is 1. Each counts by the share `w` of
        that variance which they show.
        """
        columns = np.ascontiguousarray((values / self.deviations).T)
        errors = _errors(columns, self.coefficients, context) - self.means[:, context.groups]
        scales = self.scales[:, context.groups]
        given = self.innovations.compact().log_density(errors / scales) - np.log(scales)
        return np.minimum(self.deviations**2, 1) @ (given - marginal.compact().log_density(columns))


def _errors(columns: NDArray, coefficients: NDArray, context: Context) -> NDArray:
    pairs = zip(columns, coefficients, strict=True)
    return np.array([column - lagged @ context.past(column) for column, lagged in pairs])
