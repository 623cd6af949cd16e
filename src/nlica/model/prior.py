"""The distribution of the latent variables."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.dynamics import Dynamics
from nlica.model.flow import Flow
from nlica.model.shapes import Shapes
from nlica.stats.context import Context


@dataclass(frozen=True, eq=False)
class Amounts:
    """Latent variables that are cut off below: each is an amount, `unit · (latent − zero)`."""

    zero: Float[NDArray, " latent"]
    unit: Float[NDArray, " latent"]


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent latent variables, each with a shape, and perhaps a past and a condition.

    Attributes:
        shapes: Those of the decoder's coordinates, under which a row's mode is searched for.
        flow: From those coordinates to the latent variables. Without one, they are the same.
        dynamics: Those of the latent variables, if the rows had an order or conditions.
        amounts: Where each has its true zero, if they are parts that add up.
        correlation: That of the latent variables, if they are not independent.
    """

    shapes: Shapes
    flow: Flow | None = None
    dynamics: Dynamics | None = None
    amounts: Amounts | None = None
    correlation: Float[NDArray, "latent latent"] | None = None

    @classmethod
    def normal(cls, n_latents: int) -> "Prior":
        return cls(Shapes.normal(n_latents))

    def log_prob(self, coordinates: NDArray, context: Context | None = None) -> NDArray:
        """The log-density of each row's coordinates, alone or given its context."""
        latents = self.flow(coordinates) if self.flow else coordinates
        if self.flow and self.flow.shapes:
            marginal = self.flow.shapes
            density = marginal.log_density(latents.T).sum(axis=0)
            density += self.flow.log_determinant(coordinates)
        else:
            marginal = self.shapes
            density = marginal.compact().log_density(coordinates.T).sum(axis=0)
        if self.dynamics and context:
            density = density + self.dynamics.log_ratio(latents, context, marginal)
        return np.asarray(density)

    def permuted(self, permutation: NDArray) -> "Prior":
        """That of `latents @ permutation`, without the dynamics, which are learned last."""
        if self.flow:
            return Prior(self.shapes, self.flow.permuted(permutation))
        return Prior(self.shapes.permuted(permutation))
