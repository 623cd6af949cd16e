"""`nlica remove`."""

from functools import partial
from pathlib import Path
from typing import Any

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import complain
from nlica.diagnostics.lists import few
from nlica.errors import InputError


def remove(
    model: Path,
    file: Path,
    /,
    *,
    source: list[str],
    out: Path,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Write a table as it would be without some of its sources, or corrected for an input.

    Args:
        model: The model.nlica of a fit.
        file: A table with the columns that the model was fitted to, in any order.
        source: The sources to hold at their typical value, such as s2,s3, or inputs to correct for.
        out: The CSV file for the table's identifiers and the cleaned variables.
        force: Replace an earlier file of that name.
    """
    enable_compilation_cache()
    from nlica.cli.streaming import check_output, stream
    from nlica.io.results.applying import remove_sources

    check_output(out, [model, file], force=force)
    fitted = load_sparse(model, "remove a source")
    task = partial(remove_sources, names=_chosen_sources(fitted, source))
    stream(task, fitted, file, reading or ReadOptions(), out, force=force)


def _chosen_sources(model: Any, given: list[str]) -> list[str]:
    sources = list(model.get_feature_names_out())
    names = sources + model.input_names_
    lists = ([item] if item in names else item.split(",") for item in given)
    chosen = [name if name in names else name.strip() for listed in lists for name in listed]
    if unknown := [name for name in chosen if name not in names]:
        raise InputError(f"There is no source {unknown[0]!r}: the model has {few(names)}.")
    for name, verdict in zip(sources, model.diagnostics_.verdicts, strict=True):
        if name in chosen and verdict != "reliable":
            complain(f"warning: {name} is {verdict}, so what is removed may not be a single cause.")
    return chosen
