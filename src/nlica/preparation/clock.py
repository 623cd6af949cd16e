"""A table's own clock, which a data frame's index may hold as times, numbers or text."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

ONE_WAY = 0.9  # of its steps: a clock may start again now and then
NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
LONG_STEP = 1.5  # times the step that nine in ten stay within


def clock_of(table: object, one_way: float = ONE_WAY) -> pd.Index | None:
    """The level of its index that runs one way in the most steps, if any does in that share."""
    if not isinstance(table, pd.DataFrame) or isinstance(table.index, pd.RangeIndex):
        return None
    levels = [table.index.get_level_values(k) for k in range(table.index.nlevels)]
    texts = [level for level in levels if level.inferred_type == "string"]
    if len(texts) > 1:  # a date and a time of day
        levels.append((texts[0] + " " + texts[1]).rename(f"{texts[0].name} {texts[1].name}"))
    levels += joined_counts(levels)
    clocks = [x for level in levels for x in as_clocks(level) if _runs_one_way(x, one_way)]
    return max(clocks, key=_merit, default=None)


def gaps_in(clock: pd.Index) -> NDArray:
    """Whether the clock jumps, or starts again, before each row."""
    steps = _steps(clock)
    steps *= np.sign(np.median(steps[np.abs(steps) > 0]))
    return np.r_[False, (steps < 0) | (steps > LONG_STEP * np.quantile(steps[steps > 0], 0.9))]


def times_on(clock: pd.Index) -> NDArray:
    """Its readings as numbers, seconds for dates. A row with none stands at the one before it."""
    if isinstance(clock, pd.DatetimeIndex):
        clock = clock - pd.Timestamp(0, tz=clock.tz).as_unit(clock.unit)
    values = clock / pd.Timedelta(seconds=1) if clock.dtype.kind == "m" else clock
    return pd.Series(values.to_numpy(float, na_value=np.nan)).ffill().to_numpy()


def joined_counts(levels: list[pd.Index]) -> list[pd.Index]:
    """Clocks that are spread over several numbers, each of which starts again within the last.

    Only their names tell them from a run and its own time, which does break at each start.
    """
    named = {str(level.name).lower(): level for level in levels}

    def numbers(name: str) -> pd.Index:
        return pd.to_numeric(named[name], errors="coerce")

    joined = []
    for whole, part in pairwise(named):
        if re.fullmatch(rf"sub[\W_]?{re.escape(whole)}", part):
            fraction = numbers(part) / max(1, numbers(part).max() + 1 - numbers(part).min())
            joined.append((numbers(whole) + fraction).rename(named[whole].name))
    if set(CALENDAR[:3]) <= set(named):
        parts = pd.DataFrame({name: numbers(name) for name in CALENDAR if name in named})
        joined.append(pd.Index(pd.to_datetime(parts, errors="coerce"), name="date"))
    return joined


def as_clocks(level: pd.Index) -> Iterator[pd.Index]:
    if isinstance(level, pd.PeriodIndex):
        yield level.to_timestamp()
    elif isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex) or level.dtype.kind in "iuf":
        yield level
    elif level.inferred_type in ("date", "datetime"):
        yield pd.to_datetime(level, utc=True, errors="coerce")
    elif level.inferred_type == "string" and (first := next(filter(None, level.dropna()), "")):
        if NUMBER.fullmatch(first):
            yield pd.to_numeric(level.str.replace(",", "."), errors="coerce")
            return
        level = level.str.replace(r"\s+[A-Z]{3,4}$", "", regex=True)  # a zone's name
        forms = _forms(next(filter(None, level.dropna()), ""))
        for form in forms:
            with suppress(ValueError):  # the offsets differ, as around a change to summer time
                yield pd.to_datetime(level, format=form, errors="coerce")
                continue
            yield pd.to_datetime(level, format=form, utc=True, errors="coerce")
        if not any(forms) and ":" in first:
            yield pd.to_timedelta(
                level.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True), "ns", "coerce"
            )


def _forms(first: str) -> list[str]:
    """The formats in which this text may be a date, with the day first or the month."""
    if re.match(r"\d{4}-\d\d-\d\d", first):
        return ["ISO8601"]
    # pandas guesses neither a year of two digits, nor a twelve-hour clock at every hour.
    example, is_short = re.subn(r"^(\d\d?([./-])\w{1,3}\2)(\d\d)\b", r"\g<1>20\3", first)
    example = re.sub(r"\d\d?(:[\d:.]+ ?)[AP]M$", r"11\1AM", example)
    with warnings.catch_warnings(action="ignore"):
        forms = {guess_datetime_format(example, is_day_first) for is_day_first in (False, True)}
    return sorted(form.replace("%Y", "%y" if is_short else "%Y") for form in forms if form)


def _steps(clock: pd.Index) -> NDArray:
    return np.diff(times_on(clock))


def _runs_one_way(clock: pd.Index, share: float) -> bool:
    steps = _steps(clock)
    forth, back = (steps > 0).sum(), (steps < 0).sum()
    return clock.notna().mean() > ONE_WAY and max(forth, back) > share * (forth + back)


def _merit(clock: pd.Index) -> tuple[int, bool, float]:
    """Days that are taken for months lie farther apart."""
    steps = _steps(clock)
    return abs(int(np.nansum(np.sign(steps)))), clock.dtype.kind == "M", -np.nansum(np.abs(steps))
