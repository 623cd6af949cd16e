"""The monitor's page: the episodes, what is behind each, and the log over time."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.estimators.mixing import MixingICA
from nlica.io.results.monitoring import Log
from nlica.plots.measured import measured_of
from nlica.plots.monitoring import Timeline, against_ranges, surprises
from nlica.report.episodes import Story
from nlica.report.page import rendered
from nlica.report.pictures import Image, image

MOST_EPISODES, MOST_VARIABLES, STRIPS = 20, 6, 16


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
    story, drawn, summary = Story(log, model), log.drawn, model.summary()
    episodes = story.episodes(MOST_EPISODES)
    timeline = Timeline(
        None if log.clock is None else log.clock.read(drawn.index),
        drawn["row"].to_numpy()[:, 0] - 1,
        drawn["episode"].to_numpy()[:, 0],
    )
    blames: Counter[str] = Counter()
    for episode in episodes:
        for culprit in story.culprits(episode):
            blames[culprit.blame] += culprit.n_alarms
    blamed = [name for name, _ in blames.most_common() if name in story.variables]
    blamed = [name for name in blamed if name not in model.input_names_]
    numbers = [cause.name for cause in measured_of(model) if not cause.levels]
    named = set(drawn["blame"].to_numpy(object).ravel())
    numbers.sort(key=lambda name: name not in named)  # first those that left their range
    values = {
        "variables": _corrected(model, drawn["variables"]),
        "sources": drawn["sources"].to_numpy(),
    }

    def strips(kind: str, names: list[str], ranges: NDArray, chosen: list[str]) -> list[Image]:
        places = [place for place, name in enumerate(names) if name in chosen]
        is_blamed = drawn["blame"].to_numpy(object) == np.array(names, object)
        if kind == "variables" and (inputs := model.model_.inputs):
            is_blamed[:, inputs.columns] = inputs.excess(values[kind]) > 0
        return [
            image(
                against_ranges,
                [names[place] for place in part],
                values[kind][:, part],
                ranges[:, part],
                is_blamed[:, part],
                timeline,
                has_units=kind == "variables",
            )
            for part in (places[start : start + STRIPS] for start in range(0, len(places), STRIPS))
        ]

    healthy = model.model_.baseline.quantiles[[0, -1], : model.n_components_]
    seen = model.model_.columns.seen
    return rendered(
        "monitor.html",
        title=title,
        model_name=model_name,
        warnings=warnings,
        reading_notes=reading_notes,
        log=log,
        story=story,
        episodes=episodes,
        n_drawn=len(drawn),
        surprises=[image(surprises, drawn["surprise"].to_numpy()[:, 0], timeline)],
        variables=strips("variables", story.variables, seen, blamed[:MOST_VARIABLES]),
        has_inputs=bool(model.input_names_),
        inputs=strips("variables", story.variables, seen, numbers[:MOST_VARIABLES]),
        sources=strips("sources", story.sources, healthy, story.sources),
        summary=summary,
        drives=dict(zip(story.sources, summary["drives"].iloc[: model.n_components_], strict=True)),
        nlica_version=version("nlica"),
    )


def _corrected(model: MixingICA, rows: pd.DataFrame) -> NDArray:
    """As at the average inputs, which is how the healthy ranges hold. An input keeps its gaps."""
    logged, inputs = rows.to_numpy(float), model.model_.inputs
    if inputs is None:
        return logged
    is_input = np.isin(np.arange(logged.shape[1]), inputs.columns)
    return np.where(is_input, model.model_.cells.read(logged), inputs.corrected(logged))
