"""A file through a saved model, a block at a time."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from nlica.cli.reading import ReadOptions, describe
from nlica.cli.strays import Strays
from nlica.cli.tally import Tally
from nlica.cli.terminal import complain, say
from nlica.errors import InputError
from nlica.estimators.frames import label_text
from nlica.estimators.inputs import UnseenLevelWarning
from nlica.io.folders import check_folder, write_files
from nlica.io.results.applying import Revision, Task, apply_in_blocks, revised, words_of
from nlica.io.results.csv_output import render_csv
from nlica.io.tables.grid import NO_NAMES
from nlica.io.tables.read import read_blocks
from nlica.io.tables.roles import NOT_ASKED_FOR

WORKBOOKS = {".xlsx", ".xls", ".xlsm", ".xlsb", ".ods"}
OTHER_FORMATS = WORKBOOKS | {".tsv", ".parquet", ".npy", ".gz", ".nlica"}


def check_output(out: Path, inputs: list[Path], *, force: bool) -> None:
    check_folder(out.parent, [out.name], force=force, inputs=inputs)
    if out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"The result is a CSV file, so its name cannot end in {out.suffix}.")


def stream(
    task: Task,
    model: Any,
    file: Path,
    reading: ReadOptions,
    out: Path,
    *,
    force: bool,
    revision: Revision | None = None,
) -> None:
    """Write the task's result for every row of the file, and say how well the rows fit."""
    tally, n_rows = Tally(model), 0

    def pieces() -> Iterator[bytes]:
        nonlocal n_rows
        answers = apply_in_blocks(task, model, matching_blocks(model, file, reading))
        for rows, result, diagnostics in revised(revision, model, answers) if revision else answers:
            yield render_csv(_without_repeats(result, rows), header=not n_rows)
            n_rows += len(rows)
            if diagnostics is not None:
                tally.add(rows, diagnostics)

    write_files(out.parent, {out.name: pieces()}, force=force)
    say(f"Wrote {n_rows:,} row{'s' * (n_rows != 1)} to {out}")
    if tally.rows:
        tally.announce()
    else:
        say(f"{type(model).__name__} cannot say which rows are out of range or fit badly.")


def _without_repeats(result: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """An input that is an identifier too is written once."""
    repeats = [name for name in result.index.names if name in rows and name in result]
    return result.reset_index(repeats, drop=True) if repeats else result


def matching_blocks(
    model: Any,
    file: Path,
    reading: ReadOptions,
    references: Sequence[str] = (),
    strays: Strays | None = None,
) -> Iterator[pd.DataFrame]:
    """The model's variables, by name or else by position, and then the columns of references."""
    strays = strays or Strays(model)
    warnings.simplefilter("ignore", UnseenLevelWarning)  # one note stands for those of every block
    names = list(getattr(model, "feature_names_in_", []))
    keywords = reading.keywords() | {"levels": words_of(model)}
    keywords["columns"] = keywords["columns"] or names or None
    blocks = read_blocks(file, **keywords, remembered=model.read_options_, appended=references)
    first = next(blocks)
    count = len(first.columns) - first.attrs.get("n_appended", 0)
    _check_columns(model, file, reading, first.iloc[:, :count])
    say(*(told := describe(first)[1:]))  # its first line would count the rows of one block only
    codes = model.read_options_.get("missing", [])
    if codes and not reading.missing:
        say(f"Took {', '.join(codes)} for a gap, as in the fit.")
    elif dropped := ", ".join(code for code in codes if code not in reading.missing):
        complain(f"warning: The fit took {dropped} for a gap: to do so here, add it to --missing.")
    labels = getattr(model, "column_labels_", [])
    given = list(map(label_text, first.columns[:count]))
    is_labelled = sorted(labels) == sorted(given) and len(set(labels)) == len(labels)
    order = [given.index(label) for label in labels] if is_labelled else range(count)
    if labels and not reading.columns and pd.to_numeric(pd.Series(given), "coerce").notna().all():
        model.check_labels(first.iloc[:, list(order)])  # other wavelengths
    for block in chain([first], blocks):
        if names:
            rows = block.set_axis([*names, *block.columns[count:]], axis=1)
        else:
            rows = block.iloc[:, [*order, *range(count, len(block.columns))]]
        strays.add(rows.iloc[:, :count])
        yield rows
    say(*(line for line in describe(block)[1:] if line not in told), *strays.notes())


def _check_columns(model: Any, file: Path, reading: ReadOptions, first: pd.DataFrame) -> None:
    names = list(getattr(model, "feature_names_in_", []))
    has_header = NO_NAMES not in first.attrs.get("notes", [])
    has_others = NOT_ASKED_FOR in first.attrs.get("set_aside", {}).values()
    if names and has_header and reading.columns:
        raise InputError("--columns does not apply: the model names its own columns.")
    if reading.columns or not names:
        if len(first.columns) != model.n_features_in_:
            raise InputError(
                f"The model takes {model.n_features_in_} unnamed variables, but {file} has "
                f"{len(first.columns)}: choose them with --columns."
            )
    elif absent := [name for name in names if name not in first.columns]:
        raise InputError(f"The model needs {', '.join(map(repr, absent))} among the variables.")
    elif not has_header and has_others and "is_by_position" not in model.read_options_:
        raise InputError(
            f"{file} has no column names, and more variables than the model's {len(names)}: "
            "choose them with --columns, counting from x0."
        )
