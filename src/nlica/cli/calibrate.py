"""`nlica calibrate`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nlica.cli.answer import print_calibration
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import say
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 5


def calibrate(
    model: Path,
    file: Path,
    /,
    *,
    reference: list[str],
    out: Path,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Learn measured quantities from a few references, so that transform gives them in their units.

    Args:
        model: The model.nlica of a fit.
        file: A table with the columns that the model was fitted to, and the references.
        reference: The columns of measurements, separated by commas; each needs 10 values.
        out: The file for the calibrated model. Any earlier calibration is replaced.
        force: Replace an earlier file of that name, which may be the model's own.
    """
    enable_compilation_cache()
    import pandas as pd

    from nlica.cli.streaming import matching_blocks
    from nlica.io.folders import check_folder
    from nlica.io.models.files import save
    from nlica.io.results.applying import as_fitted

    check_folder(out.parent, [out.name], force=force, inputs=[file])
    fitted = load_sparse(model, "be calibrated")
    count = fitted.n_features_in_
    blocks = matching_blocks(fitted, file, reading or ReadOptions(), reference)
    table = pd.concat(b[b.iloc[:, count:].notna().any(axis=1)] for b in _numbered(blocks))
    rows, references = table.iloc[:, :count], table.iloc[:, count:]
    if table.empty:
        raise InputError(f"No row of {file} has a value for {', '.join(map(repr, references))}.")
    fitted.calibrate(
        as_fitted(fitted, rows.reset_index(drop=True)), references.reset_index(drop=True)
    )
    save(fitted, out)
    print_calibration(fitted.calibration_)
    for name, places in fitted.calibration_.discounted.items():
        _print_discounted(references[name].iloc[places])
    say("", f"The calibrated model is {out}")


def _numbered(blocks: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    """With the table's rows counted from 1."""
    first = 1
    for block in blocks:
        yield block.set_axis(range(first, first + len(block)))
        first += len(block)


def _print_discounted(references: "pd.Series") -> None:
    for value, same in references.groupby(references, sort=False):
        rows = ", ".join(map(str, same.index[:MOST_LISTED]))
        more = f" and {len(same) - MOST_LISTED:,} more" * (len(same) > MOST_LISTED)
        noun = "rows" if len(same) > 1 else "row"
        say(f"Discounted {references.name} = {value:.10g} in {noun} {rows}{more}.")
