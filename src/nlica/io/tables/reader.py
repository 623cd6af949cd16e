"""Take the decisions from the head of a file, and hold every later row to them."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.cells import is_missing, to_number
from nlica.io.tables.footer import NumberedBlock, refuse_footer
from nlica.io.tables.grid import MIN_HEAD_ROWS, Body, Grid
from nlica.io.tables.header import find_layout
from nlica.io.tables.identifiers import TEXT
from nlica.io.tables.notation import find_notation
from nlica.io.tables.roles import Choice, assign_roles

BLOCK_ROWS = 100_000
BLOCK_CELLS = 2_500_000
REPEATED_HEADER = "Skipped the rows that repeat the header."
_MARK = re.compile(r"[0-9][.,][0-9]")
_FRACTION = r"\s*[-+]?[0-9]+[.,][0-9]+\s*"


class TableReader:
    def __init__(self, grid: Grid, missing: Collection[str], choice: Choice) -> None:
        self.grid, self.missing, self.repeats_header = grid, missing, False
        self.layout = find_layout(grid, missing)
        samples = self._sample_columns()
        cells = [list(sample.values()) for sample in samples]
        self.roles = roles = assign_roles(self.layout.names, cells, grid.saved_index, choice)
        variables = {roles.names[k]: samples[k] for k in roles.variables}
        self._sample_late_fractions(variables)
        self.notation = find_notation(grid, variables, missing)
        self.notes = grid.notes + self.layout.notes + self.notation.notes + roles.notes
        self.attrs: dict[str, Any] = {
            "set_aside": {roles.names[k]: reason for k, reason in roles.reasons.items()},
            "notes": self.notes,
        }

    def blocks(self, block_rows: int) -> Iterator[pd.DataFrame]:
        for block in refuse_footer(self._convert_blocks(block_rows)):
            if self.repeats_header and REPEATED_HEADER not in self.notes:
                self.notes.append(REPEATED_HEADER)
            block.attrs = self.attrs
            yield block

    def _raw_blocks(
        self, as_text: Collection[int], decimal: str, rows: int, first_row: int = 0
    ) -> Iterator[pd.DataFrame]:
        width = len(self.layout.names)
        body = Body(first_row or self.layout.body[0].number, width, as_text, decimal)
        blocks = self.grid.blocks(body, min(rows, BLOCK_CELLS // width))
        return filter(len, map(self._without_headings, blocks))

    def _without_headings(self, raw: pd.DataFrame) -> pd.DataFrame:
        """A logger writes its header again at each restart, and so does joining files."""
        for cells in self.layout.headings:
            repeats = raw
            for k, cell in enumerate(cells):
                if len(repeats) and not is_missing(cell):
                    is_parsed = repeats[k].dtype.kind in "iuf"
                    repeats = repeats[repeats[k] == (to_number(cell) if is_parsed else cell)]
            if len(repeats) and not all(map(is_missing, cells)):
                raw, self.repeats_header = raw.drop(index=repeats.index), True
        return raw

    def _sample_late_fractions(self, samples: dict[str, dict[int, str]]) -> None:
        """A rig that idles at 0 shows its decimal mark only after the head."""
        variables = self.roles.variables
        marked = (_MARK.search(cell) for cells in samples.values() for cell in cells.values())
        if self.grid.delimiter in (None, ",") or any(marked):
            return
        for raw in self._raw_blocks((), ".", BLOCK_ROWS):
            if rows := [row for k in variables for row in raw.index[_has_mark(raw[k])][:1]]:
                late = next(self._raw_blocks(variables, ".", MIN_HEAD_ROWS, min(rows)))
                for k in variables:
                    samples[self.roles.names[k]] |= self._filled(late[k]).str.strip().to_dict()
                return

    def _sample_columns(self) -> list[dict[int, str]]:
        """Each column's first values by row number, even if a sensor came on after the head."""
        names, body = self.layout.names, self.layout.body
        samples = [
            {row.number: row.cells[k] for row in body if not is_missing(row.cells[k], self.missing)}
            for k in range(len(names))
        ]
        late = [k for k, name in enumerate(names) if name and not samples[k]]
        for raw in self._raw_blocks(late, ".", BLOCK_ROWS) if late else ():
            for k in late:
                samples[k] = self._filled(raw[k]).head(MIN_HEAD_ROWS).str.strip().to_dict()
            if not (late := [k for k in late if not samples[k]]):
                break
        return samples

    def _filled(self, column: pd.Series) -> pd.Series:
        column = column.fillna("")
        gaps = [cell for cell in column.unique() if is_missing(cell.strip(), self.missing)]
        return column[~column.isin(gaps)]

    def _convert_blocks(self, block_rows: int) -> Iterator[NumberedBlock]:
        roles, count = self.roles, 0
        names = [roles.names[k] for k in roles.variables]
        as_text = {*roles.identifiers, *roles.empty}
        for raw in self._raw_blocks(as_text, self.notation.decimal, block_rows):
            self._check_set_aside(raw)
            values = [self.notation.convert(roles.names[k], raw[k]) for k in roles.variables]
            index = self._index(raw, count)
            yield raw.index, pd.DataFrame(np.array(values).T, index, names, copy=False)
            count += len(raw)

    def _index(self, raw: pd.DataFrame, start: int) -> pd.Index:
        levels = [
            pd.Index(_as_typed(raw[k]), name=self.roles.names[k]) for k in self.roles.identifiers
        ]
        if not levels:
            return pd.RangeIndex(start, start + len(raw))
        return pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]

    def _check_set_aside(self, raw: pd.DataFrame) -> None:
        """Refuse measurements in a column that the head showed as empty or as text."""
        for k in self.roles.empty:
            for row, cell in self._filled(raw[k]).head(1).items():
                raise InputError(f"column {k + 1} has no name, but has {cell[:40]!r} in row {row}")
        for k in (k for k, reason in self.roles.reasons.items() if reason == TEXT):
            cells = raw[k].fillna("")
            for row, cell in cells[cells.str.fullmatch(_FRACTION)].head(1).items():
                raise InputError(
                    f"column {self.roles.names[k]!r} holds words, but {cell!r} in row {row}, "
                    "so pass the words to --missing or the column to --id"
                )


def _has_mark(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return abs(np.modf(column.to_numpy(float))[0]) > 0
    return column.str.contains(_MARK.pattern, na=False).to_numpy(bool)


def _as_typed(column: pd.Series) -> list[str]:
    cells = map(str.strip, column.fillna("").tolist())
    return [unguard(cell) if "'" in cell else cell for cell in cells]  # spares most cells a call
