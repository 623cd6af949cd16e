"""`write_report`."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from nlica.arrays import as_pandas
from nlica.errors import InputError
from nlica.estimators.frames import require_aligned
from nlica.estimators.inputs import UnseenLevelWarning, with_words
from nlica.estimators.mixing import MixingICA
from nlica.io.folders import check_folder, write_files
from nlica.io.results.summary import summarise
from nlica.plots.measured import measured_of
from nlica.report.page import render_report


def write_report(
    model: Any,
    table: ArrayLike,
    path: str | PathLike[str],
    *,
    title: str = "Hidden sources",
    conditions: ArrayLike | None = None,
) -> None:
    """Write the page that `nlica fit` writes. An earlier file is replaced once this one is whole.

    Args:
        model: A fitted `SparseICA` or `LinearSparseICA`.
        table: The table that it was fitted to.
        path: The HTML file.
        title: The page's heading.
        conditions: Each row's label, to draw the sources by.
    """
    if not isinstance(model, MixingICA):
        kind = type(model).__name__
        raise InputError(f"A report needs a SparseICA or a LinearSparseICA, not a {kind}.")
    require_aligned(table, conditions, "conditions")
    if isinstance(conditions, pd.Series | pd.DataFrame):  # an array's rows get an index below
        conditions = conditions.to_numpy()
    path, given = Path(path), as_pandas(table)
    check_folder(path.parent, [path.name], force=True)
    index = given.index if isinstance(given, pd.DataFrame) else None
    levels = {cause.input.column: cause.levels for cause in measured_of(model)}
    frame = pd.DataFrame(with_words(model.check_table(given), levels, given), copy=False)
    frame.index, frame.columns = frame.index if index is None else index, model.variable_labels_
    frame.attrs = getattr(given, "attrs", {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnseenLevelWarning)  # said above, and not for every picture
        summary = summarise(model, frame)
        page = render_report(model, frame, summary, title=title, conditions=conditions)
    write_files(path.parent, {path.name: page.encode()}, force=True)
