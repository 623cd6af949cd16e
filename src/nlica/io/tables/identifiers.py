"""Tell a column that identifies a row from one that measures something."""

import re
from itertools import pairwise

import numpy as np

from nlica.io.tables.cells import is_number, is_quantity, to_number

MIN_COUNTER_ROWS = 10  # fewer may be evenly spaced by chance
TEXT = "text"
SAVED_INDEX = "a saved index"
LEADING_ZEROS = "a code with leading zeros"

_ID_NAME = re.compile(r"(?i:(?:.*[\W_])?u?u?id|id[\W_].*|idx|index|variable|#)|.*[a-z]I[Dd]")
_SERIAL_NAME = re.compile(
    r"(?i:(?:row|record|sample|subject|participant|patient|case|obs|observation|run|trial|scan"
    r"|frame|step|serial|batch)s?(?:[\W_]*(?:no|nr|num|number|name|#)\.?)?|nr\.?|no\.)"
)
_CLOCK_UNIT = r"(?i:\s*[\[(].*[\])]|[\W_]*(?:[mnuµ]?s|sec|seconds|min|h|utc))?"
# A "time" may be a measurement, such as a reaction time, but a "timestamp" is not.
_STAMP_NAME = re.compile(
    rf"(?i:(?:unix|date)[\W_]?time|(?:unix[\W_]?)?time[\W_]?stamp|date){_CLOCK_UNIT}"
)
_TIME_NAME = re.compile(
    r"(?:t|(?i:(?:elapsed[\W_]?)?time|epoch|elapsed|zeit|year|day|sec|seconds|millis|minutes|hours))"
    + _CLOCK_UNIT
)
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?:\d\d")


def why_identifier(name: str, cells: list[str], *, is_first: bool) -> str | None:
    """The reason to set aside a column with these cells, none of them a gap."""
    if re.fullmatch(r"Unnamed: 0(\.\d+)?", name) or (is_first and not name):
        return SAVED_INDEX
    if 2 * sum(map(is_quantity, cells)) < len(cells):
        return "a date or time" if _DATE.match(cells[0]) else TEXT
    numbers = np.array([to_number(cell) for cell in cells if is_number(cell)])
    is_whole, steps = bool((numbers % 1 == 0).all()), np.diff(numbers)
    if is_whole and _ID_NAME.fullmatch(name):
        return "an ID"
    if is_whole and _SERIAL_NAME.fullmatch(name) and (_rises(steps) or _are_distinct(cells)):
        return "an ID"
    if _STAMP_NAME.fullmatch(name) or (_TIME_NAME.fullmatch(name) and _runs_one_way(steps)):
        return "a time"
    if len(numbers) == len(cells) >= MIN_COUNTER_ROWS and _rises_evenly(steps):
        if is_whole and steps[0] == 1:
            return "a row number"
        if is_first:
            return "rises in equal steps, like a clock"
    if is_whole and any(re.fullmatch(r"0[0-9]+", cell) for cell in cells):
        return LEADING_ZEROS
    return None


def always_rises(cells: list[str]) -> bool:
    """Whether it could be a clock under another name, or as well a measurement that drifts."""
    if len(cells) < MIN_COUNTER_ROWS:
        return False
    numbers = map(to_number, cells)
    return all(low < high for low, high in pairwise(numbers))


def _rises(steps: np.ndarray) -> bool:
    """A clock may repeat a reading, and start again now and then."""
    return bool((steps > 0).sum() > 4 * (steps < 0).sum())


def _runs_one_way(steps: np.ndarray) -> bool:
    """Some exports put the newest row first."""
    return _rises(steps) or _rises(-steps)


def _rises_evenly(steps: np.ndarray) -> bool:
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0))


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)
