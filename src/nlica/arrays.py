"""Arrays as users give them."""

from typing import Any

import numpy as np


def unmasked(values: Any) -> Any:
    """NaN for each masked cell of a masked array, whose mask NumPy would drop. Else as it is."""
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values
