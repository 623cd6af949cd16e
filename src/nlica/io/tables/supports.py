"""Read a support: which source drives which variable."""

import math
from collections import Counter
from pathlib import Path

import pandas as pd

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.formats import explain_failure, open_grid
from nlica.io.tables.options import Options

_ENTRIES = {"0": 0.0, "0.0": 0.0, "false": 0.0, "1": 1.0, "1.0": 1.0, "true": 1.0}


def read_support(path: Path, *, allow_unknown: bool = False) -> pd.DataFrame:
    """A (variable, source) table of 0.0 and 1.0, named by the first column and the header.

    Args:
        path: Delimited text or a workbook, saved in any way that `read_table` takes.
        allow_unknown: Read a blank cell as NaN, and do not refuse it.
    """
    with explain_failure(Path(path)):
        grid = open_grid(Path(path), Options())
        rows = [[unguard(cell) for cell in row.cells] for row in grid.head(1, None)]
        return _parse([[*grid.names], *rows] if grid.names else rows, allow_unknown)


def _parse(rows: list[list[str]], allow_unknown: bool) -> pd.DataFrame:
    if len(rows) < 2:
        raise InputError("it needs a line of source names, then a line for each variable")
    (corner, *sources), *body = rows
    variables = [row[0] for row in body]
    for names, kind, place in ((sources, "source", "line"), (variables, "variable", "column")):
        # pandas leaves the corner blank above an index, and then "0" and "1" are names.
        if not names or (corner and all(x.lower() in _ENTRIES or not x for x in names)):
            raise InputError(f"its first {place} must name the {kind}s, but holds no name")
        if "" in names:
            raise InputError(f"{kind} {names.index('') + 1} has no name")
        for name, count in (pair for pair in Counter(names).items() if pair[1] > 1):
            raise InputError(f"{count} {kind}s are named {name!r}")
    entries = _ENTRIES | ({"": math.nan} if allow_unknown else {})
    for variable, *cells in body:
        if len(cells) != len(sources):
            counts = f"{len(sources) + 1} cells but that of {variable!r} has {len(cells) + 1}"
            raise InputError(f"the first line has {counts}")
        for source, cell in zip(sources, cells, strict=True):
            if cell.lower() not in entries:
                content = repr(cell[:40]) if cell else "a gap"
                raise InputError(f"{variable!r} has {content} under {source!r}, in place of 0 or 1")
    return pd.DataFrame([[entries[x.lower()] for x in row[1:]] for row in body], variables, sources)
