"""Tell a column that identifies a row from one that measures something."""

import re
from itertools import pairwise

import numpy as np

from nlica.io.tables.cells import DATE, is_number, is_quantity, to_number

MIN_COUNTER_ROWS = 10  # fewer may be evenly spaced by chance
TEXT = "text"
TIMES = ("a time", "a date or time")
SAVED_INDEX = "a saved index"
LEADING_ZEROS = "a code with leading zeros"

ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?u?u?id|id[\W_].*|idx|index|variable|#|sub[\W_]?frame)|.*[a-z]I[Dd]"
)
SERIAL_NAME = re.compile(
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
_CALENDAR_NAME = re.compile(r"(?i:year|month|day|weekday|doy|hour|minute|second|yy(yy)?|dd|hh)|MM")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}")


def find_identifiers(header: list[str], samples: list[list[str]], first: int) -> dict[int, str]:
    """The reason to set aside each such column. A sample holds no gaps."""
    reasons = {k: _reason(header[k], x, is_first=k == first) for k, x in enumerate(samples) if x}
    found = {k: reason for k, reason in reasons.items() if reason}
    padded = [k for k, reason in found.items() if reason == LEADING_ZEROS]
    is_padded_log = len(padded) > 2 or len(found) == len(header)
    return {k: reason for k, reason in found.items() if not (is_padded_log and k in padded)}


def _reason(name: str, cells: list[str], *, is_first: bool) -> str | None:
    if re.fullmatch(r"Unnamed: 0(\.\d+)?", name) or (is_first and not name):
        return SAVED_INDEX
    if 2 * sum(map(is_quantity, cells)) < len(cells):
        return "a date or time" if DATE.match(cells[0]) else TEXT
    numbers = np.array([*map(to_number, filter(is_number, cells))])
    is_whole, steps = bool((numbers % 1 == 0).all()), np.diff(numbers)
    # A clock may repeat a reading and start again, and some exports put the newest row first.
    n_up, n_down = (steps > 0).sum(), (steps < 0).sum()
    rises, runs_one_way = n_up > 4 * n_down, max(n_up, n_down) > 4 * min(n_up, n_down)
    is_serial = SERIAL_NAME.fullmatch(name) and (rises or len(set(cells)) == len(cells))
    if is_whole and (is_serial or ID_NAME.fullmatch(name)):
        return "an ID"
    if _STAMP_NAME.fullmatch(name) or (_TIME_NAME.fullmatch(name) and runs_one_way):
        return "a time"
    is_regular = is_whole and set(numbers) != {0, 1} and (runs_one_way or len(set(steps)) <= 2)
    if (is_regular and _CALENDAR_NAME.fullmatch(name)) or all(map(_COMPACT_DATE.fullmatch, cells)):
        return "a date or time"
    if len(numbers) == len(cells) >= MIN_COUNTER_ROWS and (step := _usual_step(numbers)):
        if is_whole and step == 1:
            return "a row number"
        if is_first and (steps > 0).all():
            return "rises in equal steps, like a clock"
    if is_whole and any(re.fullmatch(r"0[0-9]+", cell) for cell in cells):
        return LEADING_ZEROS
    return None


def always_rises(cells: list[str]) -> bool:
    """Whether it could be a clock under another name, or as well a measurement that drifts."""
    return len(cells) >= MIN_COUNTER_ROWS and all(a < b for a, b in pairwise(map(to_number, cells)))


def _usual_step(numbers: np.ndarray) -> float:
    """The rise of a counter or a clock, which may skip or wrap now and then, or else 0."""
    step = np.sort(steps := np.diff(numbers))[len(steps) // 2]
    others = steps[abs(steps - step) > 1e-3 * step]
    is_rare = len(others) <= len(steps) // 15 or (len(others) == 1 and others[0] < 2.01 * step)
    return step if step > 0 and is_rare and all(numbers[1:][steps < 0] <= 1) else 0
