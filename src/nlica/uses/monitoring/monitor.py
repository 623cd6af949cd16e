"""The monitor: each row's own surprise, the charts and the runs, as one alarm with one blame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from nlica.uses.alarms import Names
from nlica.uses.baseline import require_share
from nlica.uses.monitoring.charts import SEEN, Charted, Charts, last_values
from nlica.uses.monitoring.dead import DeadSensors
from nlica.uses.monitoring.episodes import Episodes
from nlica.uses.monitoring.timing import Timing
from nlica.uses.table_model import TableModel

KINDS = DISAGREES, OUT_OF_RANGE, STUCK, MISSING = "disagrees", "out of range", "stuck", "missing"
EVERY_VARIABLE = "(every variable)"
GROSS = 2.0  # times the surprise that no healthy row should reach, for tails that none has shown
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

    Half of `false_alarms` goes to each row's own surprise. The charts' bound is so loose that they
    take less than the rest. An alarm is sure past the limit that row `t` would pass by chance with
    a probability of `false_alarms / t`.
    """

    def __init__(self, model: TableModel, names: Names, false_alarms: float) -> None:
        require_share(false_alarms)
        self._model, self._false_alarms = model, false_alarms
        self._culprits = np.append(names.culprits, EVERY_VARIABLE)
        self._row_limit = model.baseline.limit(false_alarms / 2)
        self._gross_limit = model.baseline.limit(false_alarms / SHORTEST_LOG)
        self._dead, self._episodes = DeadSensors(model.cells, model.runs), Episodes()
        self._charts, self._timing, self._n_rows = _charts_of(model), Timing(model.sampling), 0
        self._errors = np.full((1, len(model.columns.fitted)), np.nan)
        self._averages = np.zeros_like(model.charts.centres)

    def watch(self, table: NDArray, times: NDArray | None) -> Watched:
        """The next rows, with their times if the log has a clock."""
        model = self._model
        times = np.full(len(table), np.nan) if times is None else times
        is_break, n_steps = self._timing.read(times)
        age = n_steps[:, None] / self._charts.n_rows
        logged, deaths = self._dead.read(table, is_break)
        readings = model.excused(corrected := model.corrected(logged))
        latents = model.map_estimate(readings).astype(float)
        surprise, sources = model.surprise(readings, latents, age), latents[:, : model.n_sources]
        charted = Charted.of(readings, sources, surprise, model.columns, self._errors)
        # Near its bound, only the readings that happen to lie within it are left.
        charted.variables[:, model.cells.is_cut_to_gaps[model.columns.fitted]] = np.nan
        is_dead = deaths.cells[:, model.columns.fitted]
        scores, averages = self._charts.scores(charted, age, self._averages, is_break, is_dead)
        rows = self._n_rows + np.arange(1, len(table) + 1)
        self._n_rows, self._averages = rows[-1], averages[-1]
        self._errors = last_values(charted.errors, self._errors)[-1:]

        limit, highest = self._chart_limit(self._false_alarms), np.hstack(scores).max(axis=1)
        is_gross = ~(surprise.against(self._gross_limit) <= GROSS)
        is_sure = highest > self._chart_limit(self._false_alarms / np.maximum(rows, SHORTEST_LOG))
        is_sure |= is_gross
        alone, is_variable = surprise.against(self._row_limit), surprise.culprit < table.shape[1]
        by_row = _Finding(alone > 1, surprise.culprit, np.where(is_variable, *KINDS[:2]))
        by_death = _Finding(
            deaths.is_dead & (deaths.is_news | ~is_sure),  # or it would hide a fault for weeks
            deaths.variable,
            np.where(deaths.is_missing, MISSING, STUCK),
        )
        by_error, *by_others = self._by_charts(scores, charted.split(averages), limit)
        # The first finding takes the blame. A chart knows better than one row, but later.
        findings = by_death, by_row._replace(rows=is_gross), by_error, by_row, *by_others
        conditions, culprits, kinds = map(list, zip(*findings, strict=True))
        is_alarm = np.any(conditions, axis=0)
        if model.inputs:  # one that has left its range is named, although that is no alarm
            excess = model.inputs.excess(logged)
            conditions.append(excess.any(axis=1))
            culprits.append(np.take(model.inputs.columns, excess.argmax(axis=1)))
            kinds.append(OUT_OF_RANGE)
        culprit, kind = np.select(conditions, culprits), np.select(conditions, kinds, "")
        alarms = {
            "alarm": is_alarm,
            "blame": pd.Series(self._culprits[culprit]).where(kind != ""),
            "kind": pd.Series(kind).where(kind != ""),
            "surprise": np.where(surprise.n_seen, np.maximum(alone, highest / limit), np.nan),
            "episode": self._episodes.numbers(is_alarm, is_sure | deaths.is_sure, is_break),
        }
        excess = np.where(is_gross[:, None], surprise.excess, surprise.errors)
        # A variable that is out of range may agree with the others, so its excess says nothing.
        excess = np.where((kind == OUT_OF_RANGE)[:, None], corrected - model.columns.centre, excess)
        sizes = np.c_[excess, sources][np.arange(len(table)), culprit]
        return Watched(pd.DataFrame(alarms), sources, np.where(by_death.rows, np.nan, sizes))

    def _by_charts(self, scores: Charted, averages: Charted, limit: NDArray) -> list[_Finding]:
        fitted, sources = self._model.columns.fitted, np.arange(self._model.n_sources)
        places = fitted, fitted, len(self._model.columns.centre) + sources, fitted
        kinds = DISAGREES, DISAGREES, OUT_OF_RANGE, OUT_OF_RANGE
        # A bad sensor's error is larger than its neighbours', whose charts may yet be narrower.
        is_suspect = scores.errors >= np.minimum(scores.errors.max(axis=1, keepdims=True), SEEN)
        ranks = scores._replace(errors=abs(averages.errors) * is_suspect)
        return [
            _Finding(part.max(axis=1) > limit, culprits[rank.argmax(axis=1)], kind)
            for part, rank, culprits, kind in zip(scores, ranks, places, kinds, strict=True)
        ]

    def _chart_limit(self, share: NDArray | float) -> NDArray:
        """That which some chart passes in at most that share of healthy rows (Bonferroni)."""
        return -ndtri(share / (2 * len(self._averages)))


def _charts_of(model: TableModel) -> Charts:
    """A variable goes along with a trend in its own error, which its sources' swings may hide."""
    charts, noise = model.charts, np.exp(model.latent_model.noise.log_level)
    trend, inherited = charts.drift.trend.copy(), model.baseline.noise_drift.trend * noise
    trend[-len(noise) :] = np.maximum(trend[-len(noise) :], inherited)
    return replace(charts, drift=replace(charts.drift, trend=trend))
