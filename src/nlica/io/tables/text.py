"""Delimited text, compressed or not."""

import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.cells import COMMON_MISSING, is_number
from nlica.io.tables.dialect import DECLARED, NOT_TEXT, NOTES, find_delimiter, find_encoding
from nlica.io.tables.grid import HEAD_ROWS, LENGTH, Grid, Request
from nlica.io.tables.limits import MAX_LINE, check_width
from nlica.io.tables.options import Options

THREADS = min(os.cpu_count() or 1, 4)
MAX_LINES_OF_A_CELL = 1000
# pandas fills a short row with gaps, so each line gets one more cell, which shows where it ended.
END = "7e-300"
# Earlier versions read 0.0000000000000000021 as 0 unless told, and later ones deprecate the option.
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
_LONE_QUOTE_IN_COMMENT = re.compile(r'^([#%] [^"\n]*(?:"[^"\n]*"[^"\n]*)*)"(?=[^"\n]*$)', re.M)


class TextGrid(Grid):
    delimiter: str

    def __init__(self, open_bytes: Callable, most_bytes: int, options: Options) -> None:
        top, encoding = options.header_row or options.first_row or 1, options.encoding
        self.open_bytes, self.most_bytes = open_bytes, most_bytes
        with open_bytes() as file:
            self.encoding = encoding or find_encoding(file)
        self.notes = [f"Read the text as {encoding}."] if encoding else NOTES.get(self.encoding, [])
        lines = self._lines(top)
        sample = list(islice(lines, 20)) or [""]
        sample += islice(lines, min(HEAD_ROWS, 2 * MAX_LINE // (max(map(len, sample)) + 1)))
        self.delimiter, self.line_length = find_delimiter(sample), len(sample[-1])
        self.top = 2 if top == 1 and DECLARED.fullmatch(sample[0]) else 1
        separator = self.delimiter.strip(" ") or None
        self.width = check_width(max(len(line.split(separator)) for line in sample) or 1)

    def blocks(self, request: Request) -> Iterator[pd.DataFrame]:
        """Parse a few ahead in threads, since pandas releases the interpreter while it does."""
        n_ahead = 0 if len(request.as_text) == request.width else THREADS
        ahead: deque[Future[pd.DataFrame]] = deque()
        first = max(request.first_row, self.top)
        with ThreadPoolExecutor(THREADS) as pool:
            for lines in _stretches(self._lines(first), request.n_rows):
                ahead.append(pool.submit(self._parse, lines, first, request))
                first += len(lines)
                if len(ahead) > n_ahead:
                    yield ahead.popleft().result()
            yield from (parsed.result() for parsed in ahead)

    def is_longer_than(self, rows: int, first_row: int) -> bool:
        if self.most_bytes < self.line_length * rows // 2:
            return False
        with io.BufferedReader(self.open_bytes(), MAX_LINE) as file:  # decoding would take longer
            lines = islice(iter(partial(file.readline, MAX_LINE), b""), first_row - 1, None)
            return any(islice((line for line in lines if not line.isspace()), rows, None))

    def _lines(self, first: int) -> Iterator[str]:
        return islice(chain.from_iterable(self._pieces()), first - 1, None)

    def _pieces(self) -> Iterator[list[str]]:
        with io.TextIOWrapper(self.open_bytes(), self.encoding) as file:
            while text := file.read(MAX_LINE // 4):
                rest = file.readline(MAX_LINE)
                if "\0" in (text := text + rest):
                    raise InputError(NOT_TEXT)
                if len(rest) == MAX_LINE:
                    raise InputError(f"it has a line of more than {MAX_LINE:,} characters")
                if '"' in text and ("#" in text or "%" in text):
                    text = _LONE_QUOTE_IN_COMMENT.sub(r"\1", text)
                yield text.replace("\ufeff", "").removesuffix("\n").split("\n")

    def _parse(self, lines: list[str], first: int, request: Request) -> pd.DataFrame:
        width, ending = request.width, f"{self.delimiter}{END}\n"
        columns = range(width + 1)
        try:
            block = pd.read_csv(
                io.BytesIO(ending.join([self.delimiter.join("x" * width), *lines, ""]).encode()),
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                header=0,
                names=columns,
                usecols=columns,
                index_col=False,
                decimal=request.decimal,
                dtype=dict.fromkeys(request.as_text, np.dtype(object)),
                na_values={k: COMMON_MISSING for k in columns if k not in request.as_text},
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                **_EXACT,
            )
        except pd.errors.ParserError as error:
            odd = [k for k, line in enumerate(lines) if line.count('"') % 2]
            raise _never_closed(first + max(odd, default=0)) from error
        block.index += first
        if len(block) < len(lines):
            self._mend_line_breaks(block, ending, width)
        padding = f'{self.delimiter}" \t\u00a0'
        is_filled = (block.select_dtypes("number").iloc[:, :1].abs() > float(END)).any(axis=1)
        unsure = block.index[~is_filled].tolist()
        if blank := [number for number in unsure if not lines[number - first].lstrip(padding)]:
            block = block.drop(index=blank)
        lengths = _take_ends(block)
        if (is_long := lengths > width).any():  # its last cell stands for all that are beyond
            splits = (lines[n - first].split(self.delimiter, width) for n in block.index[is_long])
            block[width] = pd.Series([x[-1].strip(padding) for x in splits], block.index[is_long])
        return pd.concat([block, pd.Series(lengths, block.index, name=LENGTH)], axis=1)

    def _mend_line_breaks(self, block: pd.DataFrame, ending: str, width: int) -> None:
        """Number the rows by their first lines, and refuse a stray mark that swallowed rows."""
        texts = block.select_dtypes(exclude="number").astype(object).fillna("").astype(str)
        breaks = sum(column.str.count("\n") for _, column in texts.items())
        block.index = texts.index = block.index + (np.cumsum(breaks) - breaks)
        for k, column in texts.items():
            block[k] = column = column.str.replace(ending, "\n", regex=False)
            for number, cell in column[column.str.contains("\n")].items():
                if _holds_rows(cell, self.delimiter, width):
                    raise _never_closed(number)


def _stretches(lines: Iterator[str], n_lines: int) -> Iterator[list[str]]:
    """None of them ends inside a quoted cell."""
    while stretch := list(islice(lines, n_lines)):
        quotes = text.count('"') if '"' in (text := "".join(stretch)) else 0  # `in` is quicker
        for line in islice(lines, MAX_LINES_OF_A_CELL * (quotes % 2)):
            stretch.append(line)
            if line.count('"') % 2:
                break
        yield stretch


def _take_ends(block: pd.DataFrame) -> np.ndarray:
    """Each row's number of cells, up to one more than was asked for."""
    lengths = np.full(len(block), beyond := len(block.columns))
    for k in reversed(range(beyond)):
        end = float(END) if block[k].dtype.kind == "f" else END
        if (is_end := (lengths == beyond) & (block[k] == end).to_numpy()).any():
            lengths[is_end], block[k] = k, block[k].mask(is_end)
        if (lengths < beyond).all():
            break
    return lengths


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    lines = [line.split(delimiter) for line in cell.split("\n")]
    # Two marks in one column, such as dittos, enclose the end of a row and the start of one.
    if len(lines[0]) + len(lines[-1]) == width + 1 > 2 and any(map(is_number, chain(*lines))):
        return True
    return cell.count(delimiter) > cell.count(" ") + 2 * width


def _never_closed(number: int) -> InputError:
    return InputError(f"a quotation mark in row {number} is never closed")
