"""Open a file as a grid of cells, whatever its format."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nlica.errors import InputError
from nlica.io.tables.arrays import NumpyGrid, ParquetGrid
from nlica.io.tables.grid import Grid
from nlica.io.tables.text import TextGrid
from nlica.io.tables.workbook import WorkbookGrid


def open_grid(
    path: Path, sheet: str | int | None = None, usual_sheet: str | int | None = None
) -> Grid:
    """Go by the first bytes, since loggers write text under names such as run.XLS."""
    if path.is_fifo() or path.is_char_device():
        raise InputError("it is a pipe or a device, so save it to a file first")
    with path.open("rb") as file:
        signature = file.read(8)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return WorkbookGrid(path, sheet, usual_sheet)
    if sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets")
    if signature.startswith(b"\x93NUMPY"):
        return NumpyGrid(path)
    if signature.startswith(b"PAR1\x15"):
        return ParquetGrid(path)
    return TextGrid(path, gzipped=signature.startswith(b"\x1f\x8b"))


@contextmanager
def explain_failure(path: Path) -> Iterator[None]:
    """Turn a failure to read into one sentence that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error.__cause__
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: it mixes encodings, so save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"Cannot read {path}: {cause}.") from error
