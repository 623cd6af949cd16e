"""A long table, as a historian exports it: a row for each reading, with its tag and its value."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.cells import is_number, to_number
from nlica.io.tables.identifiers import SERIAL_NAME, TEXT, TIMES
from nlica.io.tables.limits import check_length, check_variables
from nlica.preparation.clock import clock_of

LEAST_READINGS = 1.5  # in the average row, below which the tags are not logged together
MOST_OTHERS = 3  # measurements beside the values; more are a table of their own
_TAG_NAME = re.compile(
    r"(?i:(?:tag|variable|parameter|channel|sensor|signal|metric|measurement|field|point|item"
    r"|analyte|indicator|series|entity)(?:[\W_]?(?:name|id|code))?|name|key|pid)"
)
_VALUE_NAME = re.compile(r"(?i:_?(?:\w+[\W_])?(?:value|val|reading|result|(?:mess)?wert))")
_REMARK_NAME = re.compile(r"(?i:qualit|status|flag|good|valid|question|substit|annot|comment|note)")
_DETAIL_NAME = re.compile(
    r"(?i:(?:min|max)(?:imum)?|low(?:er)?|high|upper|.*limit|lo[dq]|std?(?:dev)?|sd|error"
    r"|uncertainty|n|count|lat(?:itude)?|lon(?:gitude)?)"
)
_TIME_UNIT = re.compile(r"(?<![a-z])(ms|millis(?:econds)?|s|sec|seconds|min|minutes|h|hours)\b")
_UNIX_UNITS = {"s": 1e9, "ms": 1e12}  # with the count since 1970 that each had in 2001
_COUNTS = ("a row number", "a saved index")


def refuse_long(table: pd.DataFrame) -> None:
    """Its one column of values would pass for a variable, though it holds every tag's."""
    reasons, variables = table.attrs["set_aside"], list(table.columns)
    levels = [name for name in table.index.names if name is not None]
    tags = [name for name in [*levels, *variables] if _TAG_NAME.fullmatch(name.lstrip("_"))]
    values = [name for name in variables if _VALUE_NAME.fullmatch(name)]
    if len(variables) == 1 and (values or _is_timed(table)):
        texts = [x for x in levels if reasons.get(x) == TEXT and not SERIAL_NAME.fullmatch(x)]
        tags, values = tags + texts, variables
    for tag in tags if len(values) == 1 else ():
        labels = pd.Index(table.index.get_level_values(tag) if tag in levels else table[tag])
        is_repeated = 1 < labels.nunique() <= len(table) // 2 and tag != values[0]
        if is_repeated and _holds_all_readings(table, values[0], labels):
            raise InputError(
                f"it is a long table, with the readings of each {tag!r} in {values[0]!r}, so pass "
                f"--long '{tag},{values[0]}', with --every 1min or the like if their times differ "
                "(or --columns, to read it as it is)"
            )


def _holds_all_readings(table: pd.DataFrame, value: str, tags: pd.Index) -> bool:
    """Whether the other columns only describe it, or are few and it alone differs by tag."""
    rest = [x for x in table.columns.drop(value) if not _REMARK_NAME.search(x)]
    rest = [x for x in rest if not _DETAIL_NAME.fullmatch(x)]
    is_varied = table[rest].groupby(tags.to_numpy()).nunique().max() > 1
    if not (measured := [name for name in rest if is_varied[name]]):
        return True
    if len(measured) > MOST_OTHERS:
        return False
    ranks = table[[value, *measured]].rank()
    follows_tags = ranks.groupby(tags.to_numpy()).transform("mean").var() > ranks.var() / 2
    return list(ranks.columns[follows_tags]) == [value]


def _is_timed(table: pd.DataFrame) -> bool:
    is_dated = isinstance(clock_of(table), pd.DatetimeIndex)
    return is_dated or any(reason in TIMES for reason in table.attrs["set_aside"].values())


