"""Formats that keep their values typed."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nlica.errors import InputError
from nlica.io.tables.grid import LENGTH, NO_NAMES, Grid, Request, as_text
from nlica.io.tables.identifiers import SAVED_INDEX
from nlica.io.tables.limits import check_width

_NUMERIC = ("floating", "integer", "mixed-integer-float")


class ArrayGrid(Grid):
    decimal: str | None = "."

    def __init__(self, columns: list, names: Sequence[str], numbers: Sequence[int] = ()) -> None:
        self.columns, self.names, self.width = columns, names, check_width(len(columns) or 1)
        self.numbers = numbers or range(1, 1 + min(map(len, columns), default=0))

    def blocks(self, request: Request) -> Iterator[pd.DataFrame]:
        start = 0
        for columns in self._batches(request.n_rows):
            numbers = self.numbers[start : (start := start + len(columns[0]))]
            top = bisect_left(numbers, request.first_row)
            cells = {k: _cells(x[top:], k in request.as_text) for k, x in enumerate(columns)}
            yield pd.DataFrame({**cells, LENGTH: self.width}, numbers[top:])

    def is_longer_than(self, rows: int, first_row: int) -> bool:
        return len(self.numbers) - bisect_left(self.numbers, first_row) > rows

    def _batches(self, n_rows: int) -> Iterator[list[Any]]:
        for start in range(0, len(self.numbers), n_rows):
            yield [column[start : start + n_rows] for column in self.columns]


class ParquetGrid(ArrayGrid):
    def __init__(self, path: Path) -> None:
        try:
            from pyarrow import parquet
        except ImportError as error:
            raise InputError("Parquet needs pyarrow: pip install pyarrow") from error
        self.file = parquet.ParquetFile(path, pre_buffer=False)
        schema, numbers = self.file.schema_arrow, range(1, 1 + self.file.metadata.num_rows)
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        names = ["" if name.startswith("__index_level_") else name for name in schema.names]
        super().__init__([()] * len(names), names, numbers)
        self.identifiers = {k: SAVED_INDEX for k, name in enumerate(schema.names) if name in index}

    def _batches(self, n_rows: int) -> Iterator[list[Any]]:
        return (batch.columns for batch in self.file.iter_batches(n_rows))


def _cells(column: Any, is_text: bool) -> np.ndarray:
    if not is_text and infer_dtype(values := np.asarray(column)) in _NUMERIC:
        return values.astype(float)
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        column = column.astype(str)  # `tolist` would make integers of nanoseconds
    return np.array([as_text(value) for value in column.tolist()], object)


def frame_grid(table: pd.DataFrame) -> Grid:
    """The named levels of its index are identifiers, for the reasons in `attrs["set_aside"]`."""
    flat = table.reset_index(drop=table.index.names == [None], allow_duplicates=True)
    grid = ArrayGrid([column.to_numpy() for _, column in flat.items()], list(flat))
    grid.identifiers = dict(enumerate(table.attrs.get("set_aside", {}).values()))
    grid.notes = table.attrs.get("notes", [])
    return grid


def array_grid(array: np.ndarray) -> Grid:
    fields = array.dtype.names
    if array.ndim != (1 if fields else 2):
        raise InputError(f"its array has the shape {array.shape}, not (rows, variables)")
    if fields:
        return ArrayGrid([array[field] for field in fields], fields)
    names = [f"x{k}" for k in range(check_width(array.shape[1]))]
    grid = ArrayGrid(list(np.asarray(array).T), names)
    grid.notes = [NO_NAMES]
    return grid
