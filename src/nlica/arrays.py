"""Arrays as users give them."""

from typing import Any

import numpy as np
import pandas as pd

READ_OPTIONS = "read_table"  # the key in a data frame's `attrs` for the options that read it


def unmasked(values: Any) -> Any:
    """NaN for each masked cell of a masked array, whose mask NumPy would drop. Else as it is."""
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values


def as_pandas(values: Any) -> Any:
    """A Polars frame or series as pandas' own, which needs no Arrow. Else as it is."""
    if not type(values).__module__.startswith("polars"):
        return values
    if hasattr(values, "columns"):
        return pd.DataFrame({name: values[name].to_numpy() for name in values.columns})
    return pd.Series(values.to_numpy(), name=values.name or None)