def widened(table: pd.DataFrame, tag: str, ids: list[str], every: str | None) -> pd.DataFrame:
    """A column for each tag, and a row for each time, interval or sample.

    Args:
        table: The values, as its one variable, with the tags among the identifiers.
        tag: The identifier that holds the tags.
        ids: Identifiers to keep in any case.
        every: The length of the intervals of which to keep the last readings.
    """
    reasons, labels = table.attrs["set_aside"], table.index.to_frame(index=False)
    tags = labels.pop(tag)
    if (tags == "").any():
        raise InputError(f"reading {np.argmax(tags == '') + 1:,} has nothing in {tag!r}")
    keys = labels[[x for x in labels if x in ids or _is_key(labels[x], tags, reasons[x])]]
    if keys.columns.empty:
        raise InputError("no column says which readings belong together, so name one with --id")
    notes = [*table.attrs["notes"], f"Made a variable of each {tag!r}, from {table.columns[0]!r}."]
    notes += [f"Left out {name!r}." for name in reasons if name not in [*keys, tag]]
    times, clock = _clock(keys, reasons)
    groups = keys.drop(columns=times)  # such as sites, each with a log of its own
    runs = pd.MultiIndex.from_frame(groups).factorize()[0] if groups.size else np.zeros(len(keys))
    if every:
        if clock is None:
            raise InputError("--every needs a column with a time in each row, and finds none")
        _refuse_restarts(clock, [runs, tags])
        keys = pd.DataFrame({clock.name: _interval_starts(clock, every)}).join(groups)
        notes.append(f"Each row holds each tag's last reading in {every}.")
    elif (is_again := pd.concat([keys, tags], axis=1).duplicated()).any():
        raise InputError(
            f"{tags[is_again].iloc[0]!r} has two readings for one row, so pass --every to keep "
            "the last, or name what tells them apart with --id"
        )

    order = np.arange(len(keys)) if clock is None else np.lexsort([clock.values, runs])
    values = pd.Series(table.to_numpy()[:, 0], pd.MultiIndex.from_frame(keys))
    wide = _pivoted(values.iloc[order], tags.iloc[order], list(tags.unique()))
    wide.attrs = {"set_aside": {name: reasons.get(name, TIMES[0]) for name in keys}}
    wide.attrs["notes"] = notes
    return wide


def _is_key(labels: pd.Series, tags: pd.Series, reason: str) -> bool:
    """Whether it says when or where a reading was taken, as a unit or a status does not."""
    if reason in TIMES:
        return True
    is_serial = reason == "an ID" and labels.is_unique
    is_aside = is_serial or reason in _COUNTS or _REMARK_NAME.search(labels.name)
    return not is_aside and labels.groupby(tags).nunique().max() > 1


def _clock(keys: pd.DataFrame, reasons: dict[str, str]) -> tuple[list[str], pd.Index | None]:
    """The columns that hold the time, and each reading's. They may start again with every tag."""
    times = [name for name in keys if reasons[name] in TIMES]
    index = pd.MultiIndex.from_frame(keys[times or list(keys)])
    codes, distinct = index.factorize()
    clock = clock_of(pd.DataFrame(index=distinct.set_names(index.names)), one_way=0)
    if clock is None or clock.hasnans:
        return [], None
    # Among other identifiers, only a date is surely a time. One of several parts is not the whole.
    is_sure = (clock.is_unique or not times[1:]) if times else clock.dtype.kind == "M"
    times = times or [name for name in keys if name in clock.name]
    return (times, clock[codes]) if is_sure else ([], None)


def _refuse_restarts(clock: pd.Index, series: list) -> None:
    """Readings of two runs, or of two days, would share an interval."""
    steps = pd.Series(clock.to_numpy(float) if clock.dtype.kind in "iuf" else clock.asi8)
    steps = steps.groupby(series).diff()
    if clock.dtype.kind != "M" and (steps > 0).any() and (steps < 0).any():
        raise InputError(f"{clock.name!r} starts again, so name the column of runs with --id")


def _interval_starts(clock: pd.Index, every: str) -> pd.Index:
    if clock.dtype.kind in "mM":
        return clock.floor(_duration(every)).astype(str)
    step = to_number(every) if to_number(every) > 0 else _duration(every) / _unit(clock)
    starts = np.floor(np.round(clock.to_numpy(float) / step, 6)) * step  # 0.3 / 0.1 is below 3
    return pd.Index([f"{start:.15g}" for start in starts])


def _duration(every: str) -> pd.Timedelta:
    with suppress(ValueError):
        if not is_number(every) and pd.Timedelta(every) > pd.Timedelta(0):
            return pd.Timedelta(every)
    raise InputError(f"--every takes a length of time, such as 10s or 1min, and not {every!r}")


def _unit(clock: pd.Index) -> pd.Timedelta:
    """That of a clock of plain numbers, which its name shows, or its size if it is Unix time."""
    units = _TIME_UNIT.findall(clock.name.lower())
    units += [unit for unit, count in _UNIX_UNITS.items() if count < clock.min() < 4 * count]
    if not units:
        raise InputError(f"{clock.name!r} names no unit, so give --every as a number in its unit")
    return pd.Timedelta(1, units[0])


def _pivoted(values: pd.Series, tags: pd.Series, names: list[str]) -> pd.DataFrame:
    rows, distinct = values.index.factorize()
    # A mean would blend a code such as -200, or bearings either side of north, into a false value.
    latest = values.groupby([rows, tags.to_numpy()]).last()
    if len(latest) < LEAST_READINGS * len(distinct) and names[1:]:
        raise InputError(
            "its tags are seldom read at the same time, so pass --every with an interval that "
            "holds a reading of most, such as 1min"
        )
    check_variables(len(names))
    check_length(len(names), len(distinct).__gt__)
    return latest.unstack()[names].set_axis(distinct.set_names(values.index.names))
