"""What the user already knows of the support."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.preparation.columns import Columns

NO_NAMES = (
    "but the table's columns have no names: give them names as text, or match the support's rows "
    "by position with reset_index(drop=True)"
)


def known_support(
    support: Any, variables: list[str], *, has_names: bool
) -> tuple[NDArray, list[str] | None]:
    """1, 0 or NaN for each variable and source, and the sources' names if they have any.

    A data frame's rows are matched by name, and a variable without a row is unknown.
    """
    names = None
    if isinstance(support, pd.DataFrame):
        if not isinstance(support.columns, pd.RangeIndex):
            names = [str(name) for name in support.columns]
            _refuse_repeats(names, "source")
        if not isinstance(support.index, pd.RangeIndex):
            support = _in_order(support, variables, has_names=has_names)
    try:
        cells = pd.DataFrame(support).to_numpy(object, copy=True, na_value=np.nan)
        known = np.where(cells == "", np.nan, cells).astype(float)
    except (TypeError, ValueError):
        raise InputError("The support must be a table of 1, 0 and blank (NaN).") from None
    if len(known) != len(variables) or not known.size:
        raise InputError(
            f"The support needs a row for each of the {len(variables)} variables and a column for "
            f"each source, but its shape is {known.shape}."
        )
    if (is_bad := ~np.isnan(known) & ~np.isin(known, (0, 1))).any():
        row, column = np.argwhere(is_bad)[0]
        raise InputError(
            f"The support has {known[row, column]:g} for {variables[row]!r}: write 1, 0 or blank."
        )
    if (is_idle := (known == 0).all(axis=0)).any():
        name = names[is_idle.argmax()] if names else f"s{is_idle.argmax() + 1}"
        raise InputError(f"The support lets source {name!r} drive no variable.")
    return known, names


def known_of_fitted(known: NDArray, columns: Columns, variables: list[str]) -> NDArray:
    """The rows of the fitted columns. What is said of a copy is said of its original."""
    merged = known[columns.fitted]
    for copy, original in columns.copies.items():
        if (merged[original] + known[copy] == 1).any():
            raise InputError(
                f"The support differs between {variables[columns.fitted[original]]!r} and "
                f"{variables[copy]!r}, although one is a copy of the other."
            )
        merged[original] = np.fmax(merged[original], known[copy])
    return merged


def contradictions(
    known: NDArray, is_moved: NDArray, variables: list[str]
) -> list[list[str | int]]:
    """A note for each source that does other than was said: its position, and then the text.

    A 0 on a total cannot be enforced.
    """
    faults = (
        ("barely moves", "does", (known == 1) & ~is_moved),
        ("moves", "does not", (known == 0) & is_moved),
    )
    return [
        [
            source,
            f" {deed} {', '.join(repr(variables[k]) for k in np.flatnonzero(cells))}, "
            f"although the support says that it {said}.",
        ]
        for deed, said, is_fault in faults
        for source, cells in enumerate(is_fault.T)
        if cells.any()
    ]


def _in_order(support: pd.DataFrame, variables: list[str], *, has_names: bool) -> pd.DataFrame:
    rows = [str(name) for name in support.index]
    _refuse_repeats(rows, "variable")
    if strangers := [name for name in rows if name not in variables]:
        cause = "which is not among the variables" if has_names else NO_NAMES
        raise InputError(f"The support names {strangers[0]!r}, {cause}.")
    return support.set_axis(rows).reindex(variables)


def _refuse_repeats(names: list[str], what: str) -> None:
    if (is_repeat := pd.Index(names).duplicated()).any():
        raise InputError(f"The support names the {what} {names[is_repeat.argmax()]!r} twice.")
