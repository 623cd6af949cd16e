"""`nlica update`."""

from pathlib import Path

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions
from nlica.cli.terminal import complain, say


def update(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Follow a plant that has changed, keeping the sources' names, signs and calibration.

    Args:
        model: The model.nlica of a fit.
        file: New healthy rows, with the columns that the model was fitted to.
        out: The file for the updated model.
        force: Replace an earlier file of that name, which may be the model's own.
    """
    enable_compilation_cache()
    import pandas as pd

    from nlica.cli.streaming import matching_blocks
    from nlica.estimators.changes import OPENING
    from nlica.io.folders import check_folder
    from nlica.io.models.files import save

    check_folder(out.parent, [out.name], force=force, inputs=[file])
    fitted = load_sparse(model, "be updated")
    table = pd.concat(matching_blocks(fitted, file, reading or ReadOptions()))
    if not hasattr(fitted, "feature_names_in_"):  # a frame still, for its clock
        table = table.set_axis(fitted.variable_labels_, axis=1)
    earlier = fitted.diagnostics_.warnings
    diagnostics = fitted.update(table).diagnostics_
    save(fitted, out)
    say(*(note for note in diagnostics.notes if note.startswith(OPENING)), diagnostics.headline)
    complain(*(f"warning: {text}" for text in diagnostics.warnings if text not in earlier))
    say("", f"The updated model is {out}")
