"""`nlica calibrate`."""

from pathlib import Path

from nlica.cli.answer import print_calibration
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import say
from nlica.errors import InputError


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
    table = pd.concat(block[block.iloc[:, count:].notna().any(axis=1)] for block in blocks)
    rows, references = table.iloc[:, :count], table.iloc[:, count:]
    if table.empty:
        raise InputError(f"No row of {file} has a value for {', '.join(map(repr, references))}.")
    fitted.calibrate(as_fitted(fitted, rows), references)
    save(fitted, out)
    print_calibration(fitted.calibration_)
    say("", f"The calibrated model is {out}")
