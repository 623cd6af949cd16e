"""A validated support, with the user's names."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nlica.arrays import unmasked
from nlica.errors import InputError
from nlica.identifiability.condition import default_names

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Pattern:
    drives: Mask  # (variable, source)
    variables: list[Hashable]
    sources: list[Hashable]

    def name_variables(self, rows: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(self.variables[row] for row in rows)

    def name_sources(self, columns: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(self.sources[column] for column in columns)


def as_pattern(support: ArrayLike | pd.DataFrame) -> Pattern:
    cells = np.asarray(unmasked(support), dtype=object)
    if cells.ndim != 2 or cells.size == 0:
        raise InputError(
            "A support needs a row for each variable and a column for each source, "
            f"but this one has shape {cells.shape}."
        )
    if isinstance(support, pd.DataFrame):
        variables, sources = list(support.index), list(support.columns)
    else:
        variables, sources = default_names(*cells.shape)
    _check_distinct(variables, "variables")
    _check_distinct(sources, "sources")
    for (row, column), cell in np.ndenumerate(cells):
        if not (isinstance(cell, Real | np.bool_) and cell in (0, 1)):
            content = repr(cell) if isinstance(cell, str) else cell
            raise InputError(
                f"A support holds only 0 and 1, but variable {variables[row]!r} "
                f"has {content} for source {sources[column]!r}."
            )
    return Pattern(cells.astype(bool), list(variables), list(sources))


def _check_distinct(names: Iterable[Hashable], kind: str) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"The support has {count} {kind} named {name!r}.")


def shared_counts(drives: Mask) -> NDArray[np.int64]:
    """How many variables each two sources share; the diagonal counts each source's variables."""
    columns = drives.astype(float)  # only floating-point products use BLAS
    return (columns.T @ columns).astype(np.int64)


def private_counts(drives: Mask) -> NDArray[np.int64]:
    """How many variables each source drives alone."""
    return drives[drives.sum(axis=1) == 1].sum(axis=0)
