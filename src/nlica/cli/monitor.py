"""`nlica monitor`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from nlica.cli.answer import print_episodes, print_whereabouts
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import load_sparse
from nlica.cli.reading import ReadOptions, describe
from nlica.cli.terminal import complain
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ALARMS_FILE, SUMMARY_FILE = "alarms.csv", "summary.json"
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
    """Say when a log was abnormal, for how long, and which sensor or source is behind it.

    Args:
        model: The model.nlica of a fit to healthy rows.
        file: A table with the columns that the model was fitted to, in any order.
        out: The folder for alarms.csv, summary.json and the report.
        false_alarms: The share of healthy rows that may alarm.
        force: Replace earlier results in that folder.
    """
    enable_compilation_cache()
    from nlica.cli.strays import Strays
    from nlica.cli.streaming import matching_blocks
    from nlica.cli.tally import Tally
    from nlica.io.folders import check_folder, write_files
    from nlica.io.results.files import REPORT_FILE
    from nlica.io.results.monitoring import Log, summarise_log
    from nlica.io.results.replay import replay
    from nlica.report import page_or_excuse
    from nlica.report.episodes import Story
    from nlica.report.monitor import render_monitor

    if _holds_fit(out):
        raise InputError(f"{out} holds a fit, whose report would be lost: choose another --out.")
    check_folder(out, [ALARMS_FILE, SUMMARY_FILE, REPORT_FILE], force=force, inputs=[model, file])
    fitted = load_sparse(model, "raise alarms")
    log, tally = Log(fitted.variable_names_, false_alarms), Tally(fitted)
    strays = Strays(fitted)
    reading_notes: list[str] = []

    def tables() -> Iterator["pd.DataFrame"]:
        for rows in matching_blocks(fitted, file, reading or ReadOptions(), strays=strays):
            tally.add_cells(rows)
            reading_notes[:] = describe(rows)[1:]  # the last block knows of them all
            yield rows

    def warnings() -> list[str]:
        return tally.warnings() + [NO_BASELINE] * fitted.model_.baseline.is_assumed

    def summary() -> Iterator[bytes]:  # made, like the report, once the alarms are written
        content = summarise_log(log, warnings(), reading_notes, strays.notes())
        yield (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()

    def report() -> Iterator[bytes]:
        title = f"Alarms in {file.name}"
        page = partial(render_monitor, fitted, log, title=title, model_name=model.name)
        cautions = warnings() + strays.notes()
        html = page_or_excuse(lambda: page(warnings=cautions, reading_notes=reading_notes))
        yield html.encode()

    alarms = replay(fitted, tables(), log, scratch=out)
    files = {ALARMS_FILE: alarms, SUMMARY_FILE: summary(), REPORT_FILE: report()}
    write_files(out, files, force=force)
    print_episodes(Story(log, fitted))
    complain(*(f"warning: {text}" for text in warnings()))
    print_whereabouts(out / REPORT_FILE)


def _holds_fit(folder: Path) -> bool:
    """Its model may have been moved to where it is used, and its report sent to someone."""
    from nlica.io.folders import resolved
    from nlica.io.results.files import MODEL_FILE, REPORT_FILE

    place = resolved(folder)
    with suppress(OSError, ValueError, TypeError):
        if (place / SUMMARY_FILE).is_file():
            return "n_sources" in json.loads((place / SUMMARY_FILE).read_bytes())
    return all((place / name).is_file() for name in (MODEL_FILE, REPORT_FILE))
