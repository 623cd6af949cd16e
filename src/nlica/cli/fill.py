"""`nlica fill`."""

from pathlib import Path
from typing import Any

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import say


def fill(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Write a table with its gaps filled, from the other variables and the rows around.

    Args:
        model: The model.nlica of a fit.
        file: A table with the columns that the model was fitted to, in any order.
        out: The CSV file for the table's identifiers and the filled variables.
        force: Replace an earlier file of that name.
    """
    enable_compilation_cache()
    from nlica.cli.streaming import check_output, stream
    from nlica.io.results.applying import coded, fill_gaps, keep_rows

    n_filled = 0

    def count_and_fill(fitted: Any, log: Any, own: slice, rows: Any) -> Any:
        nonlocal n_filled
        filled = fill_gaps(fitted, log, own, rows)
        n_filled += int((coded(fitted, filled) != coded(fitted, rows)).sum())
        return filled

    check_output(out, [model, file], force=force)
    fitted = load_sparse(model, "fill gaps")
    options = reading or ReadOptions()
    stream(keep_rows, fitted, file, options, out, force=force, revision=count_and_fill)
    say(f"Filled {n_filled:,} cell{'s' * (n_filled != 1)}.")
