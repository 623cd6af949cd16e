"""The encoding and the delimiter of a text file."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import IO

from charset_normalizer import from_bytes
from clevercsv import Detector

from nlica.errors import InputError
from nlica.io.tables.cells import is_missing, is_number

SAMPLE_BYTES = 1 << 16
SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 10_000
NOT_TEXT = (
    "it holds NUL or other bytes that are not text in UTF-8, UTF-16 or Windows-1252, "
    "and is not a workbook, .npy or Parquet"
)


def find_encoding(file: IO[bytes]) -> str:
    sample = _telling_bytes(file)
    # In order of preference: whatever is valid UTF-8 is valid Windows-1252 too, or nearly.
    wide = ["utf_16", "utf_16_le", "utf_16_be"]
    candidates = wide if b"\0" in sample else ["utf_8", "cp1252"]
    matches = from_bytes(sample, cp_isolation=candidates, threshold=0.2 if b"\0" in sample else 9)
    if not matches:
        raise InputError(NOT_TEXT)
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf-8-sig"
    return matches[0].encoding


def _telling_bytes(file: IO[bytes]) -> bytes:
    """The first stretch that is not plain ASCII, however late it comes."""
    while sample := file.read(SAMPLE_BYTES):
        if b"\0" in sample:
            return sample
        if not sample.isascii():
            return sample + file.readline(SAMPLE_BYTES)  # so as not to cut a character
    return b""


def find_delimiter(lines: Iterable[str]) -> str:
    """One of `,;|`, a tab, or a space, which stands for any run of white space."""
    head = [line for line in islice(lines, SAMPLE_LINES) if line.strip()]
    if head and (declared := re.fullmatch(r'"?sep=([,;|\t])"?\s*', head[0], re.IGNORECASE)):
        return declared[1]
    sample = _last_lines([line for line in head if not line.startswith("#")] or head)
    candidates = [mark for mark in ",;\t|" if 2 * sum(mark in x for x in sample) >= len(sample)]
    if "," in candidates and _commas_are_decimal(sample):
        candidates.remove(",")
    if not sample or not candidates:
        return " "
    dialect = Detector().detect("".join(sample), delimiters=candidates)
    if dialect is None:
        raise InputError("it is not clear which character separates its cells")
    return dialect.delimiter or candidates[0]


def _last_lines(lines: list[str]) -> list[str]:
    """Those furthest from a title."""
    longest = max(map(len, lines), default=1)
    return lines[-max(3, min(SAMPLE_CHARACTERS // longest, len(lines) // 2 + 1)) :]


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether every comma is inside a number, as in `1,5 2,5`, which also splits at commas."""
    rows = [re.split(r"[\s;|]+", line.strip()) for line in lines if "," in line]
    return all(
        len(cells) > 1
        and all(is_number(cell) and cell[-1] != "," for cell in cells if "," in cell)
        and sum(is_number(cell) or is_missing(cell) for cell in cells) > 1
        for cells in rows
    )
