"""The user's `inputs`: which columns they are, and their words as codes and back."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from nlica.arrays import as_pandas, unmasked
from nlica.errors import InputError
from nlica.estimators.frames import label_text
from nlica.preparation.inputs.input import MOST_KNOTS, UNSEEN
from nlica.preparation.inputs.learning import Levels

MOST_LEVELS = 500  # of all the inputs together
ROWS_PER_LEVEL = 4
MOST_SHOWN = 3
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


class UnseenLevelWarning(UserWarning):
    """An input holds a word that the fit never saw."""


def levels_of(X: Any, inputs: Any) -> Levels:
    """For each input's column, its words, the commonest first; none for a number."""
    wanted = [inputs] if isinstance(inputs, str) or not isinstance(inputs, Iterable) else [*inputs]
    if inputs is None or not wanted:
        return {}
    frame = _as_frame(X)
    columns = [_column_of(label, frame) for label in wanted]
    if (is_repeat := pd.Index(columns).duplicated()).any():
        raise InputError(f"inputs names {wanted[is_repeat.argmax()]!r} twice.")
    if len(columns) == frame.shape[1]:
        raise InputError("Every column is an input, which leaves no variable to find sources in.")
    levels = {column: _levels(frame.iloc[:, column]) for column in columns}
    if (count := sum(map(len, levels.values()))) > MOST_LEVELS:
        raise InputError(f"The inputs have {count:,} levels: a fit takes {MOST_LEVELS} at most.")
    return levels


def with_codes(X: Any, levels: Levels) -> Any:
    """The table, with each word as its place among the levels."""
    if not any(levels.values()):
        return X
    frame = _as_frame(X).copy(deep=False)
    for column, words in levels.items():
        if words and column < frame.shape[1]:
            frame.isetitem(column, _codes(frame.iloc[:, column], words))
    return frame if isinstance(as_pandas(X), pd.DataFrame) else frame.to_numpy(na_value=np.nan)


def with_words(values: NDArray, levels: Levels, given: Any = None) -> Any:
    """A frame with words for their codes, or the array if there are none.

    A word that was `given` stays as it was written.
    """
    if not any(levels.values()):
        return values
    frame = pd.DataFrame(values)
    for column in filter(levels.get, levels):
        known = np.array([*levels[column], None], object)
        words = pd.Series(known[np.nan_to_num(values[:, column], nan=UNSEEN).astype(int)])
        if given is not None:
            own = _as_frame(given).iloc[:, column].reset_index(drop=True)
            is_new = _texts(own).isna() & words.notna()
            if own.dtype == "category":
                own = own.cat.add_categories(
                    pd.Index(words[is_new].unique()).difference(own.cat.categories)
                )
                words = own.mask(is_new, words[is_new].astype(own.dtype))
            else:
                words = (
                    own.astype(object).mask(is_new, words).infer_objects() if is_new.any() else own
                )
        frame.isetitem(column, words.array)
    return frame


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X := as_pandas(X), pd.DataFrame):
        return X
    cells = unmasked(X) if isinstance(X, np.ndarray) else np.array(X, object)
    if cells.ndim != 2:
        raise InputError(f"The table must have rows and columns, but its shape is {cells.shape}.")
    return pd.DataFrame(cells).infer_objects()


def _column_of(label: object, frame: pd.DataFrame) -> int:
    """By its label or, failing that, its position, as `3` or as `"x3"`."""
    labels, text = list(map(label_text, frame.columns)), label_text(label)
    if labels.count(text) > 1:
        raise InputError(f"inputs names {label!r}, which is the name of several columns.")
    if text in labels:
        return labels.index(text)
    is_position = isinstance(label, Integral) and not isinstance(label, bool)
    if is_position or isinstance(frame.columns, pd.RangeIndex):
        places = list(map(str, range(len(labels))))
        if (place := text.removeprefix("x")) in places:
            return int(place)
    if isinstance(frame.columns, pd.RangeIndex):
        raise InputError(
            f"inputs names {label!r}, but the table's {len(labels)} columns have no names: give "
            'a position from 0 or, in a Pipeline, call set_output(transform="pandas").'
        )
    raise InputError(f"inputs names {label!r}, which is not a column of the table.")


def _levels(column: pd.Series) -> list:
    name = repr(column.name)
    if column.dtype.kind in "Mm":
        raise InputError(f"Input {name} holds times: give it as a number, such as hours.")
    if column.dtype.kind in "iufc" or infer_dtype(column) in NUMBERS:
        return []
    texts = _texts(column)
    counts = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    is_number = pd.to_numeric(counts.index.to_series(), errors="coerce").notna()
    if column.dtype != "category" and is_number.sum() > MOST_KNOTS:
        if not is_number.all() and is_number.mean() > 0.8:
            raise InputError(
                f"Input {name} holds numbers, but also {is_number.idxmin()!r}: leave such cells "
                "empty or, if all are labels, make the column a category."
            )
        if is_number.all() and not counts.index.str.isdigit().all():
            return []
    if len(counts) > max(counts.sum() / ROWS_PER_LEVEL, 2):
        raise InputError(
            f"Input {name} has {len(counts):,} different words in {counts.sum():,} rows: "
            f"a level needs {ROWS_PER_LEVEL} rows on average."
        )
    first = column.astype(object).groupby(texts.to_numpy()).first()
    return [_plain(first[text]) for text in counts.index]


def _plain(word: Any) -> str | int | float | bool:
    """As a model file can hold it."""
    word = word.item() if isinstance(word, np.number | np.bool_) else word
    return word if type(word) in (int, float, bool) else str(word).strip()


def _texts(column: pd.Series) -> pd.Series:
    codes, words = pd.factorize(column)
    texts = np.array([*(_text(word) or None for word in words), None], object)
    return pd.Series(texts[codes], dtype=object)


def _text(word: object) -> str:
    """The same for 1, 1.0, "1" and True, as a file may give back any of them. A blank is a gap."""
    text = label_text(str(word).strip())
    return {"False": "0", "True": "1"}.get(text, text)


def _codes(column: pd.Series, words: list) -> NDArray:
    texts = _texts(column)
    codes = pd.Index(list(map(_text, words)), dtype=object).get_indexer(pd.Index(texts))
    if len(unseen := texts[(codes < 0) & texts.notna()].unique()):
        shown = ", ".join(map(repr, unseen[:MOST_SHOWN])) + ", …" * (len(unseen) > MOST_SHOWN)
        warnings.warn(
            f"Input {column.name!r} holds {shown}, which the fit never saw: such rows are taken "
            "as of an average level, so their sources may be offset.",
            UnseenLevelWarning,
            stacklevel=5,
        )
    return np.where(texts.isna(), np.nan, np.where(codes < 0, UNSEEN, codes))
