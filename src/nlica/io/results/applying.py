"""Apply a fitted model to a table of any length, with one search for each row's sources."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.errors import FitError, InputError
from nlica.estimators.base import require_finite
from nlica.estimators.blocks import blocks_of, map_in_threads
from nlica.estimators.calibration import joined_measurements
from nlica.estimators.frames import label_text
from nlica.estimators.inputs import with_codes
from nlica.estimators.mixing import MixingICA
from nlica.estimators.sources import position_of
from nlica.inference.posterior import Posterior
from nlica.preparation.inputs.input import Input
from nlica.preparation.sampling import times_of
from nlica.uses.alarms import Names, row_diagnostics_of
from nlica.uses.calibration.measurement import measurements_of
from nlica.uses.imputation import imputed
from nlica.uses.smoothing import reach_of, smoothed

_ROW_NUMBER = re.compile(r"(?<=^Row )\d+|(?<= in row )\d+(?=\.$)")


class Inferred(NamedTuple):
    """A block of rows with its posterior, which its result and its diagnostics share."""

    rows: pd.DataFrame
    readings: NDArray
    posterior: Posterior


# Of a sparse estimator and an `Inferred` block, or of any other estimator and the bare rows.
Task = Callable[[Any, Any], Any]
# Of the estimator, a stretch of the log, some rows within it, and their results from each alone.
Revision = Callable[[MixingICA, pd.DataFrame, slice, pd.DataFrame], pd.DataFrame]
Answer = tuple[pd.DataFrame, Any, pd.DataFrame | None]


def find_sources(model: MixingICA, block: Inferred) -> pd.DataFrame:
    """The sources, then any calibrated quantities. One that shares a source's name gives way."""
    latents = block.posterior.latents
    sources = require_finite(model.model_.sources(latents), "sources")
    frame = _source_frame(model, sources, block.rows)
    if not (names := [quantity.name for quantity in model.model_.quantities]):
        return frame
    for place, name in enumerate(names):
        while {name, f"{name}_se"} & {*frame.columns, *names[:place], *names[place + 1 :]}:
            names[place] = name = f"{name}_measured"
    values = joined_measurements([measurements_of(model.model_, block.readings, latents)])
    columns = [*names, *(f"{name}_se" for name in names)]
    return pd.concat(
        [frame.reset_index(drop=True), pd.DataFrame(values, columns=columns)], axis=1
    ).set_axis(block.rows.index)


