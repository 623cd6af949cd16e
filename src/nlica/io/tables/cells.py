"""What one cell holds: a number, a gap or a word."""

import math
import re
from collections.abc import Collection
from functools import lru_cache

COMMON_MISSING = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL", "null", "None", "?", "-")
_OTHER_MISSING = "<na> n.a. -nan #na missing . .. -- --- \u2013 \u2014"
_ERRORS = "#null! #div/0! #value! #ref! #num! #name?"  # a workbook's are gaps too
_MISSING = {*map(str.lower, COMMON_MISSING), *_OTHER_MISSING.split(), *_ERRORS.split()}
OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _number_pattern(decimal: str) -> re.Pattern[str]:
    """Thousands are never separated before an exponent: 5.510E-01 has a decimal point."""
    fraction, exponent = rf"(?:[{decimal}][0-9]*)?", r"(?:(?:[eE][-+\u2212]?|D[-+])[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[decimal]}{_SPACERS}][0-9]{{3}})+{fraction}"
    return re.compile(rf"[-+\u2212]?(?:(?:[0-9]+{fraction}|[{decimal}][0-9]+){exponent}|{grouped})")


_NUMBER = {mark: _number_pattern(mark) for mark in OTHER_MARK}
_PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}\u2212D", ".-e", other + _SPACERS)
    for mark, other in OTHER_MARK.items()
}
DOUBTFUL = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # thousands, or decimals?
_INFINITE = re.compile(r"[-+\u2212]?(?i:inf|infinity|∞)")
_DECORATED = re.compile(
    r"[<>~≤≥]?\s*[-+(]?(?:[$€£¥]|EUR |USD |GBP |CHF )?\s*-?\d[\d.,]*[-)]?\s*(?:[%‰$€£]|°[CF]?)?"
    r"|[-+]?\d+(?:[.,]\d+ ?| )[^\W\d]{1,4}(?:/\w+)?"
    rf"|{_INFINITE.pattern}|[-+]?\d+(?:[kmc][gm]|[mnµ]s|m[VA]|k?Pa|k?Hz|rpm|ppm|bar)"
)
DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?:\d\d")
_DOTTED_DATE = re.compile(r"\d+\.\d+\.[\d.]+")


def is_missing(cell: str, extra: Collection[str] = ()) -> bool:
    return cell.lower() in _MISSING or cell in extra


@lru_cache(maxsize=1 << 18)
def decimal_marks(cell: str) -> str:
    """The decimal marks with which this cell would be a number."""
    return "." * bool(_NUMBER["."].fullmatch(cell)) + "," * bool(_NUMBER[","].fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def is_quantity(cell: str) -> bool:
    """Whether it is meant as a measurement, even if it is no number: 12%, <0.1, 3.5 kg."""
    return is_number(cell) or bool(_DECORATED.fullmatch(cell) and not _DOTTED_DATE.fullmatch(cell))


def to_number(cell: str, decimal: str | None = None) -> float:
    """The number in a cell, or NaN. With no mark given, a doubtful one is taken for decimal."""
    if decimal != "," and _PLAIN.fullmatch(cell):  # most cells, at a third of the cost
        return float(cell)
    marks = decimal_marks(cell)
    decimal = decimal or (marks if len(marks) == 1 else "," if "," in cell else ".")
    if decimal not in marks:
        return math.inf if _INFINITE.fullmatch(cell) else math.nan
    return float(cell.translate(_TO_PYTHON[decimal]))
