"""Formats that keep their values typed and their names apart: NumPy's and Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.grid import MIN_HEAD_ROWS, NO_NAMES, Body, Grid, Row, as_text, take_head
from nlica.io.tables.limits import check_width


class _TypedGrid(Grid):
    decimal = "."
    length: int

    def _columns(self, block_rows: int) -> Iterator[list[Any]]:
        """For each block, an array for each column."""
        raise NotImplementedError

    def rows(self) -> Iterator[Row]:
        rows = (
            cells
            for columns in self._columns(MIN_HEAD_ROWS)
            for cells in zip(*map(_texts, columns), strict=True)
        )
        return (Row(number, list(cells)) for number, cells in enumerate(rows, start=1))

    def blocks(self, body: Body, block_rows: int) -> Iterator[pd.DataFrame]:
        first = 1
        for columns in self._columns(block_rows):
            values = {
                position: _texts(column) if position in body.as_text else _numbers_or_texts(column)
                for position, column in enumerate(columns)
            }
            yield pd.DataFrame(values, range(first, first + len(columns[0])))
            first += len(columns[0])

    def is_longer_than(self, rows: int) -> bool:
        return self.length > rows


def _texts(column: Any) -> list[str]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        column = column.astype(str)  # `tolist` would make integers of nanoseconds
    return [as_text(value) for value in column.tolist()]


def _numbers_or_texts(column: Any) -> np.ndarray | list[str]:
    values = np.asarray(column)
    return values.astype(float) if values.dtype.kind in "iuf" else _texts(column)


class NumpyGrid(_TypedGrid):
    def __init__(self, path: Path) -> None:
        try:
            self.array = np.load(path, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise InputError("it is cut short, or holds Python objects") from error
        fields = self.array.dtype.names
        if self.array.ndim != (1 if fields else 2):
            raise InputError(f"its array has the shape {self.array.shape}, not (rows, variables)")
        width = len(fields) if fields else self.array.shape[1]
        check_width(width)
        self.names = list(fields or (f"x{position}" for position in range(width)))
        self.length, self.notes = len(self.array), [] if fields else [NO_NAMES]
        self.head = take_head(self.rows())

    def _columns(self, block_rows: int) -> Iterator[list[Any]]:
        for start in range(0, self.length, block_rows):
            block = np.asarray(self.array[start : start + block_rows])
            fields = block.dtype.names
            yield [block[field] for field in fields] if fields else list(block.T)


class ParquetGrid(_TypedGrid):
    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, []
        with self._open() as file:
            schema, self.length = file.schema_arrow, file.metadata.num_rows
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.saved_index = [k for k, name in enumerate(schema.names) if name in index]
        self.names = ["" if name.startswith("__index_level_") else name for name in schema.names]
        self.head = take_head(self.rows())

    def _columns(self, block_rows: int) -> Iterator[list[Any]]:
        with self._open() as file:
            for batch in file.iter_batches(block_rows):
                yield batch.columns

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            from pyarrow import ArrowException, parquet
        except ImportError as error:
            raise InputError("Parquet needs pyarrow: pip install pyarrow") from error
        try:
            with parquet.ParquetFile(self.path, pre_buffer=False) as file:
                yield file
        except ArrowException as error:
            raise InputError("it is damaged or cut short") from error
