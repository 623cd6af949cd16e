"""Notice a last row that is not an observation."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from nlica.errors import InputError

MIN_ROWS_TO_SUM = 5
LAST_ROWS = 8
_SUMMARY = re.compile(
    r"(?i:(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne):?"
)
_SENTENCE = re.compile(r"[^\W\d]{2,}:? \w")

NumberedBlock = tuple[pd.Index, pd.DataFrame]  # the rows' numbers in the file, and the rows


def refuse_footer(blocks: Iterable[NumberedBlock]) -> Iterator[pd.DataFrame]:
    """Pass the blocks on, and judge the last rows once they are known to be last."""
    sums, count = np.zeros(1), 0
    labels: list[tuple[int, tuple[str, ...]]] = []
    for numbers, block in blocks:
        values = block.to_numpy()
        with np.errstate(over="ignore", invalid="ignore"):
            sums = sums + values.sum(axis=0, where=~np.isnan(values))
        count += len(block)
        ends = block.index[-4 * LAST_ROWS :]
        tail = zip(numbers[-len(ends) :], map(_texts, ends), strict=True)
        labels = [*labels, *tail][-4 * LAST_ROWS :]
        yield block
    _check_labels(labels, has_values=bool(np.isfinite(values[-1]).any()))
    if count > MIN_ROWS_TO_SUM and _is_total(values[-1], sums):
        raise InputError(f"row {numbers[-1]} holds the totals of the rows above, so remove it")


def _texts(label: object) -> tuple[str, ...]:
    return label if isinstance(label, tuple) else (label,) if isinstance(label, str) else ()


def _check_labels(labels: list[tuple[int, tuple[str, ...]]], *, has_values: bool) -> None:
    every = [text for _, texts in labels for text in texts]
    for number, texts in labels[-LAST_ROWS:]:
        for text in filter(_SUMMARY.fullmatch, texts):
            if every.count(text) == 1:  # or else it is a category, as in poor, average, good
                raise InputError(f"row {number} is a summary ({text!r}), so remove it")
    number, texts = labels[-1]
    sentences = list(filter(_SENTENCE.search, every))
    if not has_values and len(sentences) == 1 and sentences[0] in texts:
        raise InputError(f"row {number} is a footer ({sentences[0][:40]!r}), so remove it")


def _is_total(last: np.ndarray, sums: np.ndarray) -> bool:
    filled = np.isfinite(last) & (last != 0)
    matches = np.isclose(last[filled], sums[filled] / 2, rtol=1e-3, atol=0)
    return bool(matches.sum() >= 2 and matches.mean() > 0.5)
