"""Read a plain CSV file, and refuse anything that would take a guess."""

import csv
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from nlica.errors import InputError

MIN_COUNTER_ROWS = 10  # fewer may be evenly spaced by chance


def read_table(path: Path) -> pd.DataFrame:
    """Read UTF-8 text with commas: one line of names, then rows of finite numbers."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = _parse(file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: it is not a CSV file in UTF-8.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    return table


def _parse(lines: Iterable[str]) -> pd.DataFrame:
    reader = csv.reader(lines, strict=True)
    records = (cells for cells in reader if cells)
    names = [name.strip() for name in next(records, [])]
    _check_names(names)
    rows = [_parse_row(cells, names, reader.line_num) for cells in records]
    if not rows:
        raise InputError("it has column names but no rows")
    table = pd.DataFrame(np.array(rows), columns=names)
    _check_no_counter(table)
    return table


def _check_names(names: list[str]) -> None:
    if not names:
        raise InputError("it is empty")
    if len(names) == 1:
        raise InputError("its first line must hold two or more column names, separated by commas")
    counts = Counter(names)
    for position, name in enumerate(names, start=1):
        if not name:
            raise InputError(f"column {position} has no name (remove it if it is a saved index)")
        if math.isfinite(_to_number(name)):
            raise InputError(f"column {position} starts with the number {name} in place of a name")
        if counts[name] > 1:
            raise InputError(f"{counts[name]} columns are named {name!r}")


def _parse_row(cells: list[str], names: list[str], line: int) -> np.ndarray:
    if len(cells) != len(names):
        raise InputError(f"there are {len(names)} column names but line {line} has {len(cells)}")
    row = np.array([_to_number(cell) for cell in cells])
    finite = np.isfinite(row) | np.array([not cell.strip() for cell in cells])
    if not finite.all():
        column = finite.argmin()
        cell = cells[column].strip()
        content = f"{cell[:40]!r}, not a finite number,"
        raise InputError(f"column {names[column]!r} has {content} on line {line}")
    return row


def _to_number(cell: str) -> float:
    """The number in a cell, or NaN."""
    try:
        return math.nan if "_" in cell else float(cell)  # Python would read 2024_01 as 202401
    except ValueError:
        return math.nan


def _check_no_counter(table: pd.DataFrame) -> None:
    """A row number or a clock, fitted as a measurement, would take up a source."""
    if len(table) < MIN_COUNTER_ROWS:
        return
    for name, column in table.items():
        steps = np.diff(column)
        if steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0):
            raise InputError(
                f"column {name!r} rises in equal steps like a row number or a clock, so remove it"
            )
