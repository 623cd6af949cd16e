"""The monitor: each row's own surprise, the charts and the runs, as one alarm with one blame."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from nlica.uses.alarms import Names
from nlica.uses.baseline import require_share
from nlica.uses.monitoring.charts import SPAN, Charted
from nlica.uses.monitoring.episodes import Episodes
from nlica.uses.monitoring.runs import as_logged, run_lengths
from nlica.uses.table_model import TableModel

KINDS = DISAGREES, OUT_OF_RANGE, STUCK, MISSING = "disagrees", "out of range", "stuck", "missing"
EVERY_VARIABLE = "(every variable)"
GROSS = 10.0  # times the limit, at which even one row is no chance
LASTING = 3  # rows past its limit, from which a run is no chance
SHORTEST_LOG = 1000  # rows


class Watched(NamedTuple):
    """Some rows, judged.

    Attributes:
        alarms: Each one's `alarm`, `blame`, `kind`, `surprise` and `episode`.
        sizes: The blamed variable's excess in its own unit, or the blamed source's value.
    """

    alarms: pd.DataFrame
    sources: NDArray
    sizes: NDArray


class _Finding(NamedTuple):
    """The rows in which something is wrong, and its position among the culprits."""

    rows: NDArray
    culprit: NDArray
    kind: NDArray | str


class Monitor:
    """It takes a log in blocks of any size, oldest row first, and keeps only one row's state.

    Half of `false_alarms` goes to each row's own surprise, and half to the charts. An alarm is sure
    past the limit that row `t` would pass by chance with a probability of `false_alarms / t`.
    """

    def __init__(self, model: TableModel, names: Names, false_alarms: float) -> None:
        require_share(false_alarms)
        self._model, self._false_alarms = model, false_alarms
        self._culprits = np.append(names.culprits, EVERY_VARIABLE)
        self._row_limit = model.baseline.limit(false_alarms / 2)
        self._n_rows, self._n_unbroken, self._time = 0, 0, np.nan
        self._row = np.full(len(names.variables), np.nan)
        self._missing, self._repeats = np.zeros((2, len(names.variables)), int)
        self._averages, self._episodes = np.zeros_like(model.charts.centres), Episodes()

    def watch(self, table: NDArray, times: NDArray | None) -> Watched:
        """The next rows, with their times if the log has a clock."""
        model = self._model
        is_break, age = self._timing(np.full(len(table), np.nan) if times is None else times)
        readings, dead, is_long_dead = self._live_readings(table, is_break)
        latents = model.map_estimate(readings).astype(float)
        surprise, sources = model.surprise(readings, latents, age), latents[:, : model.n_sources]
        charted = Charted.of(readings, sources, surprise, model.columns)
        scores, self._averages = model.charts.scores(charted, age, self._averages, is_break)

        rows = self._n_rows + np.arange(1, len(table) + 1)
        self._n_rows, limit = rows[-1], self._chart_limit(self._false_alarms / 2)
        alone, highest = surprise.against(self._row_limit), np.hstack(scores).max(axis=1)
        sure_limit = self._chart_limit(self._false_alarms / np.maximum(rows, SHORTEST_LOG))
        is_sure = (highest > np.maximum(sure_limit, limit)) | ~(alone <= GROSS)

        fitted, n_variables = model.columns.fitted, table.shape[1]
        row_kind = np.where(surprise.culprit < n_variables, DISAGREES, OUT_OF_RANGE)
        by_row = _Finding(~(alone <= 1), surprise.culprit, row_kind)
        by_charts = [
            _Finding(part.max(axis=1) > limit, places[part.argmax(axis=1)], kind)
            for part, places, kind in (
                (scores.errors, fitted, DISAGREES),
                (scores.sources, n_variables + np.arange(model.n_sources), OUT_OF_RANGE),
                (scores.variables, fitted, OUT_OF_RANGE),
            )
        ]
        # A dead sensor yields to a sure fault elsewhere, which it would otherwise hide for weeks.
        first = dead._replace(rows=dead.rows & (~is_sure | (surprise.n_seen == 0)))
        findings = [first, by_row, *by_charts]
        conditions, culprits, kinds = map(list, zip(*findings, strict=True))
        is_alarm, culprit = np.any(conditions, axis=0), np.select(conditions, culprits)
        alarms = {
            "alarm": is_alarm,
            "blame": pd.Series(self._culprits[culprit]).where(is_alarm),
            "kind": pd.Series(np.select(conditions, kinds, "")).where(is_alarm),
            "surprise": np.where(surprise.n_seen, np.maximum(alone, highest / limit), np.nan),
            "episode": self._episodes.numbers(is_alarm, is_sure | is_long_dead, is_break),
        }
        sizes = np.c_[surprise.excess, sources][np.arange(len(table)), culprit]
        return Watched(pd.DataFrame(alarms), sources, np.where(first.rows, np.nan, sizes))

    def _chart_limit(self, share: NDArray | float) -> NDArray:
        """That which any of the charts passes in that share of healthy rows (Bonferroni)."""
        return -ndtri(share / (2 * len(self._averages)))

    def _timing(self, times: NDArray) -> tuple[NDArray, NDArray]:
        """Whether the log breaks before each row, and its age in lengths of the fitted log."""
        sampling, times = self._model.sampling, pd.Series(np.r_[self._time, times]).ffill()
        steps, self._time = np.diff(times), times.iloc[-1]
        is_break = (steps < 0) | (steps > SPAN * sampling.step)
        unbroken = run_lengths(np.ones(len(steps), bool), self._n_unbroken, is_break)
        self._n_unbroken = unbroken[-1]
        n_steps = np.fmax((times.to_numpy()[1:] - sampling.end) / sampling.step, unbroken)
        return is_break, n_steps[:, None] / self._model.charts.n_rows

    def _live_readings(
        self, table: NDArray, is_break: NDArray
    ) -> tuple[NDArray, _Finding, NDArray]:
        """The readings without stuck or stale ones, the dead sensors, and where those are sure."""
        cells, runs = self._model.cells, self._model.runs
        readings = as_logged(table, cells)
        is_repeat = (readings == np.vstack([self._row, readings[:-1]])) & ~is_break[:, None]
        missing = run_lengths(np.isnan(readings), self._missing, is_break[:, None])
        repeats = run_lengths(is_repeat, self._repeats)
        self._row, self._missing, self._repeats = readings[-1], missing[-1], repeats[-1]

        is_stale = (cells.patience != 0) & (repeats >= abs(cells.patience))
        is_stale &= (readings != cells.bounds[0]) & (readings != cells.bounds[1])
        overdue = np.maximum(missing - runs.most_missing, repeats - runs.most_repeats)
        readings = np.where(is_stale | (overdue > 0), np.nan, readings)

        # The newest death is the news.
        culprit = np.where(overdue > 0, overdue, np.inf).argmin(axis=1)
        is_blank = (missing > 0).all(axis=1)
        is_frozen = ((missing > 0) | (repeats > 0)).all(axis=1) & ((overdue > 0).sum(axis=1) > 1)
        is_missing = is_blank | ~is_frozen & (missing[np.arange(len(table)), culprit] > 0)
        dead = _Finding(
            is_blank | (overdue > 0).any(axis=1),
            np.where(is_blank | is_frozen, -1, culprit),
            np.where(is_missing, MISSING, STUCK),
        )
        return readings, dead, overdue.max(axis=1) > LASTING
