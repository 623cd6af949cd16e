"""CSV files that keep a table's identifiers, and in which text stays text in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import pandas as pd

from nlica.io.guard import guard

# The digits that each precision holds for certain. A spreadsheet keeps 15 too.
_FORMATS = {"float32": "%.7g", "float64": "%.15g"}
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def render_csv(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """The identifiers in the frame's index, if it has any, then its columns."""
    index = frame.index
    is_bare = isinstance(index, pd.RangeIndex) and index.name is None
    identifiers = [] if is_bare else [name or "" for name in index.names]
    labels = [map(_cell, index.get_level_values(k).tolist()) for k in range(len(identifiers))]
    lines = list(map(",".join, zip(*labels, *_runs(frame), strict=True)))
    if header:
        names = [*_distinct(identifiers, list(frame.columns)), *frame.columns]
        lines.insert(0, ",".join(map(_cell, names)))
    # A lone gap is quoted, as readers skip a blank line.
    return "".join((line or '""') + "\n" for line in lines).encode()


def _runs(frame: pd.DataFrame) -> Iterator[Iterable[str]]:
    """The cells of each column of text, and of each run of other columns."""
    are_numbers = [dtype.kind in "biuf" for dtype in frame.dtypes]
    for is_number, places in groupby(range(frame.shape[1]), are_numbers.__getitem__):
        if is_number:
            yield _numbers(frame.iloc[:, list(places)])
        else:
            yield from (map(_cell, frame.iloc[:, k].to_numpy(object, na_value="")) for k in places)


def _numbers(frame: pd.DataFrame) -> list[str]:
    """One format for a whole row, which is four times as fast as `to_csv`."""
    form = ",".join(_FORMATS.get(dtype.name, "%s") for dtype in frame.dtypes)
    return [(form % tuple(row)).replace("nan", "") for row in frame.to_numpy(object).tolist()]


def _cell(text: str) -> str:
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _distinct(identifiers: list[str], others: Sequence[str]) -> list[str]:
    """An identifier that shares its name with a result gives way: `s1` becomes `s1_id`."""
    names: list[str] = []
    for name in identifiers:
        if name in others:
            while name in (*others, *identifiers, *names):
                name += "_id"
        names.append(name)
    return names
