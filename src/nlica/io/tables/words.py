"""Whether an input holds numbers or words, and its words as they were typed."""

import math
import re
from collections import Counter
from collections.abc import Collection

import pandas as pd

from nlica.io.guard import unguard
from nlica.io.tables.cells import is_missing, is_quantity, to_number
from nlica.io.tables.identifiers import ID_NAME, SERIAL_NAME

FEW_LEVELS = 12  # more different numbers, beside a stray word, are measurements
MOSTLY = 0.8
ROWS_PER_LEVEL = 4
_WHOLE = re.compile(r"[0-9]+(?:\.0)?")
_PADDED = re.compile(r"0[0-9]+")


def holds_words(name: str, cells: Counter[str]) -> bool:
    """From all its cells but the gaps. Whole numbers that label the rows are words too."""
    if any(math.isnan(to_number(cell)) for cell in cells):
        return sum(map(is_quantity, cells)) <= max(FEW_LEVELS, MOSTLY * len(cells))
    is_repeated = 0 < ROWS_PER_LEVEL * len(cells) <= cells.total()
    is_named = SERIAL_NAME.fullmatch(name) or ID_NAME.fullmatch(name)
    is_code = bool(is_named) or any(map(_PADDED.fullmatch, cells))
    return is_repeated and is_code and all(map(_WHOLE.fullmatch, cells))


def words_of(
    column: pd.Series, missing: Collection[str], levels: Collection[str] = ()
) -> list[str | None]:
    """None for a gap. One of a model's `levels` is a word even if it is spelled like a gap."""
    codes, distinct = pd.factorize(column.fillna(""))
    texts = [unguard(cell.strip()) for cell in distinct]
    words = [text if text in levels or not is_missing(text, missing) else None for text in texts]
    return [words[code] for code in codes]
