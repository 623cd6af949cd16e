"""Each row's sources from the whole log, by its clock."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.processes import TIME_SCALES
from nlica.preparation.sampling import Sampling, oldest_first, paces, readings_of
from nlica.uses.table_model import TableModel

FORGOTTEN = 5  # time scales, after which a process keeps less than 1% of its past
SHORTEST_STEP = 1e-3  # of the usual one, below which the smoother's equations lose their digits


def smoothed(
    model: TableModel, table: NDArray, times: NDArray | None
) -> Float[NDArray, "row source"]:
    """Where the fitted rows had no order, those of each row alone."""
    readings, order = model.corrected(readings_of(table, model.cells, times)), oldest_first(times)
    if (space := model.state_space) is None:
        return model.sources(model.map_estimate(readings)).astype(float)
    elapsed = elapsed_steps(model.sampling, times, len(table))
    latents = space.smooth(model.columns.standardise(readings)[order], elapsed)
    return latents[order, : model.n_sources]


def elapsed_steps(sampling: Sampling, times: NDArray | None, n_rows: int) -> Float[NDArray, " row"]:
    """The time since the row before, in steps of the dynamics, with the oldest row first.

    It is infinite where the clock starts again. Rows that share a time are a usual step apart. A
    clock that is finer than the fitted one may only have another unit, so its usual step counts
    as the fitted one: too little smoothing does less harm than too much.
    """
    if times is None:
        return np.full(n_rows, 1 / sampling.stride)
    steps = np.r_[np.nan, paces(times[oldest_first(times)])]
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 1.0
    steps = np.where(steps > 0, steps, np.where(steps < 0, np.inf, usual))
    unit = usual if sampling.is_foreign(times).mean() > 1 / 2 else np.fmin(usual, sampling.step)
    return np.maximum(steps / unit, SHORTEST_STEP) / sampling.stride


def reach_of(model: TableModel) -> int:
    """How many rows on either side can matter to a row."""
    if (space := model.state_space) is None:
        return 0
    longest = TIME_SCALES[space.noise[:, 1:].any(axis=0)].max(
        initial=space.processes.time_scales.max()
    )
    return int(FORGOTTEN * longest * model.sampling.stride)
