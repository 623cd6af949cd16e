"""How a file writes its numbers, and their conversion."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables import cells
from nlica.io.tables.grid import Grid

TOP_ROWS = 50
Samples = Mapping[str, Mapping[int, str]]  # each variable's first cells, by row number
_HUNDREDS = re.compile(r"-?[1-9][0-9]{2}")
_MARK_NAMES = {".": "point", ",": "comma"}


class Notation:
    def __init__(self, grid: Grid, samples: Samples, missing: Collection[str]) -> None:
        marks = (cells.decimal_marks(cell) for own in samples.values() for cell in own.values())
        votes = Counter(mark for mark in marks if len(mark) == 1)
        shown = grid.decimal or max(votes, key=votes.__getitem__, default=None)
        self.decimal, self.missing = shown or _customary_mark(grid.delimiter, samples), missing
        other_name = _MARK_NAMES[other := cells.OTHER_MARK[self.decimal]]
        texts = {name: " ".join(own.values()) for name, own in samples.items()}
        self.grouped = {name for name in samples if shown and self._may_group(samples[name])}
        is_news = self.decimal == "," or (grid.delimiter == ";" and not shown)
        is_news = is_news and bool(shown or any(self.decimal in text for text in texts.values()))
        self.notes = [f"Read the {_MARK_NAMES[self.decimal]} as the decimal mark."] * is_news
        for name in (name for name in samples if name in self.grouped and other in texts[name]):
            self.notes.append(f"Read the {other_name} in {name!r} as a separator of thousands.")

    def _may_group(self, sample: Mapping[int, str]) -> bool:
        """Among 1.5 and 2.25, a 1,234 is a slip. Among 987 or 1,234.5 it is a thousand and more."""
        fractions = [cell for cell in sample.values() if self.decimal in cell]
        return not fractions or any(cells.OTHER_MARK[self.decimal] in cell for cell in fractions)

    def convert(self, name: str, column: pd.Series) -> np.ndarray:
        """A column as floats, or an error that names the first cell that is not one."""
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float)
        else:
            codes, texts = pd.factorize(column, use_na_sentinel=False)
            values = np.array([self._value(name, str(x).strip()) for x in texts.tolist()])[codes]
        for row, cell in column[np.isinf(values)].items() if np.isinf(values).any() else ():
            raise self._refusal(name, row, str(cell).strip())
        for code in map(cells.to_number, filter(cells.is_number, self.missing)):
            with np.errstate(over="ignore"):  # single precision stores a code as another number
                values = np.where(np.isin(values, (code, float(np.float32(code)))), np.nan, values)
        return values

    def _value(self, name: str, cell: str) -> float:
        """NaN for a gap, and infinity for what cannot be read."""
        if cells.is_missing(cell, self.missing):
            return math.nan
        is_slip = self.decimal not in cell and name not in self.grouped
        number = cells.to_number(cell, self.decimal)
        is_wrong = math.isnan(number) or (is_slip and cells.DOUBTFUL.fullmatch(cell))
        return math.inf if is_wrong else number

    def _refusal(self, name: str, row: int, cell: str) -> InputError:
        where = f"column {name!r} has {cell[:40]!r} in row {row}"
        if math.isfinite(cells.to_number(cell)):
            mark = _MARK_NAMES[self.decimal]
            return InputError(f"{where}, but the decimal mark of the table is a {mark}")
        if cells.is_quantity(cell) and re.match(r"[-+]?[$€£¥]|[A-Z]{3} |[-+]?\d.*\D$", cell):
            return InputError(f"{where}, so save it as plain numbers, without units or symbols")
        hint = ", or pass --header-row and --first-row if the table starts lower" * (row < TOP_ROWS)
        return InputError(
            f"{where}, which is not a finite number: correct it, or pass it to --missing{hint}"
        )


def _customary_mark(delimiter: str | None, samples: Samples) -> str:
    """No cell shows the decimal mark: all are whole, or like 1,234."""
    # Thousands would leave some numbers without a mark.
    all_have_points = all("." in cell for own in samples.values() for cell in own.values())
    decimal = "," if delimiter == ";" and not all_have_points else "."
    for name, own in samples.items():
        # So would 1.234 beside 987, where the delimiter does not settle it.
        is_mixed = delimiter != "," and any(map(_HUNDREDS.fullmatch, own.values()))
        for row, cell in own.items():
            if cells.DOUBTFUL.fullmatch(cell) and (is_mixed or decimal not in cell):
                raise InputError(
                    f"column {name!r} has {cell!r} in row {row}, where the mark could separate "
                    "thousands or decimals, so save the table with decimal points and no separators"
                )
    return decimal
