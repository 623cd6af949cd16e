"""How a file writes its numbers, and their conversion."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables import cells
from nlica.io.tables.grid import Grid, note_once

TOP_ROWS = 50
Samples = Mapping[str, Mapping[int, str]]  # each variable's first cells, by row number
_HUNDREDS = re.compile(r"-?[1-9][0-9]{2}")
_TWO_MARKS = re.compile(r"[0-9][.,][0-9]{3}[.,][0-9]")
_MARK_NAMES = {".": "point", ",": "comma"}


class Notation:
    def __init__(self, grid: Grid, samples: Samples, missing: Collection[str], notes: list) -> None:
        seen = [cell for sample in samples.values() for cell in sample.values()]
        votes = Counter(mark for mark in map(cells.decimal_marks, seen) if len(mark) == 1)
        shown = grid.decimal or max(votes, key=votes.__getitem__, default=None)
        self.decimal = shown or _customary_mark(grid.delimiter, samples)
        self.separator = cells.OTHER_MARK[self.decimal]  # of thousands
        self.samples, self.missing, self.notes = samples, missing, notes
        self.has_separators = grid.delimiter == self.separator or any(map(_TWO_MARKS.search, seen))
        is_news = self.decimal == "," or (grid.delimiter == ";" and not shown)
        if is_news and (shown or any(self.decimal in cell for cell in seen)):
            notes.append(f"Read the {_MARK_NAMES[self.decimal]} as the decimal mark.")

    def convert(self, name: str, column: pd.Series) -> np.ndarray:
        """A column as floats, or an error that names the first cell that is not one."""
        values = column.to_numpy(float) if column.dtype.kind in "iuf" else self._parse(name, column)
        for code in map(cells.to_number, filter(cells.is_number, self.missing)):
            with np.errstate(over="ignore"):  # single precision stores a code as another number
                values = np.where(np.isin(values, (code, float(np.float32(code)))), np.nan, values)
        if (is_infinite := np.isinf(values)).any():
            note_once(self.notes, "Took infinite values for gaps.")
            return np.where(is_infinite, np.nan, values)
        return values

    def _parse(self, name: str, column: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        texts = [str(cell).strip() for cell in distinct.tolist()]
        filled = {k: x for k, x in enumerate(texts) if not cells.is_missing(x, self.missing)}
        marked = {text for text in filled.values() if self.separator in text}
        if marked and self._has_thousands(name, [*filled.values()]):
            mark, marked = _MARK_NAMES[self.separator], set()
            note_once(self.notes, f"Read the {mark} in {name!r} as a separator of thousands.")
        values = np.full(len(texts), np.nan)
        for k, text in filled.items():
            values[k] = number = cells.to_number(text, self.decimal)
            if math.isnan(number) or (text in marked and cells.DOUBTFUL.fullmatch(text)):
                raise self._refusal(name, int(column.index[codes == k][0]), text)
        return values[codes]

    def _has_thousands(self, name: str, texts: list[str]) -> bool:
        """So has 1,234 beside 987 or 1,234.5, and not beside 2 or 1.5. Alone, the file decides."""
        texts = [*self.samples[name].values(), *texts]
        is_alone = all(self.separator in text or text == "0" for text in texts)
        if (is_alone and self.has_separators) or any(map(_TWO_MARKS.search, texts)):
            return True
        return any(map(_HUNDREDS.fullmatch, texts)) and not any(self.decimal in x for x in texts)

    def _refusal(self, name: str, row: int, cell: str) -> InputError:
        where = f"column {name!r} has {cell[:40]!r} in row {row}"
        if math.isfinite(cells.to_number(cell)):
            mark, mend = _MARK_NAMES[self.decimal], "save it with one mark and no separators"
            return InputError(f"{where}, but the decimal mark of the table is a {mark}, so {mend}")
        if cells.is_quantity(cell) and re.match(r"[-+]?[$€£¥]|[A-Z]{3} |[-+]?\d.*\D$", cell):
            return InputError(f"{where}, so save it as plain numbers, without units or symbols")
        hint = ", or pass --header-row and --first-row if the table starts lower" * (row < TOP_ROWS)
        return InputError(
            f"{where}, which is not a number: correct it, or pass it to --missing{hint}"
        )


def _customary_mark(delimiter: str | None, samples: Samples) -> str:
    """No cell shows the decimal mark: all are whole, or like 1,234."""
    # Thousands would leave some numbers without a mark.
    all_have_points = all("." in cell for sample in samples.values() for cell in sample.values())
    decimal = "," if delimiter == ";" and not all_have_points else "."
    for name, sample in samples.items():
        # So would 1.234 beside 987, where the delimiter does not settle it.
        is_mixed = delimiter != "," and any(map(_HUNDREDS.fullmatch, sample.values()))
        for row, cell in sample.items():
            if cells.DOUBTFUL.fullmatch(cell) and (is_mixed or decimal not in cell):
                raise InputError(
                    f"column {name!r} has {cell!r} in row {row}, where the mark could separate "
                    "thousands or decimals, so save the table with decimal points and no separators"
                )
    return decimal
