"""Linear algebra with a matrix for each row."""

from jaxtyping import Float
from numpy.typing import NDArray


def times(
    matrices: Float[NDArray, "row m n"], vectors: Float[NDArray, "row n"]
) -> Float[NDArray, "row m"]:
    return (matrices @ vectors[..., None])[..., 0]
