"""`nlica monitor`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from nlica.cli.answer import print_alarms, print_whereabouts
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions, describe
from nlica.cli.terminal import complain
from nlica.errors import InputError

ALARMS_FILE = "alarms.csv"
NO_BASELINE = (
    "An earlier release saved this model, without a record of its healthy rows. More of them may "
    "alarm than was asked for: fit it again."
)


def monitor(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    false_alarms: Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))] = 0.01,
    force: bool = False,
    reading: ReadOptions | None = None,
) -> None:
    """Say which new rows are abnormal, since when, and which sensor or source is behind them.

    Args:
        model: The model.nlica of a fit to healthy rows.
        file: A table with the columns that the model was fitted to, in any order.
        out: The folder for alarms.csv and the report.
        false_alarms: The share of healthy rows that may alarm.
        force: Replace earlier results in that folder.
    """
    enable_compilation_cache()
    from nlica.cli.streaming import matching_blocks
    from nlica.cli.tally import Tally
    from nlica.io.folders import check_folder, resolved, write_files
    from nlica.io.results.applying import apply_in_blocks
    from nlica.io.results.csv_output import render_csv
    from nlica.io.results.files import MODEL_FILE, REPORT_FILE
    from nlica.io.results.monitoring import Log, watch
    from nlica.report import page_or_excuse
    from nlica.report.monitor import render_monitor

    if all((resolved(out) / name).is_file() for name in (MODEL_FILE, REPORT_FILE)):
        raise InputError(f"{out} holds a fit, whose report would be lost: choose another --out.")
    check_folder(out, [ALARMS_FILE, REPORT_FILE], force=force, inputs=[model, file])
    fitted = load_sparse(model, "raise alarms")
    log, tally = Log(false_alarms), Tally(fitted)
    reading_notes: list[str] = []

    def alarms() -> Iterator[bytes]:
        blocks = matching_blocks(fitted, file, reading or ReadOptions())
        task = partial(watch, false_alarms=false_alarms)
        for rows, watched, _ in apply_in_blocks(task, fitted, blocks, is_judged=False):
            yield render_csv(watched.alarms, header=not log.n_rows)
            log.add(rows, watched)
            tally.add_cells(rows)
            reading_notes[:] = describe(rows)[1:]  # the last block knows of them all
        if min(tally.gaps.values()) == tally.rows:
            raise InputError(f"No row of {file} has a value for any of the model's variables.")

    def warnings() -> list[str]:
        return tally.warnings() + [NO_BASELINE] * fitted.model_.baseline.is_assumed

    def report() -> Iterator[bytes]:  # made once the alarms are written
        title = f"Alarms in {file.name}"
        page = partial(render_monitor, fitted, log, title=title, model_name=model.name)
        html = page_or_excuse(lambda: page(warnings=warnings(), reading_notes=reading_notes))
        yield html.encode()

    write_files(out, {ALARMS_FILE: alarms(), REPORT_FILE: report()}, force=force)
    print_alarms(log)
    complain(*(f"warning: {text}" for text in warnings()))
    print_whereabouts(out / REPORT_FILE)
