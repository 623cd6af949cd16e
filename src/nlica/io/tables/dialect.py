"""The encoding and the delimiter of a text file."""

import re
from typing import IO

from charset_normalizer import from_bytes
from clevercsv import Detector

from nlica.errors import InputError
from nlica.io.tables.cells import is_missing, is_number

SAMPLE_BYTES, SAMPLE_CHARACTERS = 1 << 16, 10_000
DECLARED = re.compile(r'"?sep=([,;|\t])"?\s*', re.IGNORECASE)
NOT_TEXT = "it holds NUL or other bytes that are not text, and is in no other format that is read"
# In order of preference, since a few letters cannot tell one-byte encodings apart.
NARROW, WIDE = ["utf_8", "cp1252", "cp850"], ["utf_16", "utf_16_le", "utf_16_be"]
NOTES = {"cp1252": ["Read the text as Windows-1252."], "cp850": ["Read the text as DOS-850."]}


def find_encoding(file: IO[bytes]) -> tuple[str, list[str]]:
    """With a note of it. It is judged where plain ASCII lines end, however late that is."""
    while (sample := file.read(SAMPLE_BYTES)).isascii() and re.search(rb"[\n\r]", sample):
        if b"\0" in sample:
            break
    if b"\0" in sample:
        matches = from_bytes(sample, cp_isolation=WIDE)
        found = [match.encoding for match in matches]
    else:
        matches = from_bytes(sample + file.readline(SAMPLE_BYTES), cp_isolation=NARROW, threshold=9)
        found = [x for x in NARROW if any(x in match.could_be_from_charset for match in matches)]
    if not found:
        raise InputError(NOT_TEXT)
    return found[0].replace("utf_8", "utf_8_sig"), NOTES.get(found[0], [])


def find_delimiter(lines: list[str]) -> str:
    """One of `,;|`, a tab, or a space, which stands for any run of white space."""
    if declared := DECLARED.fullmatch(lines[0]):
        return declared[1]
    lines = [x for x in lines if x.strip() and x[0] not in "#%"] or lines
    n_last = min(SAMPLE_CHARACTERS // (max(map(len, lines)) + 1), len(lines) // 2 + 1)
    sample = lines[-max(3, n_last) :]  # those furthest from a title
    candidates = [mark for mark in ",;\t|" if 2 * sum(mark in x for x in sample) >= len(sample)]
    if "," in candidates and _commas_are_decimal(sample):
        candidates.remove(",")
    if len(candidates) < 2:
        return "".join(candidates) or " "
    dialect = Detector().detect("\n".join(sample), delimiters=candidates)
    if dialect is None:
        raise InputError("it is not clear which character separates its cells")
    return dialect.delimiter or candidates[0]


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether every comma is inside a number, as in `1,5 2,5`, which also splits at commas."""
    rows = [re.split(r"[\s;|]+", line.strip()) for line in lines if "," in line]
    return all(
        len(cells) > 1
        and all(is_number(cell) and cell[-1] != "," for cell in cells if "," in cell)
        and sum(is_number(cell) or is_missing(cell) for cell in cells) > 1
        for cells in rows
    )
