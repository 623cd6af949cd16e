"""Between a table's own units and standardised ones, for a map that needs every column."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.errors import InputError

FARTHEST = 1e4  # standard deviations; beyond it a square would overflow float32 in the sums


@dataclass(frozen=True, eq=False)
class Units:
    centre: Float[NDArray, " variable"]
    scale: Float[NDArray, " variable"]

    @classmethod
    def of(cls, table: NDArray, names: list[str]) -> "Units":
        is_constant = ~(np.fmax.reduce(table) > np.fmin.reduce(table))
        if is_constant.any():
            raise InputError(f"Column {names[is_constant.argmax()]!r} is constant.")
        return cls(np.nanmean(table, axis=0), np.nanstd(table, axis=0))

    def standardise(self, table: NDArray) -> NDArray:
        return np.clip((table - self.centre) / self.scale, -FARTHEST, FARTHEST)

    def restore(self, standardised: NDArray) -> NDArray:
        return self.centre + self.scale * standardised
