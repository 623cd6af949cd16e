"""Which sources act nearly linearly. Only there does a shape say whether a source is a blend."""

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

LINEAR_SHARE = 0.7


def is_straight(jacobians: Float[NDArray, "row variable source"]) -> Bool[NDArray, " source"]:
    """The most sources for which the mean Jacobian holds that share of the mean square."""
    linear = (jacobians.mean(axis=0) ** 2).sum(axis=0)
    whole = (jacobians**2).mean(axis=0).sum(axis=0) + 1e-12
    order = np.argsort(-linear / whole)
    return (linear[order].cumsum() >= LINEAR_SHARE * whole[order].cumsum())[np.argsort(order)]
