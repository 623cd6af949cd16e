"""Read a table as people save it, and refuse what would take a blind guess."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nlica.arrays import READ_OPTIONS
from nlica.errors import InputError
from nlica.io.tables.codes import code_notes
from nlica.io.tables.formats import explain_failure, open_grid
from nlica.io.tables.grid import NO_NAMES, as_text
from nlica.io.tables.layout import Layout
from nlica.io.tables.limits import check_size
from nlica.io.tables.reader import TableReader
from nlica.io.tables.roles import Choice, Names

Missing = str | float | Iterable[str | float]


def read_table(
    path: str | PathLike[str],
    *,
    sheet: str | int | None = None,
    missing: Missing = (),
    ids: Names = None,
    columns: Names = None,
    exclude: Names = (),
    header_row: int | None = None,
    first_row: int | None = None,
) -> pd.DataFrame:
    """Read delimited text (compressed or not), a workbook, or a NumPy, MAT, Stata or Parquet file.

    Args:
        path: The file. Each row is an observation.
        sheet: A workbook's sheet, by name or by number from 1. Needed if several hold numbers.
        missing: Words or numbers that stand for a gap, beside the usual ones such as NA.
        ids: Columns to take as identifiers, beside those that are recognised.
        columns: Read exactly these columns as variables, in this order.
        exclude: Columns to leave out altogether.
        header_row: The row of the column names, counted from 1 as an editor shows it.
        first_row: The row of the first observation.

    Returns:
        The variables as floats, with NaN for a gap. The identifier columns form the index, as
        text. `attrs["set_aside"]` gives the reason for each column that is not a variable, and
        `attrs["notes"]` lists the other decisions taken. A model that is fitted to it remembers
        the options, for the commands that read new rows.

    Raises:
        InputError: The file is unreadable, ambiguous or too large; the message names the cause.
    """
    with explain_failure(Path(path)):
        choice = {"ids": ids, "columns": columns, "exclude": exclude}
        reader = _open(Path(path), sheet, missing, header_row, first_row, **choice)
        check_size(variables := len(reader.roles.variables), reader.grid.is_longer_than)
        # One growing buffer needs half the memory that joining the blocks would.
        values, labels, rows = bytearray(), [], 0
        for block in reader.blocks():
            values += block.to_numpy().tobytes()
            labels.append(block.index)
            check_size(variables, (rows := rows + len(block)).__gt__)
    numbers = np.frombuffer(values).reshape(rows, variables)
    reader.notes += code_notes(numbers)
    table = pd.DataFrame(numbers, labels[0].append(labels[1:]), block.columns, copy=False)
    options = {"sheet": sheet, "missing": reader.missing, "header_row": int(header_row or 0)}
    options |= reader.roles.chosen
    options["is_by_position"] = bool(options["columns"]) and NO_NAMES in reader.notes
    given = {name: value for name, value in options.items() if value}
    table.attrs = reader.attrs | ({READ_OPTIONS: given} if given else {})
    return table


def read_blocks(path: Path, **options: Any) -> Iterator[pd.DataFrame]:
    """The result of `read_table` in pieces, with no limit on the rows.

    An error may come after the last piece, so keep nothing until the iterator ends.

    The `remembered` options of an earlier file stand in for those not given, wherever they apply.
    The `appended` columns are read after the variables, and `attrs["n_appended"]` counts them.
    """
    with explain_failure(path):
        reader = _open(path, **options)
        reader.attrs["n_appended"] = len(reader.roles.appended)
        yield from reader.blocks()


def _open(
    path: Path,
    sheet: str | int | None = None,
    missing: Missing = (),
    header_row: int | None = None,
    first_row: int | None = None,
    **of_columns: Any,
) -> TableReader:
    choice = Choice(**of_columns)
    given = [row for row in (header_row, first_row) if row is not None]
    if not all(isinstance(row, Integral) and row > 0 for row in given) or given != sorted({*given}):
        raise InputError("--header-row and --first-row count from 1, and the header comes first")
    usual, codes = choice.remembered, _codes(missing) or choice.remembered.get("missing", [])
    grid = open_grid(path, sheet, usual.get("sheet"), min(given, default=1))
    if not given and choice.columns and (row := usual.get("header_row")):
        heading = [cells for number, cells in grid.head(row) if number == row]
        header_row = row if heading and set(choice.columns) <= set(heading[0]) else None
    return TableReader(grid, Layout(grid, codes, header_row or 0, first_row or 0), codes, choice)


def _codes(missing: Missing) -> list[str]:
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    return list(dict.fromkeys(map(as_text, codes)))
