"""Apply a fitted model to a table of any length, with one search for each row's sources."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.errors import FitError, InputError
from nlica.estimators.blocks import blocks_of, map_in_threads
from nlica.estimators.sparse_base import MixingICA
from nlica.inference.posterior import Posterior
from nlica.preparation.cells.record import Cells

Task = Callable[[Any, pd.DataFrame], Any]  # of a model and some rows

_ROW_NUMBER = re.compile(r"(?<=^Row )\d+|(?<= in row )\d+(?=\.$)")


def find_sources(model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """The sources, then any calibrated quantities. One that shares a source's name gives way."""
    # Single precision is all that a fit has, and takes half the digits in a file.
    sources = np.asarray(model.transform(as_fitted(model, rows)), np.float32)
    frame = pd.DataFrame(sources, rows.index, model.get_feature_names_out())
    if not hasattr(model, "calibration_"):
        return frame
    names = list(model.calibration_.index)
    for place, name in enumerate(names):
        while {name, f"{name}_se"} & {*frame.columns, *names[:place], *names[place + 1 :]}:
            names[place] = name = f"{name}_measured"
    values = model.measure(as_fitted(model, rows)).to_numpy()
    columns = [*names, *(f"{name}_se" for name in names)]
    return pd.concat(
        [frame.reset_index(drop=True), pd.DataFrame(values, columns=columns)], axis=1
    ).set_axis(rows.index)


def remove_sources(model: MixingICA, rows: pd.DataFrame, *, names: list[str]) -> pd.DataFrame:
    cleaned = model.remove_sources(as_fitted(model, rows), names)
    return pd.DataFrame(cleaned, rows.index, rows.columns)


def wild_cells(model: MixingICA, rows: pd.DataFrame) -> NDArray:
    """Which values lie so far out that the model takes them for gaps."""
    return model._columns.is_wild(model._cells.read(rows.to_numpy(float)))


def apply_in_blocks(
    task: Task, model: Any, tables: Iterable[pd.DataFrame], *, is_judged: bool = True
) -> Iterator[tuple[pd.DataFrame, Any, pd.DataFrame | None]]:
    """Each block, its result, and its row diagnostics if the estimator has any."""

    def apply(pair: tuple[pd.DataFrame, pd.DataFrame]) -> tuple | Exception:
        before, rows = pair
        twin = _for_one_block(model, before)
        try:
            return rows, task(twin, rows), _judge(twin, rows) if is_judged else None
        except (InputError, FitError) as error:
            return error  # raised in its turn, so that the first bad row is the one named

    n_done = 0
    blocks: list[pd.DataFrame] = []
    for table in tables:
        blocks = [blocks[-1] if blocks else table.iloc[:0], *blocks_of(table)]
        for answers in list(map_in_threads(apply, list(pairwise(blocks)), n_jobs=-1)):
            if isinstance(answers, Exception):
                raise type(answers)(_renumbered(str(answers), n_done))
            yield answers
            n_done += len(answers[0])


def _judge(model: Any, rows: pd.DataFrame) -> pd.DataFrame | None:
    if not isinstance(model, MixingICA):
        return None
    diagnostics = model.row_diagnostics(as_fitted(model, rows)).set_axis(rows.index)
    return diagnostics.astype(dict.fromkeys(diagnostics.select_dtypes(float), np.float32))


def as_fitted(model: Any, rows: pd.DataFrame) -> pd.DataFrame | NDArray:
    return rows if hasattr(model, "feature_names_in_") else rows.to_numpy()


def _renumbered(message: str, n_before: int) -> str:
    """An estimator counts rows from the start of the block, and the user from that of the table."""
    return _ROW_NUMBER.sub(lambda number: str(int(number[0]) + n_before), message)


def _for_one_block(model: Any, before: pd.DataFrame) -> Any:
    """A copy of the model that knows the rows before the block, and searches it only once."""
    twin = copy(model)
    twin._sklearn_output_config = {"transform": "default"}
    if isinstance(model, MixingICA):
        twin._infer = search = _LastSearch(model)
        twin._map_estimate = search.latents
        twin._cells = _Continued(model._cells, before.to_numpy(float))
    return twin


class _Continued:
    """Stands in for the rules of the cells, by which a value may be stale from an earlier block."""

    def __init__(self, cells: Cells, before: NDArray) -> None:
        self._cells, self._before = cells, before if cells.patience.any() else before[:0]
        self.written = cells.written

    def read(self, table: NDArray) -> NDArray:
        return self._cells.read(np.vstack([self._before, table]))[len(self._before) :]


class _LastSearch:
    """Finds a block's posterior as the model does, and remembers the latest."""

    def __init__(self, model: MixingICA) -> None:
        self._model = model
        self._last: tuple[NDArray, Posterior] | None = None

    def __call__(self, rows: NDArray) -> Posterior:
        if self._last is None or not np.array_equal(rows, self._last[0], equal_nan=True):
            self._last = rows, self._model._infer(rows)
        return self._last[1]

    def latents(self, rows: NDArray) -> NDArray:
        return self(rows).latents
