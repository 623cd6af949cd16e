"""Rows at either end of a table that are not observations: totals, means, extremes."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from nlica.errors import InputError
from nlica.io.tables.cells import is_number, to_number
from nlica.io.tables.grid import Row, rows_of
from nlica.io.tables.shape import Look

EDGE, REACH = 32, 8  # rows that are compared, and how many of them may be summaries
MIN_ROWS_TO_SUM = 5
_SURE = re.compile(
    r"(?i:(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne"
    r"|m(?:in|ax)im(?:um|a)|st(?:andard|d)?\W*dev(?:iation)?|variance|serial\W*(?:no|number)?)[.:]?"
)
_LIKELY = re.compile(r"(?i:min|max|sd|std|n|count|range|[257][05]%)[.:]?")  # or a name: Max
_SENTENCE = re.compile(r"[^\W\d]{2,}:? \w")


def summaries(rows: list[Row], *, is_top: bool) -> list[Row]:
    """Two or more at the very edge. One alone might be an observation, so it is refused."""
    edge = rows[:EDGE] if is_top else rows[::-1][:EDGE]
    counts = Counter(cell for row in edge for cell in row.cells)  # poor, average, good come often
    labels = {
        row.number: cell
        for row in edge[:REACH]
        for k, cell in enumerate(takewhile(lambda x: not is_number(x), row.cells))
        if counts[cell] == 1 and (_SURE.fullmatch(cell) or (k == 0 and _LIKELY.fullmatch(cell)))
    }
    run = list(takewhile(lambda row: row.number in labels, edge))
    run = run if 1 < len(run) < len(edge) else []
    for row in edge[len(run) : len(run) + 1 if is_top else REACH]:
        if (label := labels.get(row.number)) and (_SURE.fullmatch(label) or _is_extreme(row, edge)):
            mend = "say where the values start with --first-row" if is_top else "remove it"
            raise InputError(f"row {row.number} is a summary ({label!r}), so {mend}")
    return sorted(run)


def _is_extreme(row: Row, edge: list[Row]) -> bool:
    pairs = (pair for x in edge[REACH // 2 :] for pair in zip(row.cells, x.cells, strict=False))
    signs = {np.sign(to_number(cell) - to_number(other)) for cell, other in pairs}
    is_named = row.cells[0].lower().startswith(("min", "max"))
    return is_named and len(edge) > 2 * REACH and (1 in signs) != (-1 in signs)


def without_footer(blocks: Iterable[pd.DataFrame], notes: list[str]) -> Iterator[pd.DataFrame]:
    """Hold the last rows back until they are known to be last."""
    held: deque[pd.DataFrame] = deque()
    for block in blocks:
        held.append(block)
        while sum(map(len, held)) - len(held[0]) >= EDGE:
            yield held.popleft()
    rows = [row for block in held for row in rows_of(block.tail(EDGE))][-EDGE:]
    notes += skipped(run := summaries(rows, is_top=False), "as summaries")
    wordy = [row for row in rows if any(map(_SENTENCE.search, row.cells))]
    if wordy and wordy == rows[-1:] and not any(map(is_number, wordy[0].cells)):
        raise InputError(f"row {wordy[0].number} is a footer, so remove it")
    yield from filter(len, (x.drop([row.number for row in run], errors="ignore") for x in held))


def refuse_totals(number: int, last: np.ndarray, sums: np.ndarray, n_rows: int) -> None:
    filled = np.isfinite(last) & (last != 0)
    matches = np.isclose(last[filled], sums[filled] / 2, rtol=1e-3, atol=0)
    if n_rows > MIN_ROWS_TO_SUM and matches.sum() >= 2 and matches.mean() > 0.5:
        raise InputError(f"row {number} holds the totals of the rows above, so remove it")


def skipped(rows: Sequence[Row | Look], why: str) -> list[str]:
    if not rows:
        return []
    which = f"rows {rows[0].number} to {rows[-1].number}" if rows[1:] else f"row {rows[0].number}"
    return [f"Skipped {which} ({' '.join(filter(None, rows[0].cells))[:40]!r}) {why}."]
