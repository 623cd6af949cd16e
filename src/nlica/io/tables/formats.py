"""Open a file as a grid of cells, whatever its format."""

import bz2
import gzip
import lzma
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from python_calamine import CalamineError
from scipy.io import loadmat

from nlica.errors import InputError
from nlica.io.tables.arrays import ParquetGrid, array_grid, frame_grid
from nlica.io.tables.grid import Grid
from nlica.io.tables.options import Options
from nlica.io.tables.text import TextGrid
from nlica.io.tables.workbook import bundle_grid, choose_sheet, nested_arrays, sheet_grid

USUAL_COMPRESSION = 10
DECOMPRESSORS: dict[bytes, Callable] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
NOT_READ = {
    rb"(0 {7}|\xffBIOSEMI).{160}\d\d\.\d\d\.": "EDF or BDF, so save it as CSV, as MNE can",
    rb"MATLAB 7\.3": "a MAT-file of version 7.3, which is HDF5, so save it in MATLAB with '-v7'",
    rb"\x89HDF": "HDF5, so take its table out with h5py or pandas.read_hdf and save that as .npy",
    rb"\$FL[23]": "an SPSS file, so save it as CSV with SPSS, PSPP or pandas.read_spss",
}
_CLUTTER = re.compile(r"/$|^__MACOSX/|\.DS_Store$")
DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, BadZipFile, struct.error)


def open_grid(path: Path, options: Options) -> Grid:
    """Go by the first bytes, since loggers write text under names such as run.XLS."""
    if path.is_fifo() or path.is_char_device():
        raise InputError("it is a pipe or a device, so save it to a file first")
    with path.open("rb") as file:
        starts_with = partial(re.match, string=file.read(256), flags=re.DOTALL)
    for signature in filter(starts_with, NOT_READ):
        raise InputError(f"it is {NOT_READ[signature]}")
    if starts_with(rb"\xd0\xcf\x11\xe0"):
        return sheet_grid(path, options)
    if starts_with(rb"MATLAB 5\.0 MAT"):
        try:
            contents = loadmat(path, appendmat=False, simplify_cells=True)
        except (IndexError, TypeError) as error:  # SciPy's, for a cut header or a wrong tag
            raise ValueError(error) from error
        return bundle_grid(dict(nested_arrays(contents)), options)
    if starts_with(rb"PK\x03\x04"):
        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not _CLUTTER.search(name)]
            if {"[Content_Types].xml", "mimetype", "content.xml"} & set(names):
                return sheet_grid(path, options, archive)
            if names and all(name.endswith(".npy") for name in names):
                with np.load(path, allow_pickle=False) as bundle:
                    return bundle_grid(dict(bundle), options)
            member = archive.getinfo(choose_sheet(options, names, lambda: names))
        if member.flag_bits & 1:
            raise InputError("it is locked by a password")
        return TextGrid(lambda: ZipFile(path).open(member), member.file_size, options)
    if options.sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets")
    if starts_with(rb"\x93NUMPY"):
        return array_grid(np.load(path, mmap_mode="r", allow_pickle=False))
    if starts_with(rb"PAR1\x15"):
        return ParquetGrid(path)
    if starts_with(rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01"):
        with path.open("rb") as file:
            return frame_grid(pd.read_stata(file, convert_categoricals=False))
    size = path.stat().st_size
    for signature in filter(starts_with, DECOMPRESSORS):
        return TextGrid(partial(DECOMPRESSORS[signature], path), size * USUAL_COMPRESSION, options)
    return TextGrid(partial(path.open, "rb"), size, options)


@contextmanager
def explain_failure(path: Path) -> Iterator[None]:
    """Turn a failure to read into one sentence that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error.__cause__
    except UnicodeError as error:
        cause = "some of it is in another encoding, so name that with --encoding, such as cp1252"
        raise InputError(f"Cannot read {path}: {cause}.") from error
    except CalamineError as error:
        raise InputError(f"Cannot read {path}: it is damaged, locked or no workbook.") from error
    except NotImplementedError as error:  # such as Deflate64
        raise InputError(f"Cannot read {path}: its compression is unusual, so unzip it.") from error
    except (*DAMAGE, ParseError) as error:
        cause = "it holds Python objects" if "bject" in str(error) else "it is damaged or cut short"
        cause = getattr(error, "strerror", None) or cause
        raise InputError(f"Cannot read {path}: {cause}.") from error
