"""`nlica transform`."""

from pathlib import Path

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.reading import ReadOptions


def transform(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Find the sources of new rows with a saved model, and any calibrated quantities.

    Args:
        model: The model.nlica of a fit.
        file: A table with the columns that the model was fitted to, in any order.
        out: The CSV file for the table's identifiers, the sources and the quantities.
        force: Replace an earlier file of that name.
    """
    enable_compilation_cache()
    from nlica.cli.streaming import check_output, stream
    from nlica.estimators.mixing import MixingICA
    from nlica.io.models.files import load
    from nlica.io.results.applying import find_sources, transform_rows

    check_output(out, [model, file], force=force)
    fitted = load(model).set_output(transform="default")
    task = find_sources if isinstance(fitted, MixingICA) else transform_rows
    stream(task, fitted, file, reading or ReadOptions(), out, force=force)
