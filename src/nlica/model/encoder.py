"""A quick guess at the sources of a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jax.tree_util import register_dataclass
from jaxtyping import Float
from numpy.typing import NDArray


@register_dataclass
@dataclass(frozen=True, eq=False)
class Encoder:
    """A linear term plus two layers of SiLU units. Rows lie along the last axis."""

    slopes: Float[NDArray, "output variable"]
    offset: Float[NDArray, "output 1"]
    first: Float[NDArray, "hidden variable"]
    first_biases: Float[NDArray, "hidden 1"]
    second: Float[NDArray, "hidden hidden"]
    second_biases: Float[NDArray, "hidden 1"]
    readout: Float[NDArray, "output hidden"]

    @classmethod
    def starting_at(cls, slopes: NDArray, rng: np.random.Generator, width: int) -> "Encoder":
        """The linear map `slopes`, free to bend."""
        n_outputs, n_variables = slopes.shape
        arrays = (
            slopes,
            np.zeros((n_outputs, 1)),
            rng.normal(size=(width, n_variables)) / np.sqrt(n_variables),
            np.zeros((width, 1)),
            rng.normal(size=(width, width)) / np.sqrt(max(width, 1)),
            np.zeros((width, 1)),
            np.zeros((n_outputs, width)),
        )
        return cls(*(array.astype(np.float32) for array in arrays))

    @classmethod
    def linear(cls, slopes: NDArray) -> "Encoder":
        return cls.starting_at(slopes, np.random.default_rng(0), width=0)

    def __call__(self, table: Any) -> Any:
        """The outputs, (output, row), of a JAX or NumPy table, (variable, row)."""
        hidden = silu(self.first @ table + self.first_biases)
        hidden = silu(self.second @ hidden + self.second_biases)
        return self.offset + self.slopes @ table + self.readout @ hidden

    def followed_by(self, matrix: Float[NDArray, "new output"], origin: NDArray) -> "Encoder":
        """The encoder of `matrix @ (output − origin)`."""
        matrix = matrix.astype(np.float32)
        return replace(
            self,
            slopes=matrix @ self.slopes,
            offset=matrix @ (self.offset - origin.astype(np.float32)[:, None]),
            readout=matrix @ self.readout,
        )


def silu(values: Any) -> Any:
    half = values / 2
    return half + half * values.__array_namespace__().tanh(half)
