"""Read a support: which source drives which variable."""

import math
from collections import Counter
from pathlib import Path

import pandas as pd

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.formats import explain_failure, open_grid

_ENTRIES = {"0": 0.0, "0.0": 0.0, "false": 0.0, "1": 1.0, "1.0": 1.0, "true": 1.0}


def read_support(path: Path, *, allow_unknown: bool = False) -> pd.DataFrame:
    """A (variable, source) table of 0.0 and 1.0, named by the first column and the header.

    Args:
        path: Delimited text or a workbook, saved in any way that `read_table` takes.
        allow_unknown: Read a blank cell as NaN, and do not refuse it.
    """
    with explain_failure(Path(path)):
        grid = open_grid(Path(path))
        rows = [[unguard(cell) for cell in row.cells] for row in grid.rows()]
        return _parse([grid.names, *rows] if grid.names else rows, allow_unknown)


def _parse(rows: list[list[str]], allow_unknown: bool) -> pd.DataFrame:
    if len(rows) < 2:
        raise InputError("it needs a line of source names, then a line for each variable")
    (corner, *sources), *body = rows
    variables = [row[0] for row in body]
    if not sources:
        raise InputError("its first line must name the sources, in a cell each")
    # pandas leaves the corner blank above an index, and then "0" and "1" are names.
    if corner and all(_is_entry(name) or not name for name in sources):
        raise InputError("its first line must name the sources, but holds no name")
    if corner and all(_is_entry(name) or not name for name in variables):
        raise InputError("its first column must name the variables, but holds no name")
    _check_names(sources, "source")
    _check_names(variables, "variable")
    entries = [_parse_row(row, sources, allow_unknown) for row in body]
    return pd.DataFrame(entries, index=variables, columns=sources)


def _is_entry(cell: str) -> bool:
    return cell.lower() in _ENTRIES


def _check_names(names: list[str], kind: str) -> None:
    if "" in names:
        raise InputError(f"{kind} {names.index('') + 1} has no name")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} {kind}s are named {name!r}")


def _parse_row(row: list[str], sources: list[str], allow_unknown: bool) -> list[float]:
    variable, *cells = row
    if len(cells) != len(sources):
        raise InputError(
            f"the first line has {len(sources) + 1} cells but that of {variable!r} has {len(row)}"
        )
    for source, cell in zip(sources, cells, strict=True):
        if not (_is_entry(cell) or (allow_unknown and not cell)):
            content = repr(cell[:40]) if cell else "a gap"
            raise InputError(f"{variable!r} has {content} under {source!r}, in place of 0 or 1")
    return [_ENTRIES.get(cell.lower(), math.nan) for cell in cells]
