"""A table with a column for each observation, as spectra are often saved."""

import numpy as np
import pandas as pd

from nlica.io.tables.grid import NO_NAMES, as_text
from nlica.io.tables.identifiers import MIN_COUNTER_ROWS
from nlica.io.tables.limits import check_width
from nlica.io.tables.spelling import plain

HEADING = "column"  # the identifier that holds the file's column names


def transposed(table: pd.DataFrame) -> pd.DataFrame:
    """Its first identifier names the variables, or else a first column that is in order."""
    check_width(len(table))
    has_header = NO_NAMES not in table.attrs["notes"]
    notes = [note for note in table.attrs["notes"] if note != NO_NAMES and "--id" not in note]
    source, *unused = table.index.names
    if source is not None:
        names = list(map(plain, table.index.get_level_values(0)))
    elif _is_axis(table):
        source, names = table.columns[0], list(map(as_text, table.iloc[:, 0].tolist()))
        table = table.iloc[:, 1:]
    else:
        names = [f"x{k}" for k in range(len(table))]
    notes.append("Took each column for an observation.")
    notes.append(NO_NAMES if source is None else f"Took the variables' names from {source!r}.")
    notes += [f"Left out {name!r}." for name in unused]
    index = table.columns.rename(HEADING) if has_header else None
    result = pd.DataFrame(table.to_numpy().T, index, names)
    result.attrs = {"set_aside": {HEADING: "the heading"} if has_header else {}, "notes": notes}
    return result


def _is_axis(table: pd.DataFrame) -> bool:
    """Whether its first column runs one way, as wavelengths do even if they are unevenly spaced."""
    steps = np.diff(table.iloc[:, 0])
    is_in_order = bool((steps > 0).all() or (steps < 0).all())
    return is_in_order and len(table) >= MIN_COUNTER_ROWS and len(table.columns) > 1
