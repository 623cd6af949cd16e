"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from nlica.errors import InputError
from nlica.io.tables.cells import is_number
from nlica.io.tables.grid import Body, Grid, Row, as_text, frame_of, take_head

ROWS_TO_JUDGE_A_SHEET = 200


class WorkbookGrid(Grid):
    def __init__(self, path: Path, sheet: str | int | None, usual: str | int | None) -> None:
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheets = book.sheets_metadata
                names = [each.name for each in sheets if each.typ == SheetTypeEnum.WorkSheet]
                name = _named(usual if sheet is None else sheet, names)
                if name is None and sheet is not None:
                    raise InputError(
                        f"it has no sheet {sheet!r}, only {', '.join(map(repr, names))}"
                    )
                name = name or _only_table(book, names)
                self.values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        except CalamineError as error:
            raise InputError("it is damaged, locked by a password, or not a workbook") from error
        self.head = take_head(self.rows())
        self.notes = [f"Read the sheet {name!r}, one of {len(names)}."] if len(names) > 1 else []
        if any(isinstance(cell, float) and cell % 1 for row in self.values for cell in row):
            self.decimal = "."  # as `as_text` writes it

    def rows(self) -> Iterator[Row]:
        for number, values in enumerate(self.values, start=1):
            if any(cells := [as_text(value) for value in values]):
                yield Row(number, cells)

    def blocks(self, body: Body, block_rows: int) -> Iterator[pd.DataFrame]:
        table = frame_of((row for row in self.rows() if row.number >= body.first_row), body.width)
        for start in range(0, len(table), block_rows):
            yield table.iloc[start : start + block_rows]

    def is_longer_than(self, rows: int) -> bool:
        return len(self.values) > rows + len(self.head)


def _named(sheet: str | int | None, names: list[str]) -> str | None:
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(str(sheet)) <= len(names):
        return names[int(str(sheet)) - 1]
    return None


def _only_table(book: CalamineWorkbook, names: list[str]) -> str:
    tables = names if len(names) == 1 else [name for name in names if _holds_table(book, name)]
    if not tables:
        raise InputError("none of its sheets holds a table of numbers")
    if len(tables) > 1:
        raise InputError(
            f"the sheets {', '.join(map(repr, tables))} all hold numbers, "
            "so choose one with --sheet"
        )
    return tables[0]


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    rows = book.get_sheet_by_name(name).to_python(nrows=ROWS_TO_JUDGE_A_SHEET)
    return sum(sum(is_number(as_text(cell)) for cell in row) > 1 for row in rows) > 1
