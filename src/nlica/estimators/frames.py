"""Data frames: their labels, and results as `set_output` asks for them."""

import math
import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator

from nlica.arrays import as_pandas
from nlica.errors import InputError


def wanted_frame(model: BaseEstimator) -> str:
    """One of "pandas", "polars" and "default"."""
    config = getattr(model, "_sklearn_output_config", {})
    return config.get("transform", get_config()["transform_output"])


def as_frame(model: BaseEstimator, values: Any, columns: Any, given: Any) -> Any:
    """A frame of pandas, with the index of the one that was given, unless Polars is wanted."""
    frame = pd.DataFrame(values)
    if wanted_frame(model) == "polars":
        names = [label if isinstance(label, str) else label_text(label) for label in columns]
        cells = [
            column.to_numpy()
            if column.dtype.kind == "f"
            else list(column.to_numpy(object, na_value=None))
            for _, column in frame.items()
        ]
        return import_module("polars").DataFrame(cells, names, orient="col")
    frame = frame if columns is None else frame.set_axis(columns, axis=1)
    return frame.set_axis(given.index) if isinstance(given, pd.DataFrame) else frame


def labelled(model: BaseEstimator, values: Any, columns: Any, given: Any) -> Any:
    """A frame if one was given, and either frames are wanted or it holds words; else an array."""
    is_wanted = wanted_frame(model) != "default" or isinstance(values, pd.DataFrame)
    is_frame = is_wanted and isinstance(as_pandas(given), pd.DataFrame)
    return as_frame(model, values, columns, given) if is_frame else np.asarray(values)


def label_text(label: object) -> str:
    """The same text for 400, 400.0 and "400", as a file may give back any of them."""
    if isinstance(label, tuple):
        return f"({', '.join(map(label_text, label))})"
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(label))


def are_positions(labels: list[str]) -> bool:
    """Whether the labels only number the columns, as pandas and scikit-learn do with no names."""
    return [label.removeprefix("x") for label in labels] == list(map(str, range(len(labels))))


def is_same_label(first: str, second: str) -> bool:
    """Fractions may differ in their last digits, after single precision or a file."""
    try:
        numbers = float(first), float(second)
    except ValueError:
        return first == second
    tolerance = 0 if all(number.is_integer() for number in numbers) else 1e-6
    return first == second or math.isclose(*numbers, rel_tol=tolerance)


def labels_from(texts: list[str]) -> pd.Index:
    """Column labels that were numbers or tuples, from their `label_text`."""
    if all(text.startswith("(") for text in texts):
        parts = pd.DataFrame([text[1:-1].split(", ") for text in texts])
        return pd.MultiIndex.from_arrays(
            [labels_from(list(level.fillna(""))) for _, level in parts.items()]
        )
    numbers = pd.to_numeric(pd.Index(texts), errors="coerce")
    return pd.Index(texts) if numbers.hasnans else numbers


def require_aligned(rows: Any, values: Any, what: str) -> None:
    """Rows are paired with values by position: refuse two indexes that contradict that."""
    if isinstance(values, Mapping):
        for column in values.values():
            require_aligned(rows, column, what)
    elif isinstance(rows, pd.DataFrame) and isinstance(values, pd.DataFrame | pd.Series):
        if rows.index.equals(values.index):
            return
        first, second = list(rows.index), list(values.index)
        # Labels 0, 1, … only number the rows, and may overlap others by accident.
        is_numbered = list(range(len(first))) in (first, second) and set(first) != set(second)
        if first != second and not is_numbered and not set(first).isdisjoint(second):
            raise InputError(
                f"The rows and the {what} share index labels, but not row for row: align them, "
                f"or pass the {what}' values alone to pair them by position."
            )
