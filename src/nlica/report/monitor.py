"""The monitor's page: when the alarms began, what is behind them, and the sources over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import pandas as pd

from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import names_of
from nlica.io.results.monitoring import SPELL_ALARMS, Log
from nlica.plots.monitoring import against_ranges, surprises
from nlica.preparation.clock import clock_of
from nlica.report.page import rendered
from nlica.report.pictures import image

MOST_CULPRITS, MOST_DRAWN, STRIPS = 8, 3, 16
MINOR, ONE_WAY = 0.05, 0.9  # shares of the alarms


@dataclass(frozen=True)
class Culprit:
    """What some alarms were blamed on.

    Attributes:
        way: "above", "below", or "above and below" what is healthy.
        size: A variable's typical distance from what the others imply, in its own unit.
        most: Its greatest.
        drives: The variables of a source; None for a variable.
    """

    name: str
    n_alarms: int
    way: str
    size: float
    most: float
    drives: list[str] | None
    is_reliable: bool


def render_monitor(
    model: MixingICA,
    log: Log,
    *,
    title: str,
    model_name: str,
    warnings: list[str],
    reading_notes: Sequence[str] = (),
) -> str:
    """One HTML page, with no script and nothing to fetch."""
    culprits, drawn = _culprits(model, log), log.drawn
    positions = drawn["row"].to_numpy()[:, 0]
    where = clock_of(drawn) if any(drawn.index.names) else None, positions
    variables, sources = model.variable_names_, list(model.get_feature_names_out())
    main = [culprit for culprit in culprits if culprit.drives is None]
    shown = [variables.index(culprit.name) for culprit in main[: MOST_DRAWN * log.is_abnormal]]
    is_blamed = drawn["blame"].to_numpy(object) == np.array(variables, object)

    def strips(names: list[str], kind: str, ranges: np.ndarray, chosen: list[int]) -> list:
        parts = [chosen[start : start + STRIPS] for start in range(0, len(chosen), STRIPS)]
        return [
            image(
                against_ranges,
                [names[k] for k in part],
                drawn[kind].to_numpy()[:, part],
                ranges[:, part],
                *where,
                is_blamed=is_blamed[:, part] if kind == "variables" else None,
            )
            for part in parts
        ]

    healthy = model.model_.baseline.quantiles[[0, -1], : model.n_components_]
    return rendered(
        "monitor.html",
        title=title,
        model_name=model_name,
        warnings=warnings,
        reading_notes=reading_notes,
        log=log,
        culprits=culprits,
        spell_alarms=SPELL_ALARMS,
        n_drawn=len(drawn),
        surprises=[image(surprises, drawn["surprise"].to_numpy()[:, 0], *where)],
        variables=strips(variables, "variables", model.model_.columns.seen, shown),
        sources=strips(sources, "sources", healthy, list(range(len(sources)))),
        summary=model.summary(),
        nlica_version=version("nlica"),
    )


def _culprits(model: MixingICA, log: Log) -> list[Culprit]:
    summary: pd.DataFrame = model.summary().set_axis(
        names_of(model).culprits[model.n_features_in_ :]
    )
    culprits, tallies = [], [log.blames, *(spell.blames for spell in log.spells)]
    leading = {name for tally in tallies for name, _ in tally.most_common(1)}
    for name, count in log.blames.most_common(MOST_CULPRITS):
        if name not in leading and count <= max(min(MINOR * log.n_alarms, log.n_expected), 1):
            continue  # it may well be chance
        sizes = np.array(log.sizes[name])
        above = (sizes > 0).mean()
        way = "above" if above > ONE_WAY else "below" if above < 1 - ONE_WAY else "above and below"
        drives, verdict = summary["drives"].get(name), summary["verdict"].get(name)
        size, most = (float(f"{size:.2g}") for size in np.quantile(np.abs(sizes), [0.5, 1]))
        culprits.append(Culprit(name, count, way, size, most, drives, verdict == "reliable"))
    return culprits
