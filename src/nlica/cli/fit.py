"""`nlica fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from nlica.cli.answer import print_answer, print_whereabouts
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import (
    Count,
    Seed,
    fit_and_summarise,
    make_model,
    use_scheduler,
)
from nlica.cli.reading import Names, ReadOptions, describe, inputs_in, labels_of, with_condition
from nlica.cli.terminal import say
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def _check_count(_type: type, value: str) -> None:
    if value != "auto" and not (value.isdecimal() and int(value) > 0):
        raise ValueError("Must be a whole number of at least 1, or auto.")


def _labelled(files: list[Path]) -> dict[str, Path]:
    """By name, or by path if two have the same name."""
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is given twice.")
    by_name = {file.name: file for file in files}
    return by_name if len(by_name) == len(files) else {str(file): file for file in files}


def _read_runs(files: list[Path], keywords: dict[str, Any]) -> dict[str, "pd.DataFrame"]:
    """An input that holds words in one file is read as words in all."""
    from nlica.io.reshaping.stacking import words_in
    from nlica.io.tables.read import read_table

    paths = _labelled(files)
    runs = {label: read_table(file, **keywords) for label, file in paths.items()}
    words = words_in(runs.values())
    as_words: dict[str, Any] = keywords | {"ids": [*(keywords["ids"] or ()), *words]}
    for label, run in runs.items():
        for name in set(words) - set(words_in([run])):
            run[name] = read_table(paths[label], **as_words)[name].array
    return runs


def fit(
    files: list[Path],
    /,
    *,
    n_sources: Annotated[str, Parameter(alias="-n", validator=_check_count)] = "auto",
    out: Path,
    inputs: Names = (),
    support: Path | None = None,
    ordered: Annotated[bool | None, Parameter(negative="--no-ordered")] = None,
    condition: str | None = None,
    linear: bool = False,
    nonnegative: bool = False,
    seed: Seed = 0,
    max_iter: Count = None,
    scheduler: str | None = None,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Find the sources behind a table, the variables that each drives, and which to trust.

    Args:
        files: The table: text, Excel, ODS, Parquet, NumPy, MAT or Stata. Several are stacked.
        n_sources: How many sources to look for; auto lets held-out rows decide.
        out: The folder for the results and the report.
        inputs: Columns that are measured causes, of numbers or words, separated by commas.
        support: What you know, laid out like support.csv: 1 (drives), 0 (does not) or a blank.
        ordered: Whether the rows are a log, in time order. By default the table decides.
        condition: The column that labels each row's run, subject or mode; else its file does.
        linear: Try only a linear mixing, which is far quicker.
        nonnegative: The rows are sums of parts, such as spectra: find amounts and pure components.
        seed: The same seed gives the same result.
        max_iter: About how many training steps each start takes; by default 6000.
        scheduler: Run the starts on the Dask cluster at this address, tcp://HOST:PORT.
        force: Replace earlier results in that folder.
    """
    enable_compilation_cache()
    from nlica.io.folders import check_folder, write_files
    from nlica.io.reshaping.stacking import joint_clock, stacked
    from nlica.io.results.files import REPORT_FILE, RESULT_FILES, render_results
    from nlica.io.tables.supports import read_support
    from nlica.report import page_or_excuse, render_report

    check_folder(out, RESULT_FILES, force=force, inputs=[*files, support] if support else files)
    known = read_support(support, allow_unknown=True) if support else None
    model = make_model(None if n_sources == "auto" else int(n_sources), seed, is_linear=linear)
    model.set_params(support=known, nonnegative=nonnegative, max_iter=max_iter or model.max_iter)
    model.set_params(ordered="auto" if ordered is None else ordered)
    reading = reading or ReadOptions()
    with use_scheduler(scheduler):
        runs = _read_runs(files, with_condition(reading, condition).keywords() | {"inputs": inputs})
        table = stacked(runs) if files[1:] else next(iter(runs.values()))
        labels = None if condition is None else labels_of(table, condition, reading)
        if files[1:] and condition is None:
            labels = list(table.index.get_level_values(0))
        say(*describe(table))
        model.set_params(inputs=inputs_in(table) or None)
        timed = table.set_axis(joint_clock(runs)) if files[1:] else table
        summary = fit_and_summarise(model, timed, labels)
    title = files[0].name + (f" and {len(files) - 1} more" if files[1:] else "")
    report = page_or_excuse(
        lambda: render_report(model, table, summary, title=title, conditions=labels)
    )
    write_files(out, render_results(model, table, summary, report), force=force)

    print_answer(summary)
    print_whereabouts(out / REPORT_FILE)
