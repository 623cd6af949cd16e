"""Möbius maps: beyond two dimensions, the only ones that keep every angle (Liouville)."""

from dataclasses import dataclass
from typing import Any

from jaxtyping import Float


@dataclass(frozen=True, eq=False)
class Moebius:
    """`x = bend(shift + rotation·s, curvature)`, of one point or of rows, in NumPy or JAX.

    Attributes:
        curvature: Points at the pole, which the map sends to infinity, and has the reciprocal of
            its distance for a length. Zero gives a rigid motion.
        rotation: An orthogonal matrix.
        shift: Where the origin lies before bending.
    """

    curvature: Float[Any, " source"]
    rotation: Float[Any, "source source"]
    shift: Float[Any, " source"]

    def __call__(self, sources: Any) -> Any:
        return bend(self._placed(sources), self.curvature)

    def inverse(self, variables: Any) -> Any:
        return (bend(variables, -self.curvature) - self.shift) @ self.rotation

    def log_determinant(self, sources: Any) -> Any:
        """`log |det ∂x/∂s|`."""
        log = sources.__array_namespace__().log
        return -sources.shape[-1] * log(shrinkage(self._placed(sources), self.curvature))

    def jacobian(self, sources: Any) -> Any:
        """`∂x/∂s`, (..., variable, source)."""
        points, curvature = self._placed(sources), self.curvature
        bent = bend(points, curvature)
        shrinkage_gradient = 2 * (curvature @ curvature * points - curvature)
        unscaled = (
            self.rotation
            - 2 * curvature[:, None] * (points @ self.rotation)[..., None, :]
            - bent[..., :, None] * (shrinkage_gradient @ self.rotation)[..., None, :]
        )
        return unscaled / shrinkage(points, curvature)[..., None, None]

    def _placed(self, sources: Any) -> Any:
        return self.shift + sources @ self.rotation.T


def bend(points: Any, curvature: Any) -> Any:
    """`(x − c|x|²) / q`. The opposite curvature undoes it."""
    squares = (points**2).sum(axis=-1, keepdims=True)
    return (points - curvature * squares) / shrinkage(points, curvature)[..., None]


def shrinkage(points: Any, curvature: Any) -> Any:
    """`q = 1 − 2c·x + |c|²|x|²`: how many times `bend` shortens every length at these points."""
    return 1 - 2 * points @ curvature + curvature @ curvature * (points**2).sum(axis=-1)
