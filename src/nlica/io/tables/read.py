"""Read a table as people save it, and refuse what would take a blind guess."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from nlica.arrays import READ_OPTIONS
from nlica.errors import InputError
from nlica.io.reshaping.choice import reshaped
from nlica.io.reshaping.long import refuse_long
from nlica.io.tables.arrays import frame_grid
from nlica.io.tables.codes import code_notes
from nlica.io.tables.formats import explain_failure, open_grid
from nlica.io.tables.grid import NO_NAMES, as_text
from nlica.io.tables.layout import Layout
from nlica.io.tables.limits import check_variables
from nlica.io.tables.options import Names, Options
from nlica.io.tables.reader import TableReader
from nlica.io.tables.spelling import plain, respelled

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
    long: Names = None,
    every: str | float | timedelta | None = None,
    transpose: bool = False,
    encoding: str | None = None,
    inputs: Names = None,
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
        long: The columns of tags and of values, in a table with a row for each reading.
        every: With `long`, a row holds each tag's last reading in such an interval, as in "1min".
        transpose: Take each column for an observation, as in a file of spectra.
        encoding: The encoding of a text file, such as "cp1251".
        inputs: Columns to keep for an estimator's `inputs`, whatever they look like. One of words,
            or one that is in `ids` too, becomes a category.

    Returns:
        The variables as floats, with NaN for a gap. The identifier columns form the index, as
        text. `attrs["set_aside"]` gives the reason for each column that is not a variable, and
        `attrs["notes"]` lists the other decisions taken. A model that is fitted to it remembers
        the options, for the commands that read new rows.

    Raises:
        InputError: The file is unreadable, ambiguous or too large; the message names the cause.
    """
    given = sheet, missing, ids, columns, exclude, header_row, first_row, long, every, transpose
    with explain_failure(Path(path)):
        options = _checked(Options(*given, encoding, inputs))
        reader = _open(Path(path), options, is_whole=True)
        check_variables(len(reader.roles.variables))
        table = reader.whole()
        if not (long or transpose or reader.roles.chosen["columns"]):
            refuse_long(table.drop(columns=reader.roles.inputs) if inputs else table)
    reader.notes += code_notes((table[reader.numbers] if reader.words else table).to_numpy())
    kept = options._asdict() | reader.roles.chosen | {"first_row": None}
    kept["is_by_position"] = bool(kept["columns"]) and NO_NAMES in reader.notes
    if kept := {name: value for name, value in kept.items() if value}:
        table.attrs[READ_OPTIONS] = kept
    return table


def read_blocks(path: Path, **options: Any) -> Iterator[pd.DataFrame]:
    """The result of `read_table` in pieces, with no limit on the rows.

    An error may come after the last piece, so keep nothing until the iterator ends.

    The `remembered` options of an earlier file stand in for those not given, wherever they apply.
    The `appended` columns are read after the variables, and `attrs["n_appended"]` counts them.
    """
    with explain_failure(path):
        reader = _open(path, _checked(Options(**options)), is_whole=False)
        reader.attrs["n_appended"] = len(reader.roles.appended)
        yield from reader.blocks()


def _checked(options: Options) -> Options:
    """In the form that a model file holds, with the remembered ones that suit any file."""
    rows = [row for row in (options.header_row, options.first_row) if row is not None]
    if not all(isinstance(row, Integral) and row > 0 for row in rows) or rows != sorted({*rows}):
        raise InputError("--header-row and --first-row count from 1, and the header comes first")
    try:
        "".encode(options.encoding or "ascii")
    except LookupError:
        raise InputError(f"{options.encoding!r} is no encoding, as cp1252 or utf-8 is") from None
    missing, long, usual = options.missing, options.long, options.remembered
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    return options._replace(
        missing=list(dict.fromkeys(map(as_text, codes))) or usual.get("missing", []),
        long=long if long is None or isinstance(long, str) else list(map(str, long)),
        every=None if options.every is None else str(options.every),
        encoding=options.encoding or usual.get("encoding"),
    )


def _open(path: Path, options: Options, *, is_whole: bool) -> TableReader:
    grid, usual = open_grid(path, options), options.remembered
    header, first = options.header_row or 0, options.first_row or 0
    wanted = list(map(str, options.columns)) if isinstance(options.columns, list | tuple) else []
    if not (header or first) and wanted and (row := usual.get("header_row")):
        heading = {plain(x) for number, cells in grid.head(row) if number == row for x in cells}
        header = row * ({*map(plain, wanted)} <= heading or bool({"long", "transpose"} & {*usual}))
    layout = Layout(grid, options.missing, header, first)
    layout.names = respelled(layout.names, wanted)
    if (table := reshaped(grid, layout, options)) is not None:
        layout = Layout(grid := frame_grid(table), options.missing, 0, 0)
        layout.names = respelled(layout.names, wanted)
    return TableReader(grid, layout, options, is_whole=is_whole)
