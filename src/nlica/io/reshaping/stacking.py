"""The tables of several files, one under another."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.grid import NO_NAMES
from nlica.io.tables.limits import MAX_CELLS, MAX_ROWS
from nlica.preparation.clock import clock_of, gaps_in

FILE = "file"
BREAK = 1000  # ticks; far more than the 1 from a row to the next


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Matched by column name, with each file's label as the first identifier.

    A variable that a file lacks is a gap in its rows.
    """
    names = list(dict.fromkeys(name for table in tables.values() for name in table))
    _check_columns(tables, names)
    reasons: dict[str, str] = {}
    parts, notes = list(tables.values()), [f"Stacked {len(tables)} files by name."]
    for label, table in tables.items():
        reasons |= {x: why for x, why in table.attrs["set_aside"].items() if x not in names}
        notes += [f"{label}: {note}" for note in table.attrs["notes"]]
        if absent := ", ".join(repr(name) for name in names if name not in table):
            notes.append(f"{label}: Has no values for {absent}, so they are gaps.")
    identifiers = pd.concat(map(_identifiers, parts), ignore_index=True).fillna("")
    level = FILE
    while level in [*reasons, *names]:
        level += "_"
    identifiers.insert(0, level, np.repeat(list(tables), [len(table) for table in parts]))
    words = words_in(parts)
    numbers = [name for name in names if name not in words]
    values = np.concatenate([table.reindex(columns=numbers).to_numpy() for table in parts])
    index = identifiers.set_index(list(identifiers)).index
    whole = pd.DataFrame(values, index, numbers, copy=False)
    for name in sorted(words, key=names.index):
        cells = np.concatenate([table[name].to_numpy(object) for table in parts])
        whole.insert(names.index(name), name, pd.Categorical(cells))
    whole.attrs = parts[0].attrs | {"set_aside": {level: "the file"} | reasons, "notes": notes}
    return whole


def words_in(tables: Iterable[pd.DataFrame]) -> list[str]:
    """The inputs that hold words in any of them."""
    return list(dict.fromkeys(x for table in tables for x in table.select_dtypes("category")))


def joint_clock(tables: Mapping[str, pd.DataFrame]) -> pd.Index:
    """Ticks for the stacked rows, which jump between two files and where a file's clock does."""
    steps = []
    for table in tables.values():
        clock = clock_of(table)
        is_gap = np.zeros(len(table), bool) if clock is None else gaps_in(clock)
        steps.append(np.where(np.r_[True, is_gap[1:]], BREAK, 1))
    return pd.Index(np.concatenate(steps).cumsum())


def _identifiers(table: pd.DataFrame) -> pd.DataFrame:
    return table.index.to_frame(index=False)[[x for x in table.index.names if x is not None]]


def _check_columns(tables: Mapping[str, pd.DataFrame], names: list[str]) -> None:
    (first_label, first), *_ = tables.items()
    for label, table in tables.items():
        is_unnamed = NO_NAMES in table.attrs["notes"] + first.attrs["notes"]
        if not set(table) & set(first) or (is_unnamed and set(table) != set(first)):
            raise InputError(f"{label} and {first_label} have different columns, so cannot stack.")
        for name in (name for name in table.index.names if name in names and name not in table):
            raise InputError(
                f"{name!r} is set aside in {label} ({table.attrs['set_aside'][name]}) but is a "
                "variable in another file: name it in --id, --exclude or --columns."
            )
    if (rows := sum(map(len, tables.values()))) > (most := min(MAX_ROWS, MAX_CELLS // len(names))):
        raise InputError(f"The files have {rows:,} rows in all, and the limit is {most:,}.")
