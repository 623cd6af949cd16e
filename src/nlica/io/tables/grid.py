"""What every file format is reduced to."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd

LENGTH = -1  # the column of a block that counts each row's cells
HEAD_ROWS, MIN_HEAD_ROWS, HEAD_CELLS = 1000, 100, 100_000
MAX_HEAD_CELLS = 250_000  # so that a table that is far too wide is refused quickly
NO_NAMES = "Found no column names, so the columns are x0, x1, …"


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[str]


class Request(NamedTuple):
    """Which cells to take, in blocks of about `n_rows`, and how."""

    first_row: int
    n_rows: int
    width: int
    as_text: Collection[int]
    decimal: str = "."


class Grid(ABC):
    """The cells of a file. Decisions are taken from its `head`, and checked against `blocks`."""

    width: int  # no row near the top has more cells
    notes: Sequence[str] = ()
    names: Sequence[str] = ()  # where the format keeps them apart from the values
    identifiers: Mapping[int, str] = MappingProxyType({})  # where the format marks them, and how
    decimal: str | None = None  # where the format leaves no doubt
    delimiter: str | None = None

    @abstractmethod
    def blocks(self, request: Request) -> Iterator[pd.DataFrame]:
        """The rows that are not blank, by number and position. A column holds numbers or text."""

    @abstractmethod
    def is_longer_than(self, rows: int, first_row: int) -> bool:
        """Whether it has more rows than that from there on. They are counted, and not parsed."""

    def head(self, first_row: int, n_blocks: int | None = 1) -> list[Row]:
        n_rows = max(MIN_HEAD_ROWS, HEAD_CELLS // self.width)
        n_rows = min(n_rows, HEAD_ROWS, MAX_HEAD_CELLS // self.width)
        blocks = self.blocks(Request(first_row, n_rows, self.width, range(self.width)))
        return list(chain.from_iterable(islice(filter(None, map(rows_of, blocks)), n_blocks)))


def note_once(notes: list[str], note: str) -> None:
    if note not in notes:
        notes.append(note)


def rows_of(block: pd.DataFrame) -> list[Row]:
    cells = block.to_numpy(object, na_value="").tolist()
    rows = zip(block.index.tolist(), cells, block[LENGTH].tolist(), strict=True)
    return [Row(number, list(map(as_text, row[:length]))) for number, row, length in rows]


def as_text(value: object) -> str:
    """A typed cell as a person would have typed it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
