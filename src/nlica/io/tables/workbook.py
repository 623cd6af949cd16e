"""One sheet of a workbook, or one array of a file that holds several."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nlica.errors import InputError
from nlica.io.tables.arrays import ArrayGrid, array_grid
from nlica.io.tables.cells import is_number
from nlica.io.tables.grid import Grid, as_text
from nlica.io.tables.limits import MAX_EMPTY_AREA

ROWS_TO_JUDGE_A_SHEET = 200
VECTORS = "the vectors"
_CONTENTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
Choose = Callable[[list[str], Callable[[], list[str]]], str]


def sheet_grid(path: Path, choose: Choose, check: Callable[[str], None]) -> Grid:
    def rows_of(name: str, **options: Any) -> list[list]:
        check(name)
        return book.get_sheet_by_name(name).to_python(**options)

    def holds_table(name: str) -> bool:
        rows = rows_of(name, nrows=ROWS_TO_JUDGE_A_SHEET)
        return sum(sum(is_number(as_text(x)) for x in row if x != "") > 1 for row in rows) > 1

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        name = choose(names, lambda: [*filter(holds_table, shown)] or [*filter(holds_table, names)])
        values = rows_of(name, skip_empty_area=False)
    rows = {number: row for number, row in enumerate(values, 1) if any(map(as_text, row))}
    grid = ArrayGrid(list(np.array([*rows.values()], object).T), (), list(rows))
    grid.notes = [f"Read the sheet {name!r}, one of {len(names)}."] if len(names) > 1 else []
    if not any(isinstance(cell, float) and cell % 1 for row in rows.values() for cell in row):
        grid.decimal = None  # its fractions, if any, were pasted as text
    return grid


def refuse_stray_cells(archive: ZipFile, name: str) -> None:
    """A sheet is loaded as one rectangle, so a single far cell can take gigabytes."""
    if not set(_CONTENTS) <= set(archive.namelist()):
        return
    sheets, links = ([x.attrib for x in fromstring(archive.read(k)).iter()] for k in _CONTENTS)
    keys = {x[k] for x in sheets if x.get("name") == name for k in x if k.endswith("}id")}
    for target in (link["Target"] for link in links if link.get("Id") in keys):
        with archive.open("xl/" + target.lstrip("/").removeprefix("xl/")) as sheet:
            cells = _FILLED_CELL.findall(sheet.read(4 * MAX_EMPTY_AREA)) or [(b"A", b"1")]
        letters = max({letters for letters, _ in cells}, key=lambda x: (len(x), x)).decode()
        width = sum((ord(letter) - 64) * 26**k for k, letter in enumerate(letters[::-1]))
        if width * int(cells[-1][1]) > MAX_EMPTY_AREA + 10 * len(cells):
            raise InputError(
                f"{name!r} has stray cells as far as column {letters} and row {int(cells[-1][1])}, "
                "so clear them, or choose another sheet with --sheet"
            )


def bundle_grid(arrays: Mapping[str, np.ndarray], choose: Choose) -> Grid:
    """Its one matrix or, if they are longer, its vectors as columns."""
    tables = [name for name, x in arrays.items() if x.ndim == (1 if x.dtype.names else 2)]
    vectors = {name: x for name, x in arrays.items() if x.ndim == 1 and name not in tables}
    length, *others = {len(vector) for vector in vectors.values()} or {0}
    is_longest = not others and length > max([0, *(len(arrays[name]) for name in tables)])
    name = choose(tables + [VECTORS] * is_longest, lambda: [VECTORS] if is_longest else tables)
    if name not in tables:
        return ArrayGrid(list(vectors.values()), list(vectors))
    grid = array_grid(arrays[name])
    grid.notes = [*grid.notes, f"Read the array {name!r}, one of {len(arrays)}."]
    return grid


def choose_sheet(given: object, usual: object, names: list[str], find_tables: Callable) -> str:
    """By name or number, or else the only one that holds a table."""
    numbered = {str(k): name for k, name in enumerate(names, 1)}
    named, wanted = {name: name for name in names}, usual if given is None else given
    if name := (numbered | named if isinstance(wanted, str) else named | numbered).get(str(wanted)):
        return name
    if given is not None:
        raise InputError(f"it has no sheet {given!r}, only {', '.join(map(repr, names))}")
    tables = names if len(names) == 1 else find_tables()
    if len(tables) != 1:
        several = f"{', '.join(map(repr, tables))} could each be the table, so pass --sheet"
        raise InputError(several if tables else "it holds no table of numbers")
    return tables[0]
