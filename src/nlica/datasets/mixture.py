"""What every generator returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Mixture:
    """A simulated table and the truth behind it.

    Attributes:
        table: The observations, (row, variable).
        sources: What was mixed, (row, source).
        support: Which source drives which variable, (variable, source).
        conditions: Each row's label, if the generator has any.
    """

    table: NDArray[np.float64]
    sources: NDArray[np.float64]
    support: NDArray[np.bool_]
    conditions: NDArray[np.str_] | None = field(default=None, kw_only=True)
