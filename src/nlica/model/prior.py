"""The distribution of the latent variables."""

from dataclasses import dataclass
from functools import cached_property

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
    """Independent components, each with a shape, and perhaps a past and a condition.

    They are the latent variables, unless those have a `correlation` R. Then `s = R^½ u`, and the
    shapes and the dynamics are those of `u`: the uncorrelated variables that are nearest to `s`.

    Attributes:
        shapes: Those of the decoder's coordinates, under which a row's mode is searched for.
        flow: From those coordinates to the latent variables. Without one, they are the same.
        dynamics: Those of the latent variables, if the rows had an order or conditions.
        amounts: Where each has its true zero, if they are parts that add up.
        correlation: That of the latent variables, if they are not independent. Not with a flow.
    """

    shapes: Shapes
    flow: Flow | None = None
    dynamics: Dynamics | None = None
    amounts: Amounts | None = None
    correlation: Float[NDArray, "latent latent"] | None = None

    @classmethod
    def normal(cls, n_latents: int) -> "Prior":
        return cls(Shapes.normal(n_latents))

    @cached_property
    def root(self) -> Float[NDArray, "latent latent"]:
        """`R^½`, the symmetric one, which does not depend on the latent variables' order."""
        if self.correlation is None:
            return np.eye(len(self.shapes.means))
        values, axes = np.linalg.eigh(self.correlation)
        return axes * np.sqrt(values) @ axes.T

    def whitened(self, latents: NDArray) -> NDArray:
        """The components `u` of (row, latent) values."""
        return latents if self.correlation is None else latents @ np.linalg.inv(self.root)

    def coloured(self, components: NDArray) -> NDArray:
        """The inverse of `whitened`. It also turns slopes along `s` into slopes along `u`."""
        if self.correlation is None:
            return components
        return components @ self.root.astype(components.dtype)

    def log_prob(self, coordinates: NDArray, context: Context | None = None) -> NDArray:
        """The log-density of each row's coordinates, alone or given its context."""
        components = self.whitened(coordinates)
        latents = self.flow(coordinates) if self.flow else components
        if self.flow and self.flow.shapes:
            marginal = self.flow.shapes
            density = marginal.log_density(latents.T).sum(axis=0)
            density += self.flow.log_determinant(coordinates)
        else:
            marginal = self.shapes
            density = marginal.compact().log_density(components.T).sum(axis=0)
            if self.correlation is not None:
                density -= np.linalg.slogdet(self.root)[1]
        if self.dynamics and context:
            density = density + self.dynamics.log_ratio(latents, context, marginal)
        return np.asarray(density)

    def permuted(self, permutation: NDArray) -> "Prior":
        """That of `latents @ permutation`, without the dynamics, which are learned last."""
        if self.flow:
            return Prior(self.shapes, self.flow.permuted(permutation))
        shapes = self.shapes.permuted(permutation)
        if self.correlation is None:
            return Prior(shapes)
        return Prior(shapes, correlation=permutation.T @ self.correlation @ permutation)
