"""What every file format is reduced to."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.limits import check_width

HEAD_ROWS, MIN_HEAD_ROWS, HEAD_CELLS = 1000, 100, 100_000
MAX_HEAD_CELLS = 300_000  # so that a table that is far too wide is refused quickly
NO_NAMES = "Found no column names, so the columns are x0, x1, …"


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[str]


@dataclass(frozen=True)
class Body:
    """Where the rows of values start, and how to take them."""

    first_row: int
    width: int
    as_text: Collection[int]
    decimal: str


class Grid(ABC):
    """The cells of a file. Decisions are taken from `head`, and checked against `blocks`."""

    head: list[Row]
    notes: list[str]
    names: list[str] | None = None  # where the format keeps them apart from the values
    saved_index: Collection[int] = ()
    decimal: str | None = None  # where the format leaves no doubt
    delimiter: str | None = None

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Every row that is not blank, as text without the spaces around it."""

    @abstractmethod
    def blocks(self, body: Body, block_rows: int) -> Iterator[pd.DataFrame]:
        """The body, by row number and column position. A column holds numbers or text."""

    @abstractmethod
    def is_longer_than(self, rows: int) -> bool:
        """Whether a quick look shows more rows than that."""


def take_head(rows: Iterable[Row]) -> list[Row]:
    head: list[Row] = []
    cells = 0
    for row in rows:
        check_width(len(row.cells))
        head.append(row)
        cells += len(row.cells)
        enough_rows = HEAD_ROWS if cells < HEAD_CELLS else MIN_HEAD_ROWS
        if len(head) >= enough_rows or cells >= MAX_HEAD_CELLS:
            break
    return head


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def is_remark(row: Row, width: int) -> bool:
    """Whether this is a comment, and not a row that begins with #N/A or sample #3."""
    return is_comment(row) and (len(row.cells) != width or row.cells[0][1:2].isspace())


def fit_width(row: Row, width: int) -> list[str]:
    if len(row.cells) < width or any(row.cells[width:]):
        raise InputError(
            f"the table has {width} columns but row {row.number}, which starts with "
            f"{row.cells[0][:40]!r}, has {len(row.cells)}"
        )
    return row.cells[:width]


def frame_of(rows: Iterable[Row], width: int) -> pd.DataFrame:
    cells = {row.number: fit_width(row, width) for row in rows if not is_remark(row, width)}
    return pd.DataFrame(list(cells.values()), list(cells), range(width), dtype=object)


def as_text(value: object) -> str:
    """A typed cell as a person would have typed it."""
    if value is None:
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()
