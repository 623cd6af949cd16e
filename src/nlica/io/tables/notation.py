"""How a file writes its numbers, and their conversion."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.cells import (
    OTHER_MARK,
    decimal_marks,
    is_doubtful,
    is_missing,
    is_number,
    is_quantity,
    to_number,
)
from nlica.io.tables.grid import Grid

_HUNDREDS = re.compile(r"-?[1-9][0-9]{2}")
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Notation:
    decimal: str
    grouped: Collection[str]  # the columns in which the other mark may separate thousands
    missing: Collection[str]
    notes: list[str]

    def convert(self, name: str, column: pd.Series) -> np.ndarray:
        """A column as floats, or an error that names the first cell that is not one."""
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float)
        else:
            codes, cells = pd.factorize(column.fillna(""))
            values = np.array([self._value(name, cell.strip()) for cell in cells.tolist()])[codes]
        if (wrong := np.isinf(values)).any():
            row = wrong.argmax()
            raise self._refusal(name, column.index[row], str(column.iloc[row]).strip())
        for code in filter(is_number, self.missing):
            number = to_number(code)
            # The second form is the code as single precision stores it.
            values = np.where(np.isin(values, (number, _single(number))), np.nan, values)
        return values

    def _value(self, name: str, cell: str) -> float:
        """NaN for a gap, and infinity for what cannot be read."""
        if is_missing(cell, self.missing):
            return math.nan
        if OTHER_MARK[self.decimal] in cell and is_doubtful(cell) and name not in self.grouped:
            return math.inf
        number = to_number(cell, self.decimal)
        return math.inf if math.isnan(number) else number

    def _refusal(self, name: str, row: int, cell: str) -> InputError:
        where = f"column {name!r} has {cell[:40]!r} in row {row}"
        if math.isfinite(to_number(cell)):
            mark = _MARK_NAMES[self.decimal]
            return InputError(f"{where}, but the decimal mark of the table is a {mark}")
        if is_quantity(cell) and re.match(r"[-+]?[$€£¥]|[A-Z]{3} |[-+]?\d.*\D$", cell):
            return InputError(f"{where}, so save it as plain numbers, without units or symbols")
        return InputError(
            f"{where}, which is not a finite number: correct it, or pass it to --missing"
        )


def _single(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def find_notation(
    grid: Grid, samples: Mapping[str, Mapping[int, str]], missing: Collection[str]
) -> Notation:
    """Decide from each variable's first cells, by row number."""
    marks = (decimal_marks(cell) for cells in samples.values() for cell in cells.values())
    votes = Counter(mark for mark in marks if len(mark) == 1)
    decimal = grid.decimal or max(votes, key=votes.__getitem__, default=None)
    if decimal is None:
        return _customary_notation(grid.delimiter, samples, missing)
    other = OTHER_MARK[decimal]
    grouped = [name for name, cells in samples.items() if _may_group(cells.values(), decimal)]
    notes = ["Read the comma as the decimal mark."] if decimal == "," else []
    notes += [
        f"Read the {_MARK_NAMES[other]} in {name!r} as a separator of thousands."
        for name in grouped
        if any(other in cell for cell in samples[name].values())
    ]
    return Notation(decimal, grouped, missing, notes)


def _may_group(cells: Collection[str], decimal: str) -> bool:
    """Among 1.5 and 2.25, a 1,234 is a slip. Among 987 or 1,234.5 it is a thousand and more."""
    fractions = [cell for cell in cells if decimal in cell]
    return not fractions or any(OTHER_MARK[decimal] in cell for cell in fractions)


def _customary_notation(
    delimiter: str | None, samples: Mapping[str, Mapping[int, str]], missing: Collection[str]
) -> Notation:
    """No cell shows the decimal mark: all are whole, or like 1,234."""
    decimal = "," if delimiter == ";" else "."
    doubtful = [
        (name, row, cell)
        for name, cells in samples.items()
        for row, cell in cells.items()
        if is_doubtful(cell)
    ]
    # Thousands would leave some numbers without a mark.
    if doubtful and all("." in cell for cells in samples.values() for cell in cells.values()):
        decimal = "."
    # So would 1.234 beside 987, where the delimiter does not settle it.
    mixed = [
        name for name, cells in samples.items() if any(map(_HUNDREDS.fullmatch, cells.values()))
    ]
    for name, row, cell in doubtful:
        if decimal not in cell or (delimiter != "," and name in mixed):
            raise InputError(
                f"column {name!r} has {cell!r} in row {row}, where the mark could separate "
                "thousands or decimals, so save the table with decimal points and no separators"
            )
    is_news = doubtful and delimiter == ";"
    notes = [f"Read the {_MARK_NAMES[decimal]} as the decimal mark."] if is_news else []
    return Notation(decimal, (), missing, notes)
