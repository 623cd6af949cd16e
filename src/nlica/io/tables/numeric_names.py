"""Tell a header of numbers, such as wavelengths, from a first row of values."""

import numpy as np

from nlica.errors import InputError
from nlica.io.tables.cells import to_number

MIN_ROWS, ROWS_COMPARED = 5, 200
YEARS = range(1950, 2050)
LONG_RUN = 8  # so many values are in order by chance once in 20,000 rows


def holds_numeric_names(
    number: int, cells: list[str], below: list[list[str]], *, has_heading: bool
) -> bool:
    """Names run in order and are unlike the values below. One sign without the other is refused.

    `has_heading` says that another cell of the row looks like the name of its column.
    """
    first = np.array([to_number(cell) for cell in cells])
    rest = np.array([[to_number(cell) for cell in row] for row in below[:ROWS_COMPARED]])
    if not len(rest):
        return False
    known = np.isfinite(first) & np.isfinite(rest).any(axis=0)
    first, rest = first[known], rest[:, known]
    if len(set(first)) < max(len(first), 2):
        return False
    in_order = _is_in_order(first)
    if in_order and has_heading:
        return True
    counts_columns = np.array_equal(first, np.arange(len(first)))
    unlike = _is_unlike(first, rest) & (len(rest) >= MIN_ROWS or counts_columns)
    if in_order and unlike.mean() > 0.5 and (len(first) > 2 or counts_columns):
        return True
    is_years = np.isin(first, YEARS).all() and np.isin(rest, YEARS).mean() < 0.5
    is_scale = len(first) > 3 and _is_even(first) and not all(map(_is_even, rest))
    is_only_run = len(first) >= LONG_RUN and in_order and not any(map(_is_in_order, rest))
    if unlike.all() or is_scale or is_only_run or (is_years and in_order):
        raise InputError(
            f"row {number} could hold either column names or values, "
            "so put a line of names that begin with a letter in its place or above it"
        )
    return False


def _is_unlike(first: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """For each column: far outside its range, or whole where the rest are fractions."""
    low, high = np.nanmin(rest, axis=0), np.nanmax(rest, axis=0)
    is_far = (first < low - 2 * (high - low)) | (first > high + 2 * (high - low))
    is_fractional = (rest % 1 > 0).sum(axis=0) > 0.8 * np.isfinite(rest).sum(axis=0)
    return is_far | (is_fractional & (first % 1 == 0).all())


def _is_in_order(values: np.ndarray) -> bool:
    return bool(abs(np.sign(np.diff(values)).sum()) == len(values) - 1)


def _is_even(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[0], rtol=1e-6, atol=0))
