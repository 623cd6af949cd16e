"""Each variable's noise: its level, its growth with the reading, and its heavy tails."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import register_dataclass
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.decoder import Array

# The noise is Gaussian up to this many standard deviations and has power-law tails beyond, so that
# one bad cell cannot drag a row. The tails add less than 0.1% to the density's mass.
TAIL = 3.0
LEAST_SHARE = 0.1  # of the level, where a growing noise would otherwise vanish


@register_dataclass
@dataclass(frozen=True, eq=False)
class Noise:
    """`σᵢ = levelᵢ · (1 + growthᵢ · fᵢ(s))`, and no less than `leastᵢ`."""

    log_level: Float[NDArray, " variable"]
    growth: Float[NDArray, " variable"]
    least: Float[NDArray, " variable"]

    @classmethod
    def constant(cls, level: NDArray) -> "Noise":
        zeros = np.zeros(len(level), np.float32)
        return cls(np.log(level).astype(np.float32), zeros, zeros)

    def __call__(self, fitted: Any) -> Any:
        """The standard deviation of each cell, (variable, row), around JAX or NumPy values."""
        xp = fitted.__array_namespace__()
        shares = xp.maximum(1 + self.growth[:, None] * fitted, LEAST_SHARE)
        return xp.maximum(xp.exp(self.log_level)[:, None] * shares, self.least[:, None])

    def held(self, fitted: Array) -> Array:
        """The same, for training. The decoder must not bend itself to suit the noise's size."""
        least, fitted = jax.lax.stop_gradient((self.least, fitted))
        return replace(self, least=least)(fitted)

    def bounded(self) -> "Noise":
        """With each level just above its least, where its gradient can still raise it."""
        log_level: Any = jnp.maximum(self.log_level, jnp.log(1.001 * self.least))
        return replace(self, log_level=log_level)


def residuals(table: Array, fitted: Array) -> Array:
    xp = table.__array_namespace__()
    return xp.where(xp.isnan(table), 0, table - fitted)


def cell_weights(table: Array, errors: Array, spreads: Array) -> Array:
    """The precision of each cell, which is less in the tails, and none for a gap."""
    xp = table.__array_namespace__()
    return ~xp.isnan(table) / xp.maximum(spreads, xp.abs(errors) / TAIL) ** 2


def cell_energies(errors: Array, spreads: Array) -> Array:
    """`−log p(error)`, less the logarithm of `σ√2π`."""
    xp, squares = errors.__array_namespace__(), (errors / spreads) ** 2
    tails = TAIL**2 * xp.log(xp.maximum(squares / TAIL**2, 1))
    return (xp.minimum(squares, TAIL**2) + tails) / 2
