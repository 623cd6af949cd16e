"""The flow of a table: a bend of each variable, coupling blocks, and a last linear layer."""

import equinox as eqx
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.stats import ortho_group

from nlica.model.coupling import Array, CouplingFlow, chain

KNEES = np.linspace(-2, 2, 6)
KNEE_WIDTH = 0.5


class Bends(eqx.Module):
    """Hyperbolas `y = x + a √((x − knee)² + width²)`, with `|a| < 1`, one after another.

    A coupling cannot bend one variable alone without borrowing another, which fills the Jacobian.
    """

    strengths: Float[NDArray, "bend variable 1"]
    knees: Float[NDArray, "bend variable 1"]
    log_widths: Float[NDArray, "bend variable 1"]

    @classmethod
    def straight(cls, n_variables: int) -> "Bends":
        zeros = np.zeros((len(KNEES), n_variables, 1), np.float32)
        return cls(zeros, zeros + np.array(KNEES, np.float32)[:, None, None], zeros.copy())

    def __call__(self, values: Array) -> tuple[Array, Array]:
        return chain(Bends._bend, self, values, reverse=False)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        return chain(Bends._unbend, self, values, reverse=True)

    def _bend(self, values: Array) -> tuple[Array, Array]:
        xp, strength, width = self._shape(values)
        radius = xp.sqrt((values - self.knees) ** 2 + width**2)
        slopes = 1 + strength * (values - self.knees) / radius
        return values + strength * radius, xp.log(slopes).sum(axis=0)

    def _unbend(self, values: Array) -> tuple[Array, Array]:
        xp, strength, width = self._shape(values)
        offsets, rest = values - self.knees, 1 - strength**2
        radius = xp.sqrt(offsets**2 + rest * width**2)
        slopes = (1 - strength * offsets / radius) / rest
        return self.knees + (offsets - strength * radius) / rest, xp.log(slopes).sum(axis=0)

    def _shape(self, values: Array) -> tuple[Array, Array, Array]:
        # In the values' precision, so that the inverse is exact in double precision too.
        xp, kind = values.__array_namespace__(), values.real.dtype
        strength, log_width = self.strengths.astype(kind), self.log_widths.astype(kind)
        return xp, xp.tanh(strength), KNEE_WIDTH * xp.exp(log_width)


class TableFlow(eqx.Module):
    """One that preserves volume has no bends, and its matrix is scaled to a determinant of ±1."""

    bends: Bends | None
    couplings: CouplingFlow
    matrix: Float[NDArray, "variable variable"]

    @classmethod
    def around(cls, couplings: CouplingFlow, rng: np.random.Generator) -> "TableFlow":
        """As in GLOW, the matrix starts as a random rotation, which favours no variable."""
        n = couplings.blocks.shuffle.shape[1]
        bends = None if couplings.blocks.preserves_volume else Bends.straight(n)
        return cls(bends, couplings, ortho_group.rvs(n, random_state=rng).astype(np.float32))

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The mapped values, and each row's `log |det J|`."""
        matrix, linear = self._linear(values)
        values, bent = (values, 0) if self.bends is None else self.bends(values)
        values, coupled = self.couplings(values)
        return matrix @ values, bent + coupled + linear

    def inverse(self, values: Array) -> tuple[Array, Array]:
        matrix, linear = self._linear(values)
        values = values.__array_namespace__().linalg.inv(matrix) @ values
        values, coupled = self.couplings.inverse(values)
        values, bent = (values, 0) if self.bends is None else self.bends.inverse(values)
        return values, bent + coupled - linear

    def _linear(self, values: Array) -> tuple[Array, Array]:
        xp = values.__array_namespace__()
        matrix = xp.asarray(self.matrix, values.real.dtype)
        log_determinant = xp.linalg.slogdet(matrix)[1]
        if self.bends is None:
            return matrix * xp.exp(-log_determinant / len(matrix)), 0
        return matrix, log_determinant
