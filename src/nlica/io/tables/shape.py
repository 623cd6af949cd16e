"""What a table's rows of values are like, and how another row differs from them."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from nlica.errors import InputError
from nlica.io.tables.cells import DATE, is_missing, is_number, is_quantity
from nlica.io.tables.grid import Row

_WITH_UNIT = re.compile(r"[0-9].*[^0-9.,)-]")
_DIGITS = re.compile(r"[0-9]+")


class Look(NamedTuple):
    """A row, judged by its `data_cells`: those in the columns of numbers."""

    number: int
    cells: list[str]
    data_cells: list[str]
    numbers: list[str]
    n_words: int
    fits: bool
    is_comment: bool
    is_title: bool
    is_observation: bool  # it starts with a date or a label, as the rows of values do
    is_labelled: bool  # it starts with a word, where rows of values have a date, a number or none

    def uncommented(self) -> list[str]:
        return [text, *self.cells[1:]] if (text := self.cells[0].lstrip("#% ")) else self.cells[1:]


class Shape:
    """Titles and export details come first, so it is taken from the later rows of the head."""

    def __init__(self, rows: list[Row], missing: Collection[str]) -> None:
        valued = [x for _, x in rows if any(map(is_quantity, x)) and x[0][:2] != "# "]
        later, self.missing = valued[(len(valued) - 1) // 2 :], missing
        self.width = max(counts := Counter(map(len, later)), key=counts.__getitem__, default=0)
        columns = list(zip(*(cells for cells in later if len(cells) == self.width), strict=True))
        filled = [[cell for cell in column if not is_missing(cell, missing)] for column in columns]
        values = [list(filter(is_quantity, cells)) for cells in filled]
        self.numeric = [k for k, cells in enumerate(filled) if 2 * len(values[k]) >= len(cells) > 0]
        if not self.numeric:
            raise InputError("it has no rows of numbers, unless further down: pass --first-row")
        # A row may leave out the cells at its end that are always empty.
        self.least = max(k for k, column in enumerate(columns) if any(column)) + 1
        self.is_dated = bool(filled[0]) and all(map(DATE.match, filled[0][:3]))
        self.starts_with_text = any(columns[0]) and self.numeric[0] > 0 and not self.is_dated
        self.labels = {_DIGITS.sub("0", x) for x in filled[0]} if self.starts_with_text else set()
        self.has_units = any(_WITH_UNIT.fullmatch(values[k][-1]) for k in self.numeric)

    def look(self, row: Row) -> Look:
        cells, start = row.cells, row.cells[0]
        # A row that is one short lacks the name of an index.
        padded = [""] * (len(cells) == self.least - 1) + cells + [""] * self.least
        data_cells = [padded[k] for k in self.numeric]
        filled = [cell for cell in data_cells if not is_missing(cell, self.missing)]
        numbers = list(filter(self._is_value, filled))
        is_led = bool(self.is_dated and DATE.match(start)) or _DIGITS.sub("0", start) in self.labels
        n_words = 0 if is_led else len(filled) - len(numbers)
        fits = len(cells) >= self.least and not any(cells[self.width :])
        # A row of values may also begin with #N/A, sample #3 or % solids.
        is_comment = start[:2] in ("# ", "#\t") or (start[:1] in ("#", "%") and not fits)
        is_title = sum(map(bool, cells)) == 1 < self.width and bool(self.numeric[1:] or start)
        is_word = start[:1].isalpha() and start != "NaT" and not is_missing(start, self.missing)
        is_labelled = is_word and not (self.starts_with_text or DATE.search(start))
        kinds = is_comment, is_title, is_led, is_labelled
        return Look(*row, data_cells, numbers, n_words, fits, *kinds)

    def _is_value(self, cell: str) -> bool:
        """Above plain numbers, 400 nm is a word."""
        if is_number(cell):
            return True
        return is_quantity(cell) and (self.has_units or not _WITH_UNIT.fullmatch(cell))
