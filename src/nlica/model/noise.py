"""Each variable's own noise: its level, its growth with the reading, its tails and its bounds."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import register_dataclass
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.decoder import Array
from nlica.model.dynamics import Dynamics

# The noise is Gaussian up to this many standard deviations and has power-law tails beyond, so that
# one bad cell cannot drag a row. The tails add less than 0.1% to the density's mass.
TAIL = 3.0
LEAST_SHARE = 0.1  # of the level, where a growing noise would otherwise vanish
AT_BOUND = 1e-3  # standard deviations, which allow for rounding


@register_dataclass
@dataclass(frozen=True, eq=False)
class Noise:
    """`σᵢ = levelᵢ · (1 + growthᵢ · fᵢ(s))`, and no less than `floorᵢ`.

    Attributes:
        bounds: A reading at one is censored. NaN for none, and None if no variable has any.
        dynamics: Those of the errors over `σ`, since a sensor's own noise may be slow too.
    """

    log_level: Float[NDArray, " variable"]
    growth: Float[NDArray, " variable"]
    floor: Float[NDArray, " variable"]
    bounds: Float[NDArray, "2 variable"] | None = None
    dynamics: Dynamics | None = None

    @classmethod
    def constant(cls, level: NDArray, bounds: NDArray | None = None) -> "Noise":
        zeros = np.zeros(len(level), np.float32)
        return cls(np.log(level).astype(np.float32), zeros, zeros, bounds)

    def __call__(self, predicted: Any) -> Any:
        """The standard deviation of each cell, (variable, row), around JAX or NumPy values."""
        xp = predicted.__array_namespace__()
        shares = xp.maximum(1 + self.growth[:, None] * predicted, LEAST_SHARE)
        return xp.maximum(xp.exp(self.log_level)[:, None] * shares, self.floor[:, None])

    def detached(self, predicted: Array) -> Array:
        """The same, for training. The decoder must not bend itself to suit the noise's size."""
        floor, predicted = jax.lax.stop_gradient((self.floor, predicted))
        return replace(self, floor=floor)(predicted)

    def projected(self) -> "Noise":
        """With each level just above its floor, where its gradient can still raise it."""
        log_level: Any = jnp.maximum(self.log_level, jnp.log(1.001 * self.floor))
        return replace(self, log_level=log_level)

    def censored_sides(self, table: Array) -> Array:
        """−1 for a cell at its lower bound, 1 for one at its upper bound, and otherwise 0."""
        assert self.bounds is not None
        low, high = (abs(table - bound[:, None]) < AT_BOUND for bound in self.bounds)
        return high.astype(table.dtype) - low


class Residuals:
    """The cells of a table, (variable, row), against their predictions. A gap has no weight.

    A censored cell has the likelihood `Φ(t)`, where the prediction lies `t` standard deviations
    past the bound. `−log Φ(t)` is close to `½ max(1 − t, 0)²`. So the cell acts as a measurement
    one standard deviation past the bound, until the prediction has passed that.
    """

    def __init__(self, noise: Noise, table: Array, predicted: Array, scales: Array) -> None:
        self._xp, self.scales = table.__array_namespace__(), scales
        self.is_active = self.is_measured = ~self._xp.isnan(table)
        errors = table - predicted
        if noise.bounds is not None:
            sides = noise.censored_sides(table)
            errors = errors + sides * scales
            self.is_active = self.is_active & (sides * errors >= 0)
            self.is_measured = self.is_measured & (sides == 0)
        self.errors = self._xp.where(self.is_active, errors, 0)

    @property
    def weights(self) -> Array:
        """The precision of each cell, which is less in the tails."""
        return self.is_active / self._xp.maximum(self.scales, abs(self.errors) / TAIL) ** 2

    @property
    def energies(self) -> Array:
        return cell_energies(self.errors, self.scales)

    @property
    def log_normaliser(self) -> Array:
        """Each row's `Σ log(σ√2π)`."""
        return (self.is_measured * self._xp.log(self.scales * math.sqrt(2 * math.pi))).sum(axis=0)


def cell_energies(errors: Array, scales: Array) -> Array:
    """`−log p(error)`, less the logarithm of `σ√2π`."""
    xp, squares = errors.__array_namespace__(), (errors / scales) ** 2
    tails = TAIL**2 * xp.log(xp.maximum(squares / TAIL**2, 1))
    return (xp.minimum(squares, TAIL**2) + tails) / 2
