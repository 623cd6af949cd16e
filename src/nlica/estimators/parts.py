"""What a fit of parts that add up does differently, before its search."""

import numpy as np

from nlica.errors import InputError
from nlica.estimators.prepared import Prepared
from nlica.search.effort import Effort
from nlica.search.parts.search import FOLDS, FoundParts, find_parts, subspace_of_sample

BELOW_ZERO = 5.0  # standard deviations of a variable's noise
MOST_BELOW = 0.05  # of a variable's readings
MOST_NEGATIVE = 0.2  # of the table's sum of squares, where noise about zero has a half
SLIGHT = 0.02  # of the table's largest readings, as a corrected baseline may leave


def search_parts(prepared: Prepared, n_parts: int | None, effort: Effort) -> FoundParts:
    """Refuses a table that is more negative than its noise allows."""
    columns, sample = prepared.columns, prepared.split.sample
    most = min(len(sample) * (FOLDS - 1) // FOLDS - 1, sample.n_variables)
    if n_parts and n_parts > most:
        raise InputError(
            f"{len(sample)} rows of {sample.n_variables} variables that vary on their own can "
            f"show {most} parts at most, not {n_parts}."
        )
    scale = columns.scale[columns.fitted]
    origin = -columns.centre[columns.fitted] / scale
    heights = np.nan_to_num(sample.table - origin)
    values = heights * (scale / scale.max())
    negative = (np.minimum(values, 0) ** 2).sum(axis=0)
    if negative.sum() > MOST_NEGATIVE * (values**2).sum():
        raise _refusal(prepared, negative.argmax())
    space = subspace_of_sample(sample, origin, n_parts)
    is_below = (heights < -BELOW_ZERO * space.level) & (
        values < -SLIGHT * np.quantile(values, 0.99)
    )
    if (shares := is_below.mean(axis=0)).max() > MOST_BELOW:
        raise _refusal(prepared, shares.argmax())
    return find_parts(prepared.split, origin, space, effort)


def _refusal(prepared: Prepared, fitted: np.integer) -> InputError:
    column = prepared.columns.fitted[fitted]
    return InputError(
        f"Column {prepared.variables[column]!r} is clearly negative, down to "
        f"{prepared.columns.seen[0, column]:.3g}, so it is no sum of parts. Give the table as it "
        "was before any centring or derivative, or fit it without nonnegative."
    )
