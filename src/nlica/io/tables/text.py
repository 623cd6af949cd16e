"""Delimited text, gzipped or not."""

import csv
import gzip
import io
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.cells import COMMON_MISSING, is_number
from nlica.io.tables.dialect import NOT_TEXT, find_delimiter, find_encoding
from nlica.io.tables.grid import Body, Grid, Row, frame_of, take_head

# Small stretches reuse their memory, and large ones spread pandas' cost for each column.
CHARACTERS_PER_COLUMN, MAX_CHARACTERS = 150_000, 25_000_000
THREADS = min(os.cpu_count() or 1, 4)


class TextGrid(Grid):
    delimiter: str

    def __init__(self, path: Path, *, gzipped: bool) -> None:
        self.path, self.gzipped = path, gzipped
        with self._open_bytes() as file:
            self.encoding = find_encoding(file)
        with self._open() as file:
            self.delimiter = find_delimiter(file)
        self.head = take_head(self.rows())
        if any("\0" in cell for row in self.head for cell in row.cells):
            raise InputError(NOT_TEXT)
        self.notes = ["Read the text as Windows-1252."] if self.encoding == "cp1252" else []

    def rows(self) -> Iterator[Row]:
        with self._open() as file:
            for row in self._split(file, 1):
                if any(row.cells) and not (row.number == 1 and row.cells[0].lower() == "sep="):
                    yield row

    def blocks(self, body: Body, block_rows: int) -> Iterator[pd.DataFrame]:
        for stretch in self._stretches(body):
            for start in range(0, len(stretch), block_rows):
                yield stretch.iloc[start : start + block_rows]

    def _stretches(self, body: Body) -> Iterator[pd.DataFrame]:
        """Parse a few ahead in threads, since pandas releases the interpreter while it does."""
        size, first = min(CHARACTERS_PER_COLUMN * body.width, MAX_CHARACTERS), body.first_row
        ahead: deque[Future[tuple[pd.DataFrame, int]]] = deque()
        with self._open() as file, ThreadPoolExecutor(THREADS) as pool:
            deque(islice(file, first - 1), maxlen=0)
            while text := file.read(size) + file.readline():
                n_lines = text.count("\n") + (not text.endswith("\n"))
                runs_on = '"' in text and text.count('"') % 2 == 1
                rest = file if runs_on else ()
                ahead.append(pool.submit(self._parse, text, rest, first, n_lines, body))
                while len(ahead) > (1 if runs_on else THREADS):
                    yield ahead.popleft().result()[0]
                first += ahead[-1].result()[1] if runs_on else n_lines
            yield from (parsed.result()[0] for parsed in ahead)

    def is_longer_than(self, rows: int) -> bool:
        least_bytes = sum(len(cell) + 1 for cell in self.head[-1].cells) * rows // 2
        if self.path.stat().st_size * (10 if self.gzipped else 1) < least_bytes:
            return False
        with self._open() as file:
            lines = (line for line in file if not line.isspace())
            return next(islice(lines, rows + len(self.head), None), None) is not None

    def _open_bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def _open(self) -> IO[str]:
        return io.TextIOWrapper(self._open_bytes(), self.encoding)

    def _split(self, lines: Iterable[str], first: int, n_lines: int | None = None) -> Iterator[Row]:
        """The rows that start in the first `n_lines` lines."""
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(map(_defuse, lines), delimiter=self.delimiter, skipinitialspace=True)
        while n_lines is None or reader.line_num < n_lines:
            number = first + reader.line_num
            try:
                cells = next(reader, None)
            except csv.Error as error:
                raise InputError(f"a quotation mark in row {number} is never closed") from error
            if cells is None:
                return
            self._check_quotes(cells, number)
            yield Row(number, [cell.strip() for cell in cells])

    def _check_quotes(self, cells: list[str], number: int) -> None:
        """A stray quotation mark swallows the rows below it."""
        is_open = cells and cells[-1].endswith("\n") and self.delimiter in cells[-1]
        if is_open or any("\n" in cell and self._holds_rows(cell, len(cells)) for cell in cells):
            raise InputError(f"a quotation mark in row {number} is never closed")

    def _holds_rows(self, cell: str, width: int) -> bool:
        lines = [line.split(self.delimiter) for line in cell.split("\n")]
        # Two marks in one column, such as dittos, enclose the end of a row and the start of one.
        if len(lines[0]) + len(lines[-1]) == width + 1 > 2 and any(map(is_number, chain(*lines))):
            return True
        return cell.count(self.delimiter) > cell.count(" ") + 2 * width

    def _parse(
        self, text: str, rest: Iterable[str], first: int, n_lines: int, body: Body
    ) -> tuple[pd.DataFrame, int]:
        """The rows, and the number of lines used, since a quoted cell may run on into `rest`."""
        if (block := self._parse_regular(text, first, n_lines, body)) is not None:
            return block, n_lines
        used = count()
        lines = (line for line, _ in zip(chain(io.StringIO(text), rest), used, strict=False))
        rows = self._split(lines, first, n_lines)
        return frame_of((row for row in rows if any(row.cells)), body.width), next(used)

    def _parse_regular(
        self, text: str, first: int, n_lines: int, body: Body
    ) -> pd.DataFrame | None:
        """Parse at the speed of pandas, if each line is blank or one whole row."""
        if "\0" in text or text.startswith("#") or ("#" in text and "\n#" in text):
            return None
        try:
            block = self._read_csv(text.encode(), body)
        except (pd.errors.ParserError, pd.errors.EmptyDataError):
            return None
        if block.shape != (n_lines, body.width):
            return None
        if any(_lost_its_text(column) for _, column in block.items()):
            return None
        block.index += first
        # pandas fills a short row with gaps, so look again at each row that ends in one.
        last, blank = block[body.width - 1], []
        doubtful = block.index[last.isna() | (last == "")].tolist()
        lines = text.split("\n") if doubtful else []
        for number in doubtful:
            line = lines[number - first]
            if not line.strip(f'{self.delimiter}" \t\n'):
                blank.append(number)
            elif self._count_cells(line) != body.width:
                return None
        return block.drop(index=blank) if blank else block

    def _read_csv(self, text: bytes, body: Body) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if self.delimiter == " " else self.delimiter,
            header=None,
            decimal=body.decimal,
            dtype=dict.fromkeys(body.as_text, np.dtype(object)),
            na_values={k: COMMON_MISSING for k in range(body.width) if k not in body.as_text},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )

    def _count_cells(self, line: str) -> int:
        if self.delimiter == " " or '"' in line:
            return len(next(self._split([line], 1)).cells)
        return line.count(self.delimiter) + 1


def _defuse(line: str) -> str:
    """A lone quotation mark in a comment opens no cell."""
    return line.replace('"', "") if line.startswith("# ") and line.count('"') % 2 else line


def _lost_its_text(column: pd.Series) -> bool:
    """Whether pandas made truth values or huge integers of it, which an error could not quote."""
    kind = pd.api.types.infer_dtype(column) if column.dtype.kind not in "iuf" else "empty"
    return kind not in ("string", "empty")