def transform_rows(model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """The sources of an estimator that has no posterior."""
    return _source_frame(model, model.transform(as_fitted(model, rows)), rows)


def remove_sources(model: MixingICA, block: Inferred, *, names: list[str]) -> pd.DataFrame:
    rows, readings, latents = block.rows, block.readings, block.posterior.latents
    if (offsets := model.model_.offsets(readings)).any():
        readings = readings - offsets
        latents = model.model_.map_estimate(readings)
    positions = [position_of(name, model.diagnostics_.names, model.input_names_) for name in names]
    cleaned = model.model_.without_sources(coded(model, rows), readings, latents, positions)
    result = pd.DataFrame(cleaned, rows.index, rows.columns)
    for x in inputs_of(model):
        result.isetitem(x.column, rows.iloc[:, x.column].array)
    return result


def keep_rows(_model: MixingICA, block: Inferred) -> pd.DataFrame:
    return block.rows


def smooth_sources(
    model: MixingICA, log: pd.DataFrame, own: slice, alone: pd.DataFrame
) -> pd.DataFrame:
    """Calibrated quantities stay those of each row alone, as their standard errors are."""
    sources = smoothed(model.model_, coded(model, log), times_of(log))[own]
    result = alone.copy()
    result.iloc[:, : model.n_components_] = require_finite(sources, "sources").astype(np.float32)
    return result


def fill_gaps(model: MixingICA, log: pd.DataFrame, own: slice, rows: pd.DataFrame) -> pd.DataFrame:
    """As `Float64`, which is written with every digit, so that measured cells read back alike."""
    filled = imputed(model.model_, coded(model, log), times_of(log))[own]
    result = pd.DataFrame(filled, rows.index, rows.columns, dtype="Float64")
    for column, levels in words_of(model).items():
        if levels:
            given = rows.iloc[:, column].to_numpy(object)
            likeliest = np.array(levels, object)[filled[:, column].astype(int)]
            result.isetitem(column, np.where(pd.isna(given), likeliest, given))
    return result


def inputs_of(model: Any) -> list[Input]:
    """Of any estimator."""
    return model.model_.inputs.each if isinstance(model, MixingICA) and model.model_.inputs else []


def words_of(model: Any) -> dict[int, list[str]]:
    """For each input's column, its levels as a file spells them; none for a number."""
    return {x.column: list(map(label_text, x.levels)) for x in inputs_of(model)}


def coded(model: MixingICA, rows: pd.DataFrame) -> NDArray:
    """As `model_` takes them: floats, with a code for each word."""
    return with_codes(rows, {x.column: x.levels for x in inputs_of(model)}).to_numpy(float)


def outlying_cells(model: MixingICA, rows: pd.DataFrame) -> NDArray:
    """Which values lie so far out that the model takes them for gaps."""
    return model.model_.columns.is_outlying_cell(model.model_.read(coded(model, rows)))


def apply_in_blocks(
    task: Task, model: Any, tables: Iterable[pd.DataFrame], *, is_judged: bool = True
) -> Iterator[Answer]:
    """Each block, its result, and its row diagnostics if the estimator has any."""

    def apply(pair: tuple[pd.DataFrame, pd.DataFrame]) -> tuple | Exception:
        before, rows = pair
        try:
            if not isinstance(model, MixingICA):
                return rows, task(model, rows), None
            table = model.check_table(as_fitted(model, rows))
            readings = model.model_.read(table, coded(model, before))
            block = Inferred(rows, readings, model.model_.posterior(readings))
            return rows, task(model, block), _judge(model, block) if is_judged else None
        except (InputError, FitError) as error:
            return error  # raised in its turn, so that the first bad row is the one named

    n_done = 0
    blocks: list[pd.DataFrame] = []
    for table in tables:
        blocks = [blocks[-1] if blocks else table.iloc[:0], *blocks_of(table)]
        for answers in list(map_in_threads(apply, list(pairwise(blocks)), n_jobs=-1)):
            if isinstance(answers, Exception):
                raise type(answers)(_renumbered(str(answers), n_done))
            yield answers
            n_done += len(answers[0])


def revised(revision: Revision, model: MixingICA, answers: Iterable[Answer]) -> Iterator[Answer]:
    """Each result anew, from as many rows on either side as can matter. Only those are held."""
    reach = reach_of(model.model_)
    before: list[pd.DataFrame] = []
    held: list[Answer] = []
    for answer in chain(answers, [None]):
        held += [answer] if answer else []
        ends = np.cumsum([len(rows) for rows, *_ in held])
        n_ready = int((ends <= ends[-1] - reach).sum()) if answer else len(held)
        # Stretches of several reaches keep the overlap a small part of the work.
        if not n_ready or (answer and ends[n_ready - 1] < 4 * reach):
            continue
        log = pd.concat([*before, *(rows for rows, *_ in held)])
        rows, alone, diagnostics = map(pd.concat, zip(*held[:n_ready], strict=True))
        own = slice(start := len(log) - ends[-1], start + len(rows))
        yield rows, revision(model, log.iloc[: own.stop + reach], own, alone), diagnostics
        before, held = [log.iloc[max(own.stop - reach, 0) : own.stop]], held[n_ready:]


def names_of(model: MixingICA) -> Names:
    return Names(model.variable_names_, model.diagnostics_.names)


def _source_frame(model: Any, sources: NDArray, rows: pd.DataFrame) -> pd.DataFrame:
    # Single precision is all that a fit has, and takes half the digits in a file.
    return pd.DataFrame(np.asarray(sources, np.float32), rows.index, model.get_feature_names_out())


def _judge(model: MixingICA, block: Inferred) -> pd.DataFrame:
    frame = row_diagnostics_of(model.model_, block.readings, block.posterior, names_of(model))
    single = dict.fromkeys(frame.select_dtypes(float), np.float32)
    return frame.astype(single).set_axis(block.rows.index)


def as_fitted(model: Any, rows: pd.DataFrame) -> pd.DataFrame | NDArray:
    return rows if hasattr(model, "feature_names_in_") else rows.to_numpy()


def _renumbered(message: str, n_before: int) -> str:
    """An estimator counts rows from the start of the block, and the user from that of the table."""
    return _ROW_NUMBER.sub(lambda number: str(int(number[0]) + n_before), message)
