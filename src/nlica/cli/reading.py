"""The options of every command that reads a table, and its account of what it read."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from nlica.diagnostics.lists import few
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SPECTRAL_HEADING = re.compile(
    r"wave.?(length|number)|raman.?shift|cm.{0,2}-1|\bnm\b", re.IGNORECASE
)
Names = Annotated[tuple[str, ...], Parameter(negative=(), allow_leading_hyphen=True)]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table.

    Args:
        sheet: The sheet of a workbook: its name, or its number counted from 1.
        missing: One more spelling of a missing value, such as -99. Repeat it for several.
        id: Columns that identify a row and are not fitted, separated by commas.
        columns: Read only these columns as variables, separated by commas.
        exclude: Columns to leave out, separated by commas.
        header_row: The row of the column names, counted from 1 as an editor shows it.
        first_row: The row of the first observation.
        long: The columns of tags and of values in a table with a row for each reading: TAG,VALUE.
        every: With --long, a row holds each tag's last reading in an interval such as 1min.
        transpose: Take each column for an observation, as in a file of spectra.
        encoding: The encoding of a text file, such as cp1251. By default its bytes decide.
    """

    sheet: str | None = None
    missing: Names = ()
    id: Names = ()
    columns: Names = ()
    exclude: Names = ()
    header_row: int | None = None
    first_row: int | None = None
    long: str | None = None
    every: str | None = None
    transpose: Annotated[bool, Parameter(negative=())] = False
    encoding: str | None = None

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `read_table`, which splits the names at their commas."""
        return {
            "sheet": self.sheet,
            "missing": self.missing,
            "ids": self.id or None,
            "columns": self.columns or None,
            "exclude": self.exclude,
            "header_row": self.header_row,
            "first_row": self.first_row,
            "long": self.long,
            "every": self.every,
            "transpose": self.transpose,
            "encoding": self.encoding,
        }


def with_condition(reading: ReadOptions, condition: str | None) -> ReadOptions:
    """A column of labels is read as typed, and goes with its row into the results."""
    if condition is None:
        return reading
    if any(condition in [names, *names.split(",")] for names in reading.columns + reading.exclude):
        raise InputError(
            f"{condition!r} is the condition: leave it out of --columns and --exclude."
        )
    return replace(reading, id=(*reading.id, condition))


def labels_of(table: "pd.DataFrame", condition: str, reading: ReadOptions) -> list[str | None]:
    from nlica.io.tables.cells import is_missing

    if condition not in table.index.names:
        raise InputError(f"--condition takes one column, and there is none named {condition!r}.")
    cells = table.index.get_level_values(condition)
    gaps = {cell for cell in cells.unique() if is_missing(cell, reading.missing)}
    if len(gaps) == cells.nunique():
        raise InputError(f"The condition {condition!r} is empty in every row.")
    if condition not in table:  # it may be an input as well
        table.attrs["set_aside"][condition] = "the condition"
    return [None if cell in gaps else cell for cell in cells]


def inputs_in(table: "pd.DataFrame") -> list[str]:
    """Those that `read_table` was asked for, under the table's own names."""
    from nlica.arrays import READ_OPTIONS

    return table.attrs.get(READ_OPTIONS, {}).get("inputs", [])


def describe(table: "pd.DataFrame") -> list[str]:
    """What was read, what was set aside and why, and the reader's other decisions."""
    inputs = inputs_in(table)
    rows, variables = len(table), len(table.columns) - len(inputs)
    also = f" and {_count(len(inputs), 'input')}" if inputs else ""
    lines = [f"Read {_count(rows, 'row')} of {_count(variables, 'variable')}{also}."]
    for name in inputs:
        is_word = table[name].dtype == "category"
        kind = f"words, with {_count(table[name].nunique(), 'level')}" if is_word else "numbers"
        lines.append(f"Read the input {name!r} as {kind}.")
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.attrs.get("set_aside", {}).items():
        by_reason.setdefault(reason, []).append(name)
    lines += [f"Set aside {_list(names)}: {reason}." for reason, names in by_reason.items()]
    return lines + list(table.attrs.get("notes", [])) + _spectra_in_columns(table)


def _spectra_in_columns(table: "pd.DataFrame") -> list[str]:
    """A hint, if the table begins with a column of wavelengths."""
    import pandas as pd

    from nlica.stats.bands import FEWEST_POINTS

    first = [pd.Index(column) for _, column in table.iloc[:, :1].items()]
    for column in (table.index.get_level_values(0), *first):
        if SPECTRAL_HEADING.search(str(column.name)) and len(column) >= FEWEST_POINTS:
            steps = pd.to_numeric(column, errors="coerce").diff()[1:]
            if (steps > 0).all() or (steps < 0).all():
                advice = "if each column is a spectrum, pass --transpose"
                return [f"{column.name!r} runs down the rows: {advice}."]
    return []


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _list(names: list[str]) -> str:
    return few(list(map(repr, names)))
