"""The inputs, as a reader meets them: in a fit, and in a monitored log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nlica.estimators.frames import label_text
from nlica.estimators.mixing import MixingICA
from nlica.io.results.monitoring import Log
from nlica.plots.measured import Measured, measured_of
from nlica.plots.monitoring import span
from nlica.report.answer import Cause
from nlica.stats.bands import off_axis


@dataclass(frozen=True)
class InputCause(Cause):
    """A word has `levels`, and a number its fitted `extent`."""

    levels: list[str]
    extent: str

    @classmethod
    def of(cls, cause: Measured) -> "InputCause":
        names = cause.model.variable_names_
        explained = {names[k]: float(cause.explained[k]) for k in np.sort(cause.ranked)}

        def entry(name: str, variable: int) -> dict[str, Any]:
            share, direction = explained[names[variable]], str(cause.directions[variable])
            return {"name": name, "explained": share, "direction": direction}

        return cls(
            name=cause.name,
            verdict="measured",
            share=float(cause.explained[cause.ranked].mean()),
            drives=[entry(names[variable], variable) for variable in cause.drives],
            bands=[entry(band.name, band.peak) for band in cause.bands],
            beside_bands=off_axis([names[variable] for variable in cause.drives], list(explained)),
            levels=[label_text(level) for level in cause.levels],
            extent="" if cause.levels else span(*cause.input.knots[[0, -1]]),
            explained=explained,
        )


@dataclass(frozen=True)
class Excursion:
    """An input that left its fitted range, or took a new level, in some of a log's drawn rows.

    Attributes:
        rows: The numbers of those rows, from 1.
        extent: A number's fitted range, in words. A word has none.
        reached: Its furthest values below and above that.
    """

    name: str
    rows: list[int]
    extent: str
    reached: list[float]


def excursions_of(model: MixingICA, log: Log) -> list[Excursion]:
    drawn, found = log.drawn, []
    for cause in measured_of(model):
        extent, reached = "", []
        is_past = drawn["blame"].to_numpy(object)[:, 0] == cause.name
        if not cause.levels:
            values = drawn["variables"].iloc[:, cause.input.column].to_numpy(float)
            is_past, (low, high) = cause.input.excess(values) > 0, cause.input.knots[[0, -1]]
            ends = values[is_past].min(initial=low), values[is_past].max(initial=high)
            extent, reached = span(low, high), [end for end in ends if not low <= end <= high]
        if is_past.any():
            rows = drawn["row"].to_numpy()[is_past, 0].tolist()
            found.append(Excursion(cause.name, rows, extent, reached))
    return found
