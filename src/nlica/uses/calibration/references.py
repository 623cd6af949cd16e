"""The references that a user gives, as numbers."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.arrays import as_pandas, unmasked
from nlica.errors import InputError


def references_of(references: object, n_rows: int) -> dict[str, NDArray]:
    """Each quantity's values by its name, with NaN for a gap."""
    try:
        frame = pd.DataFrame(as_pandas(unmasked(references)))
    except (ValueError, TypeError) as error:
        raise InputError(f"The references must be a table: {error}") from None
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.rename(columns=lambda place: f"q{place + 1}")
    names = list(map(str, frame.columns))
    if len(frame) != n_rows or not names:
        raise InputError(
            f"There are {n_rows:,} rows, but {len(frame) * bool(names):,} of references: "
            "give one for each, with a gap where nothing was measured."
        )
    taken = pd.Index([*names, *(f"{name}_se" for name in names)])
    if taken.has_duplicates:
        raise InputError(f"Two results would be named {taken[taken.duplicated()][0]!r}.")
    return {name: _numbers(name, frame.iloc[:, k]) for k, name in enumerate(names)}


def _numbers(name: str, column: pd.Series) -> NDArray:
    try:
        values = column.astype(object).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"The references of {name!r} hold something other than numbers.") from None
    if np.isinf(values).any():
        raise InputError(f"{name!r} is infinite in row {np.isinf(values).argmax() + 1}.")
    return values
