"""Read a table as people save it, and refuse what would take a blind guess."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nlica.arrays import READ_OPTIONS
from nlica.errors import InputError
from nlica.io.tables.formats import explain_failure, open_grid
from nlica.io.tables.grid import NO_NAMES, as_text
from nlica.io.tables.limits import row_limit, too_many_rows
from nlica.io.tables.reader import BLOCK_ROWS, TableReader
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
) -> pd.DataFrame:
    """Read delimited text (gzipped or not), a workbook, a .npy file or Parquet.

    Args:
        path: The file. Each row is an observation.
        sheet: A workbook's sheet, by name or by number from 1. Needed if several hold numbers.
        missing: Words or numbers that stand for a gap, beside the usual ones such as NA.
        ids: Columns to take as identifiers, beside those that are recognised.
        columns: Read exactly these columns as variables, in this order.
        exclude: Columns to leave out altogether.

    Returns:
        The variables as floats, with NaN for a gap. The identifier columns form the index, as
        text. `attrs["set_aside"]` gives the reason for each column that is not a variable, and
        `attrs["notes"]` lists the other decisions taken. A model that is fitted to it remembers
        the options, for the commands that read new rows.

    Raises:
        InputError: The file is unreadable, ambiguous or too large; the message names the cause.
    """
    with explain_failure(Path(path)):
        codes = _codes(missing)
        reader = TableReader(open_grid(Path(path), sheet), codes, Choice(ids, columns, exclude))
        variables = len(reader.roles.variables)
        if reader.grid.is_longer_than(row_limit(variables)):
            raise too_many_rows(variables)
        # One growing buffer needs half the memory that joining the blocks would.
        values, labels, rows = bytearray(), [], 0
        for block in reader.blocks(BLOCK_ROWS):
            values += block.to_numpy().tobytes()
            labels.append(block.index)
            if (rows := rows + len(block)) > row_limit(variables):
                raise too_many_rows(variables)
    numbers = np.frombuffer(values).reshape(rows, variables)
    table = pd.DataFrame(numbers, labels[0].append(labels[1:]), block.columns, copy=False)
    options = {"sheet": sheet, "missing": codes} | reader.roles.chosen
    options["is_by_position"] = bool(options["columns"]) and NO_NAMES in reader.notes
    given = {name: value for name, value in options.items() if value}
    table.attrs = reader.attrs | ({READ_OPTIONS: given} if given else {})
    return table


def read_blocks(
    path: str | PathLike[str],
    *,
    sheet: str | int | None = None,
    missing: Missing = (),
    ids: Names = None,
    columns: Names = None,
    exclude: Names = (),
    block_rows: int = BLOCK_ROWS,
    remembered: Mapping[str, Any] | None = None,
    appended: Iterable[str] = (),
) -> Iterator[pd.DataFrame]:
    """The result of `read_table` in pieces of at most `block_rows`, with no limit on the rows.

    An error may come after the last piece, so keep nothing until the iterator ends.

    The `remembered` options of an earlier file stand in for those not given, wherever they apply.
    The `appended` columns are read after the variables, and `attrs["n_appended"]` counts them.
    """
    if block_rows < 1:
        raise InputError(f"block_rows must be at least 1, not {block_rows}.")
    with explain_failure(Path(path)):
        remembered = remembered or {}
        grid = open_grid(Path(path), sheet, remembered.get("sheet"))
        choice = Choice(ids, columns, exclude, remembered, appended)
        reader = TableReader(grid, _codes(missing) or remembered.get("missing", []), choice)
        if appended:
            reader.attrs["n_appended"] = reader.roles.n_appended
        yield from reader.blocks(block_rows)


def _codes(missing: Missing) -> list[str]:
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    return list(dict.fromkeys(map(as_text, codes)))
