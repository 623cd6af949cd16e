"""The encoding and the delimiter of a text file."""

import re
from collections import Counter
from itertools import chain
from typing import IO, Any

from charset_normalizer import from_bytes

from nlica.errors import InputError
from nlica.io.tables.cells import is_missing, is_number
from nlica.io.tables.limits import MAX_LINE

SAMPLE_BYTES, SAMPLE_CHARACTERS = 1 << 24, 10_000
DECLARED = re.compile(r'"?sep=([,;|\t])"?\s*', re.IGNORECASE)
NOT_TEXT = "it holds NUL or other bytes that are not text, and is in no other format that is read"
NOTES = {"cp1252": ["Read the text as Windows-1252."], "cp850": ["Read the text as DOS-850."]}
_WIDE: dict[str, Any] = {"cp_isolation": ["utf_16", "utf_16_le", "utf_16_be"]}
# Judge no letters by their looks: a table has so few that °C in UTF-8 would pass for Â°C.
_NARROW: dict[str, Any] = {"cp_isolation": ["utf_8", *NOTES], "steps": 1, "chunk_size": 0}


def find_encoding(file: IO[bytes]) -> str:
    start, rest = file.read(SAMPLE_BYTES), file.readline(MAX_LINE)
    start += rest[: len(rest) // 2 * 2]  # so that no character is cut in two
    match = from_bytes(start, threshold=9, **(_WIDE if b"\0" in start else _NARROW)).best()
    if match is None:
        raise InputError(NOT_TEXT)
    return match.encoding


def find_delimiter(lines: list[str]) -> str:
    """One of `,;|`, a tab, or a space, which stands for any run of white space."""
    if declared := DECLARED.fullmatch(lines[0]):
        return declared[1]
    lines = [x for x in lines if x.strip() and x[0] not in "#%"] or lines
    n_last = min(SAMPLE_CHARACTERS // (max(map(len, lines)) + 1), len(lines) // 2 + 1)
    sample = lines[-max(3, n_last) :]  # those furthest from a title
    candidates = [mark for mark in "\t;|," if 2 * sum(mark in x for x in sample) >= len(sample)]
    if "," in candidates and _commas_are_decimal(sample):
        candidates.remove(",")

    def merit(mark: str) -> tuple[int, int]:
        """The rows of equal length that it gives, and then the numbers."""
        rows = [re.sub(r'"[^"]*"', "0", line).split(mark) for line in sample]
        lengths = Counter(len(row) for row in rows if row[1:])
        return max(lengths.values(), default=0), sum(is_number(x.strip()) for x in chain(*rows))

    return max(candidates, key=merit, default=" ")


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether every comma is inside a number, as in `1,5 2,5`, which also splits at commas."""
    rows = [re.split(r"[\s;|]+", line.strip()) for line in lines if "," in line]
    return all(
        len(cells) > 1
        and all(is_number(cell) and cell[-1] != "," for cell in cells if "," in cell)
        and sum(is_number(cell) or is_missing(cell) for cell in cells) > 1
        for cells in rows
    )
