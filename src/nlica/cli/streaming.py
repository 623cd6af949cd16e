"""What `transform` and `remove` share: a file through a saved model, a block at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nlica.cli.reading import ReadOptions, describe
from nlica.cli.terminal import complain, say
from nlica.errors import InputError
from nlica.io.applying import Task, apply_in_blocks
from nlica.io.csv_output import render_csv
from nlica.io.folders import check_folder, write_files
from nlica.io.tables import read_blocks

BAD_MISFIT = 2
MANY_BAD_ROWS = 0.1  # as a share
OTHER_FORMATS = {".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".npy", ".gz", ".nlica"}


@dataclass
class _Tally:
    rows: int = 0
    judged: int = 0
    out_of_range: int = 0
    misfits: int = 0

    def add(self, n_rows: int, diagnostics: pd.DataFrame | None) -> None:
        self.rows += n_rows
        if diagnostics is not None:
            self.judged += n_rows
            self.out_of_range += int(diagnostics["out_of_range"].sum())
            self.misfits += int((diagnostics["misfit"] > BAD_MISFIT).sum())

    def share(self, count: int) -> str:
        return f"{count:,} of {self.rows:,} rows ({count / self.rows:.1%})"


def check_output(out: Path, inputs: list[Path], *, force: bool) -> None:
    check_folder(out.parent, [out.name], force=force, inputs=inputs)
    if out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"The result is a CSV file, so its name cannot end in {out.suffix}.")


def stream(
    task: Task, model: Any, file: Path, reading: ReadOptions, out: Path, *, force: bool
) -> None:
    """Write the task's result for every row of the file, and say how well the rows fit."""
    tally = _Tally()
    answers = apply_in_blocks(task, model, _matching_blocks(model, file, reading))
    write_files(out.parent, {out.name: _rendered(answers, tally)}, force=force)
    say(f"Wrote {tally.rows:,} row{'s' * (tally.rows != 1)} to {out}")
    if not tally.judged:
        say(f"{type(model).__name__} cannot say which rows are out of range or fit badly.")
        return
    say(f"Out of range (a value beyond those of the fit): {tally.share(tally.out_of_range)}.")
    say(f"Fit badly (a misfit above {BAD_MISFIT}): {tally.share(tally.misfits)}.")
    if tally.misfits > MANY_BAD_ROWS * tally.rows:
        complain("warning: Many rows fit badly: check the units, or fit again on rows like these.")


def _matching_blocks(model: Any, file: Path, reading: ReadOptions) -> Iterator[pd.DataFrame]:
    """The model's variables: by name, or by position if it was fitted without names."""
    names = list(getattr(model, "feature_names_in_", []))
    if names and reading.columns:
        raise InputError("--columns does not apply: the model names its own columns.")
    keywords = reading.keywords()
    keywords["columns"] = names or keywords["columns"]
    blocks = read_blocks(file, **keywords)
    first = next(blocks)
    if not names and len(first.columns) != model.n_features_in_:
        raise InputError(
            f"The model takes {model.n_features_in_} unnamed variables, but {file} has "
            f"{len(first.columns)}: choose them with --columns."
        )
    if absent := [name for name in names if name not in first.columns]:
        raise InputError(f"The model needs {', '.join(map(repr, absent))} among the variables.")
    say(*describe(first)[1:])  # its first line would count the rows of one block only
    yield first
    yield from blocks


def _rendered(
    answers: Iterable[tuple[pd.DataFrame, pd.DataFrame | None]], tally: _Tally
) -> Iterator[bytes]:
    for result, diagnostics in answers:
        yield render_csv(result, header=not tally.rows)
        tally.add(len(result), diagnostics)
