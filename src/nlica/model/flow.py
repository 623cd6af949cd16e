"""An invertible network between the decoder's coordinates and the sources, for a deep mixing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.coupling import CouplingFlow
from nlica.model.shapes import Shapes

STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Flow:
    """`s = (coupling(z) − centre) @ matrix`. Rows lie along the first axis.

    Attributes:
        shapes: Those of `s`, by which `p(z) = p(s) |det ∂s/∂z|`. None if they were not kept.
    """

    coupling: CouplingFlow
    centre: Float[NDArray, " latent"]
    matrix: Float[NDArray, "latent latent"]
    shapes: Shapes | None

    def __call__(self, coordinates: NDArray) -> NDArray:
        return (self.coupling(coordinates.T.astype(float))[0].T - self.centre) @ self.matrix

    def inverse(self, latents: NDArray) -> NDArray:
        return self.coupling.inverse((latents @ np.linalg.inv(self.matrix) + self.centre).T)[0].T

    def log_determinant(self, coordinates: NDArray) -> NDArray:
        return self.coupling(coordinates.T.astype(float))[1] + np.linalg.slogdet(self.matrix)[1]

    def permuted(self, permutation: NDArray) -> "Flow":
        shapes = self.shapes and self.shapes.permuted(permutation)
        return replace(self, matrix=self.matrix @ permutation, shapes=shapes)


def finite_differences(function: Callable[[NDArray], NDArray], rows: NDArray) -> NDArray:
    """The Jacobian, (row, output, input), in double precision."""
    here, steps = function(rows), STEP * np.eye(rows.shape[1])
    return np.stack([function(rows + step) - here for step in steps], axis=-1) / STEP
