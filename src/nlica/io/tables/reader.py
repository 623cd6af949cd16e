"""Take the decisions from the head of a file, and hold every later row to them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.cells import is_missing, to_number
from nlica.io.tables.grid import LENGTH, MIN_HEAD_ROWS, Grid, Request, note_once, rows_of
from nlica.io.tables.identifiers import TEXT
from nlica.io.tables.layout import Layout, refuse_titles
from nlica.io.tables.limits import check_length
from nlica.io.tables.notation import Notation
from nlica.io.tables.options import Options
from nlica.io.tables.roles import Roles, Sample
from nlica.io.tables.summaries import refuse_totals, without_footer
from nlica.io.tables.words import holds_words, words_of

BLOCK_ROWS, BLOCK_CELLS = 20_000, 2_500_000
_MARK = re.compile(r"[0-9][.,][0-9]")
_FRACTION = r"\s*[-+]?[0-9]+[.,][0-9]+\s*"


class TableReader:
    def __init__(self, grid: Grid, layout: Layout, options: Options, *, is_whole: bool) -> None:
        """A table that `is_whole`, and not read in blocks, must be within the limit on rows."""
        self.grid, self.layout, self.missing = grid, layout, options.missing
        self.notes, self.first_row = layout.notes, layout.sample[0].number
        samples = self._sample_head()
        roles = Roles(layout.names, samples, grid.identifiers, options)
        if is_whole:  # before any more of it is parsed
            check_length(len(roles.variables), lambda n: grid.is_longer_than(n, self.first_row))
        if self._sample_late_columns(samples):
            roles = Roles(layout.names, samples, grid.identifiers, options)
        if not roles.variables:
            aside = "; ".join(f"{name!r}: {why}" for name, why in [*roles.reasons.items()][:3])
            raise InputError(f"no column is left as a variable ({aside}), so pass --columns")
        self.roles, self.place = roles, {name: k for k, name in enumerate(roles.names)}
        self.words = self._word_inputs()
        self.numbers = [name for name in roles.variables if name not in self.words]
        if not self.numbers:
            raise InputError("no column of numbers is left as a variable, so pass --columns")
        variables = {name: samples[self.place[name]] for name in self.numbers}
        self._sample_late_fractions(variables)
        self.notation = Notation(grid, variables, self.missing, self.notes)
        self.notes += roles.notes
        self.attrs: dict[str, Any] = {"set_aside": roles.reasons, "notes": self.notes}

    def whole(self) -> pd.DataFrame:
        # One growing buffer needs half the memory that joining the blocks would.
        values, labels, rows, names = bytearray(), [], 0, self.numbers
        words: dict[str, list] = {name: [] for name in self.words}
        for block, new in self._parts():
            values += block.to_numpy().tobytes()
            for name, cells in new.items():
                words[name] += cells
            labels.append(block.index)
            check_length(len(names), (rows := rows + len(block)).__gt__)
        numbers = np.frombuffer(values).reshape(rows, len(names))
        table = pd.DataFrame(numbers, labels[0].append(labels[1:]), names, copy=False)
        return self._joined(table, words)

    def blocks(self) -> Iterator[pd.DataFrame]:
        return (self._joined(*part) for part in self._parts())

    def _joined(self, table: pd.DataFrame, words: dict[str, list]) -> pd.DataFrame:
        """As categories, so that a fit takes "1" and "2" for words too."""
        for place, name in enumerate(self.roles.variables):
            if name in words:
                table.insert(place, name, pd.Categorical(words[name]))
        table.attrs = self.attrs
        return table

    def _parts(self) -> Iterator[tuple[pd.DataFrame, dict[str, list]]]:
        """Each block's numbers, and its inputs of words."""
        names, place, count, sums = self.numbers, self.place, 0, np.zeros(1)
        as_text = {
            place[name] for name in [*self.roles.identifiers, *self.roles.empty, *self.words]
        }
        for raw in without_footer(self._raw_blocks(as_text, self.notation.decimal), self.notes):
            self._check_set_aside(raw)
            values = np.array([self.notation.convert(name, raw[place[name]]) for name in names])
            block = pd.DataFrame(values.T, self._index(raw, count), names, copy=False)
            with np.errstate(over="ignore", invalid="ignore"):
                count, sums = count + len(raw), sums + np.nansum(values, axis=1)
            words = self.words.items()
            yield block, {x: words_of(raw[place[x]], self.missing, levels) for x, levels in words}
        refuse_totals(raw.index[-1], values[:, -1], sums, count)

    def _word_inputs(self) -> dict[str, set[str]]:
        """Each with its fitted levels. Without a model, the whole column decides, not its head."""
        roles = self.roles
        if roles.levels:
            return {name: set(words) for name, words in roles.levels.items() if words}
        cells = {name: Counter[str]() for name in roles.inputs if name not in roles.chosen["ids"]}
        blocks = self._raw_blocks([self.place[name] for name in cells])
        for raw in without_footer(blocks, []) if cells else ():
            for name, counts in cells.items():
                counts.update(filter(None, words_of(raw[self.place[name]], self.missing)))
        words = [
            name for name in roles.inputs if name not in cells or holds_words(name, cells[name])
        ]
        return {name: set() for name in words}

    def _raw_blocks(
        self, as_text: Collection[int], decimal: str = ".", first_row: int = 0
    ) -> Iterator[pd.DataFrame]:
        width, first_row = len(self.layout.names), first_row or self.first_row
        request = Request(first_row, min(BLOCK_ROWS, BLOCK_CELLS // width), width, as_text, decimal)
        blocks = map(self._without_headings, self.grid.blocks(request))
        return filter(len, map(self._without_comments, blocks))

    def _without_comments(self, raw: pd.DataFrame) -> pd.DataFrame:
        if (shape := self.layout.shape) is None:
            return raw
        steps = np.diff(raw.index)
        is_apart = steps > steps.min(initial=len(raw))  # by a blank row, or a repeated header
        if edges := rows_of(raw.iloc[:-1][is_apart | np.roll(is_apart, 1)]):
            refuse_titles(map(shape.look, edges), labels=set(raw[0][raw[0] == raw[0].shift()]))
        is_odd = ~raw[LENGTH].between(shape.least, shape.width)
        if raw[0].dtype.kind not in "iuf":
            is_odd |= np.array([str(cell)[:1] == "#" for cell in raw[0].tolist()], bool)
        comments = [row.number for row in rows_of(raw[is_odd]) if not self.layout.admits(row)]
        return raw.drop(comments) if comments else raw

    def _without_headings(self, raw: pd.DataFrame) -> pd.DataFrame:
        """A logger writes its header again at each restart, and so does joining files."""
        for cells in self.layout.headings:
            repeats = raw
            for k, cell in enumerate(cells):
                if len(repeats) and not is_missing(cell):
                    is_parsed = repeats[k].dtype.kind in "iuf"
                    repeats = repeats[repeats[k] == (to_number(cell) if is_parsed else cell)]
            if len(repeats) and not all(map(is_missing, cells)):
                raw = raw.drop(index=repeats.index)
                note_once(self.notes, "Skipped the rows that repeat the header.")
        return raw

    def _sample_head(self) -> list[Sample]:
        samples: list[Sample] = [{} for _ in self.layout.names]
        for number, cells in self.layout.sample:
            for sample, cell in zip(samples, cells, strict=False):
                if not is_missing(cell, self.missing):
                    sample[number] = cell
        return samples

    def _sample_late_columns(self, samples: list[Sample]) -> bool:
        """A sensor may come on after the head. Say whether one did."""
        late = empty = [k for k, name in enumerate(self.layout.names) if name and not samples[k]]
        for raw in self._raw_blocks(late) if late else ():
            for k in late:
                samples[k] = self._filled(raw[k])
            if not (late := [k for k in late if not samples[k]]):
                break
        return late != empty

    def _sample_late_fractions(self, samples: dict[str, Sample]) -> None:
        """A rig that idles at 0 shows its decimal mark only after the head."""
        marked = (_MARK.search(cell) for cells in samples.values() for cell in cells.values())
        places = [self.place[name] for name in samples]
        if self.grid.delimiter in (None, ",") or any(marked):
            return
        for raw in self._raw_blocks(()):
            if rows := [row for k in places for row in raw.index[_has_mark(raw[k])][:1]]:
                late = next(self._raw_blocks(places, ".", min(rows)))
                for k, sample in zip(places, samples.values(), strict=True):
                    sample |= self._filled(late[k])
                return

    def _filled(self, column: pd.Series) -> Sample:
        """Its first cells that are no gaps, by row number."""
        gaps = [cell for cell in column.unique() if is_missing(str(cell).strip(), self.missing)]
        return {k: x.strip() for k, x in column[~column.isin(gaps)].head(MIN_HEAD_ROWS).items()}

    def _index(self, raw: pd.DataFrame, start: int) -> pd.Index:
        levels = [pd.Index(_as_typed(raw[self.place[x]]), name=x) for x in self.roles.identifiers]
        if not levels:
            return pd.RangeIndex(start, start + len(raw))
        return pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]

    def _check_set_aside(self, raw: pd.DataFrame) -> None:
        """Refuse measurements in a column that the head showed as empty or as text."""
        for k in map(self.place.__getitem__, self.roles.empty):
            for row, cell in self._filled(raw[k]).items():
                raise InputError(f"column {k + 1} has no name, but has {cell[:40]!r} in row {row}")
        for name in (name for name, reason in self.roles.reasons.items() if reason == TEXT):
            cells = raw[self.place[name]].fillna("")
            for row, cell in cells[cells.str.fullmatch(_FRACTION)].items():
                raise InputError(
                    f"column {name!r} holds words, but {cell!r} in row {row}, "
                    "so pass the words to --missing or the column to --id"
                )


def _has_mark(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return abs(np.modf(column.to_numpy(float))[0]) > 0
    return column.astype(str).str.contains(_MARK.pattern, na=False).to_numpy(bool)


def _as_typed(column: pd.Series) -> list[str]:
    cells = map(str.strip, column.fillna("").tolist())
    return [unguard(cell) if "'" in cell else cell for cell in cells]  # spares most cells a call
