"""`nlica transform`."""

from pathlib import Path

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import say


def transform(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    smooth: bool = False,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Find the sources of new rows with a saved model, and any calibrated quantities.

    Args:
        model: The model.nlica of a fit.
        file: A table with the columns that the model was fitted to, in any order.
        out: The CSV file for the table's identifiers, the sources and the quantities.
        smooth: In a log, find each row's sources from the rows around it too.
        force: Replace an earlier file of that name.
    """
    enable_compilation_cache()
    from nlica.cli.streaming import check_output, stream
    from nlica.estimators.mixing import MixingICA
    from nlica.io.models.files import load
    from nlica.io.results.applying import find_sources, smooth_sources, transform_rows
    from nlica.uses.smoothing import reach_of

    check_output(out, [model, file], force=force)
    fitted = load_sparse(model, "smooth") if smooth else load(model)
    fitted.set_output(transform="default")
    revision = smooth_sources if smooth and reach_of(fitted.model_) else None
    if smooth and not revision:
        say("The model knows of no order in its rows, so each row is judged alone.")
    task = find_sources if isinstance(fitted, MixingICA) else transform_rows
    stream(task, fitted, file, reading or ReadOptions(), out, force=force, revision=revision)
