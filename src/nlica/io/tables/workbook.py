"""One sheet of a workbook, or one array of a file that holds several."""

import re
from collections.abc import Callable, Iterator, Mapping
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
from nlica.io.tables.options import Options

ROWS_TO_JUDGE_A_SHEET = 200
SMALL = 0.1  # of the largest array: such a one holds settings
VECTORS = "the vectors"
_CONTENTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_FORMULA = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v>([^<]*))?')


def sheet_grid(path: Path, options: Options, archive: ZipFile | None = None) -> Grid:
    def rows_of(name: str, **options: Any) -> list[list]:
        _refuse_stray_cells(name, _sheet_xml(archive, name))
        return book.get_sheet_by_name(name).to_python(**options)

    def holds_table(name: str) -> bool:
        rows = rows_of(name, nrows=ROWS_TO_JUDGE_A_SHEET)
        return sum(sum(is_number(as_text(x)) for x in row if x != "") > 1 for row in rows) > 1

    def tables_of(some: list[str]) -> list[str]:
        return [name for name in some if len(names) == 1 or holds_table(name)]

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        name = choose_sheet(options, names, lambda: tables_of(shown) or tables_of(names))
        values = rows_of(name, skip_empty_area=False)
    if archive and (xml := _sheet_xml(archive, name)):
        _refuse_unsaved_formulas(xml, archive.read(_CONTENTS[0]))
    rows = {number: row for number, row in enumerate(values, 1) if any(map(as_text, row))}
    grid = ArrayGrid(list(np.array([*rows.values()], object).T), (), list(rows))
    grid.notes = [f"Read the sheet {name!r}, one of {len(names)}."] if len(names) > 1 else []
    if not any(isinstance(cell, float) and cell % 1 for row in rows.values() for cell in row):
        grid.decimal = None  # its fractions, if any, were pasted as text
    return grid


def _sheet_xml(archive: ZipFile | None, name: str) -> bytes:
    """The start of a sheet of an .xlsx file. Other workbooks have none."""
    if not archive or not set(_CONTENTS) <= set(archive.namelist()):
        return b""
    sheets, links = ([x.attrib for x in fromstring(archive.read(k)).iter()] for k in _CONTENTS)
    keys = {x[k] for x in sheets if x.get("name") == name for k in x if k.endswith("}id")}
    target = next((link["Target"] for link in links if link.get("Id") in keys), "")
    with archive.open("xl/" + target.lstrip("/").removeprefix("xl/")) as sheet:
        return sheet.read(4 * MAX_EMPTY_AREA)


def _refuse_stray_cells(name: str, xml: bytes) -> None:
    """A sheet is loaded as one rectangle, so a single far cell can take gigabytes."""
    cells = _FILLED_CELL.findall(xml) or [(b"A", b"1")]
    letters = max({letters for letters, _ in cells}, key=lambda x: (len(x), x)).decode()
    width = sum((ord(letter) - 64) * 26**k for k, letter in enumerate(letters[::-1]))
    if width * int(cells[-1][1]) > MAX_EMPTY_AREA + 10 * len(cells):
        raise InputError(
            f"{name!r} has stray cells as far as column {letters} and row {int(cells[-1][1])}, "
            "so clear them, or choose another sheet with --sheet"
        )


def _refuse_unsaved_formulas(xml: bytes, book: bytes) -> None:
    """A program that writes formulas without working them out saves no value, or 0 for each."""
    values = dict(_FORMULA.findall(xml))
    is_all_zero = b'fullCalcOnLoad="1"' in book and set(values.values()) == {b"0"}
    for cell in (cell.decode() for cell, value in values.items() if is_all_zero or not value):
        raise InputError(f"the formula in {cell} has no saved value, so recalculate and save it")


def nested_arrays(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Those of a MAT-file, also from inside its structs and cells."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iufc":
        yield name.removeprefix("."), value
    elif isinstance(value, dict | list) or np.ndim(value):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from nested_arrays(part, f"{name}.{key}")


def bundle_grid(arrays: Mapping[str, np.ndarray], options: Options) -> Grid:
    """Its one large matrix, or its vectors as columns if they are longer."""
    tables = [name for name, x in arrays.items() if x.ndim > 1 or x.dtype.names]
    longest = max((x.size for name, x in arrays.items() if name not in tables), default=0)
    vectors = {k: x for k, x in arrays.items() if k not in tables and x.size > SMALL * longest}
    are_even = {vector.size for vector in vectors.values()} == {longest} and longest > 1
    least = SMALL * max([longest * len(vectors), *(arrays[name].size for name in tables)])
    large = [name for name in tables if arrays[name].size > least]

    def find_tables() -> list[str]:
        if longest <= max((len(arrays[name]) for name in large), default=1):
            return large
        if large or not are_even:
            shapes = ", ".join(f"{name!r} {arrays[name].shape}" for name in [*large, *vectors][:9])
            raise InputError(f"it holds {shapes}, so pass --sheet with a matrix or {VECTORS!r}")
        return [VECTORS]

    if (name := choose_sheet(options, tables + [VECTORS] * are_even, find_tables)) not in tables:
        return ArrayGrid(list(vectors.values()), list(vectors))
    grid = array_grid(arrays[name])
    grid.notes = [*grid.notes, f"Read the array {name!r}, one of {len(arrays)}."]
    return grid


def choose_sheet(options: Options, names: list[str], find_tables: Callable[[], list[str]]) -> str:
    """By name or number, or else the only one that holds a table."""
    numbered = {str(k): name for k, name in enumerate(names, 1)}
    named, given = {name: name for name in names}, options.sheet
    wanted = options.remembered.get("sheet") if given is None else given
    if name := (numbered | named if isinstance(wanted, str) else named | numbered).get(str(wanted)):
        return name
    if given is not None:
        raise InputError(f"it has no sheet {given!r}, only {', '.join(map(repr, names))}")
    if len(tables := find_tables()) != 1:
        several = f"{', '.join(map(repr, tables[:9]))} could each be the table, so pass --sheet"
        raise InputError(several if tables else "it holds no table of numbers")
    return tables[0]
