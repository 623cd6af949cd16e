"""Where the block of numbers starts, and which row names its columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from nlica.errors import InputError
from nlica.io.tables.cells import is_missing, is_number, is_quantity
from nlica.io.tables.grid import NO_NAMES, Grid, Row, fit_width, is_comment, is_remark
from nlica.io.tables.numeric_names import MIN_ROWS, holds_numeric_names

_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%‰²³/].*|[pnuµμmcdhkMG]?(?:[mgsAVWNJKLlFHTSCΩ]|Pa|Hz|bar|mol|[Oo]hm|Wh|Nm)"
    r"|(?i:units?|deg ?[cf]?|rad|rpm|pp[mb]|psi|db|lu?x|sec|min|hr?|counts?|a\.?u\.?|volts?|in|ft"
    r"|lbs?|pct|percent|degrees?|seconds|usd|eur|avg|smp|tot|1|celsius|kelvin|fahrenheit|[lg]pm"
    r"|lit(?:re|er)s?|met(?:re|er)s?|knots|kn|kts|mph|kph|amps?|watts?)"
)
_NUMBER_WITH_UNIT = re.compile(r"[0-9].*[^0-9.,)-]")


@dataclass
class Layout:
    names: list[str]  # blank where the header leaves a column unnamed
    body: list[Row]  # the head's rows of values, each as wide as `names`
    notes: list[str] = field(default_factory=list)
    headings: list[list[str]] = field(default_factory=list)  # the rows of names and of units


def find_layout(grid: Grid, missing: Collection[str]) -> Layout:
    if not grid.head:
        raise InputError("it is empty")
    if grid.names is not None:
        return Layout(grid.names, grid.head)
    return _Head(grid.head, missing).layout()


class _Head:
    """The first rows of a file, judged by what they hold in the columns of numbers."""

    def __init__(self, rows: list[Row], missing: Collection[str]) -> None:
        self.rows, self.missing = rows, missing
        valued = [row for row in rows if any(map(is_quantity, row.cells))]
        valued = [row for row in valued if not row.cells[0].startswith("# ")]
        if not valued:
            raise InputError("it has no rows of numbers")
        # Titles and export details come first, so the later rows show what the table is like.
        later = valued[(len(valued) - 1) // 2 :]
        self.width = Counter(len(row.cells) for row in later).most_common(1)[0][0]
        columns = zip(*(row.cells for row in later if len(row.cells) == self.width), strict=True)
        self.numeric = [k for k, column in enumerate(columns) if self._is_numeric(column)]
        if not self.numeric:
            raise InputError("it has no column of numbers")
        values = filter(is_quantity, self._cells(later[-1]))
        self.is_plain = not any(map(_NUMBER_WITH_UNIT.fullmatch, values))

    def layout(self) -> Layout:
        first = self._first_full_row()
        header = self._find_header(first)
        if header is None:
            return self._without_header(first)
        start = header + 1
        while start < first and self._is_units(self.rows[start]):
            start += 1
        headings = [row.cells for row in self.rows[header:start] if self._cannot_be_values(row)]
        body = [row for row in self._body(start) if row.cells not in headings]
        if not body:
            raise InputError("it has column names but no rows")
        notes = _skipped(self.rows[:header], "above the column names")
        notes += _skipped(self.rows[header + 1 : start], "as units")
        if header == first:
            notes.append(f"Took the numbers in row {self.rows[header].number} for column names.")
        notes += self._comments(start)
        return Layout(self._names(self.rows[header], body), body, notes, headings)

    def _cannot_be_values(self, row: Row) -> bool:
        counts_columns = self._cells(row) == [str(k) for k in range(len(self.numeric))]
        return len(row.cells) == self.width and not counts_columns

    def _comments(self, start: int) -> list[str]:
        comments = [row for row in self.rows[start:] if is_remark(row, self.width)]
        return _skipped(comments[:1], "as a comment, like any other that starts with '# '")

    def _is_numeric(self, column: tuple[str, ...]) -> bool:
        filled = [cell for cell in column if not is_missing(cell, self.missing)]
        return 2 * sum(map(is_quantity, filled)) >= len(filled) > 0

    def _cells(self, row: Row) -> list[str]:
        """Those in the columns of numbers. A row that is one short lacks the name of an index."""
        cells = [""] * (len(row.cells) == self.width - 1) + row.cells
        return [cells[k] if k < len(cells) else "" for k in self.numeric]

    def _is_value(self, cell: str) -> bool:
        """Above plain numbers, 400 nm is a name."""
        if is_number(cell):
            return True
        return is_quantity(cell) and not (self.is_plain and _NUMBER_WITH_UNIT.fullmatch(cell))

    def _numbers(self, row: Row) -> list[str]:
        return list(filter(self._is_value, self._cells(row)))

    def _words(self, row: Row) -> list[str]:
        filled = (cell for cell in self._cells(row) if not is_missing(cell, self.missing))
        return [cell for cell in filled if not self._is_value(cell)]

    def _first_full_row(self) -> int:
        counts = [0 if is_remark(row, self.width) else len(self._numbers(row)) for row in self.rows]
        most = max(counts)
        return next(k for k, count in enumerate(counts) if 2 * count > most or count == most)

    def _find_header(self, first: int) -> int | None:
        wordy = [k for k in range(first) if self._could_name(self.rows[k])]
        if not wordy or self.rows[wordy[-1]].number < self.rows[first].number - 1:
            below = [self._cells(row) for row in self.rows[first + 1 :]]
            row, has_heading = self.rows[first], self._has_heading(first)
            if holds_numeric_names(row.number, self._cells(row), below, has_heading=has_heading):
                return first
        if not wordy:
            return None
        header = wordy[-1]
        while header - 1 in wordy and self._names_better(*self.rows[header - 1 : header + 1]):
            header -= 1
        return header

    def _has_heading(self, first: int) -> bool:
        """Whether a blank or a word tops a column of identifiers such as 0, 1, 2 or s1, s2, s3."""
        top, below = self.rows[first].cells[0], [row.cells[0] for row in self.rows[first + 1 :]]
        if len(below) < MIN_ROWS or any(map(str.isdigit, top)):
            return False
        return _are_row_names(below) and (not top or all(re.search(r"\d", x) for x in below))

    def _could_name(self, row: Row) -> bool:
        if is_remark(row, self.width) or (self.width > 1 and not any(row.cells[1:])):
            return False
        words, numbers = len(self._words(row)), len(self._numbers(row))
        is_title = sum(map(bool, row.cells)) == 1 and len(self.numeric) > 1
        return words > 0 and not is_title and (words > numbers or self._is_units(row))

    def _names_better(self, above: Row, row: Row) -> bool:
        """Whether `row` is rather units, or a first row of values spoilt by words."""
        cells = self._cells(row)
        is_flawed = len(set(cells)) < len(cells) or not all(cells) or any(map(is_number, cells))
        return all(self._cells(above)) and (is_flawed or self._is_units(row))

    def _is_units(self, row: Row) -> bool:
        if _is_dashes(row):  # for "no unit", unless the table writes its gaps that way
            return not any("-" in self._cells(other) for other in self.rows if other is not row)
        words = self._words(row)
        if not words or set(self._numbers(row)) - {"1"}:
            return False
        return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words)

    def _names(self, header: Row, body: list[Row]) -> list[str]:
        if len(header.cells) == self.width - 1:
            if not any(row.cells[-1] for row in body):
                return [*header.cells, ""]
            if _are_row_names([row.cells[0] for row in body]):
                return ["", *header.cells]
        if len(header.cells) < self.width or any(header.cells[self.width :]):
            raise self._mismatch(header, body[0])
        return header.cells[: self.width]

    def _mismatch(self, header: Row, row: Row) -> InputError:
        return InputError(
            f"row {header.number} names {sum(map(bool, header.cells))} of the columns "
            f"but row {row.number} has {self.width}"
        )

    def _without_header(self, first: int) -> Layout:
        start = next((k for k in range(first) if self._is_values(self.rows[k])), first)
        above, body = self.rows[:start], self._body(start)
        if above and is_comment(above[-1]):
            # As `numpy.savetxt` writes a header.
            names = [above[-1].cells[0].lstrip("# "), *above[-1].cells[1:]]
            names = names if names[0] else names[1:]
            if len(set(names) - {""}) == len(names) == self.width:
                note = f"Took the comment in row {above[-1].number} for column names."
                return Layout(names, body, [*_skipped(above[:-1], "above the column names"), note])
        elif above and above[-1].number == body[0].number - 1:
            raise self._mismatch(above[-1], body[0])  # a header that is split wrongly, or a title
        used = [k for k in range(self.width) if any(row.cells[k] for row in body)]
        names = [f"x{k - used[0]}" if used[0] <= k <= used[-1] else "" for k in range(self.width)]
        return Layout(
            names, body, [*_skipped(above, "above the numbers"), NO_NAMES, *self._comments(start)]
        )

    def _is_values(self, row: Row) -> bool:
        if is_remark(row, self.width):
            return False
        return bool(self._numbers(row)) or (len(row.cells) == self.width and not self._words(row))

    def _body(self, start: int) -> list[Row]:
        rows = [row for row in self.rows[start:] if not is_remark(row, self.width)]
        if not rows:
            raise InputError("it has column names but no rows")
        return [Row(row.number, fit_width(row, self.width)) for row in rows]


def _is_dashes(row: Row) -> bool:
    return not "".join(row.cells).strip("-")


def _are_row_names(cells: list[str]) -> bool:
    """Whether this is an index as R and pandas print it, with no cell above it."""
    counts = any(cells == [str(k + start) for k in range(len(cells))] for start in (0, 1))
    return counts or (len(set(cells)) == len(cells) and not any(map(is_quantity, cells)))


def _skipped(rows: list[Row], why: str) -> list[str]:
    if not rows:
        return []
    which = f"rows {rows[0].number} to {rows[-1].number}" if rows[1:] else f"row {rows[0].number}"
    start = " ".join(filter(None, rows[0].cells))[:40]
    return [f"Skipped {which} ({start!r}) {why}."]
