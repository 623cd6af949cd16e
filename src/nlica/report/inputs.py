"""An input, as a reader of the report meets it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nlica.estimators.display import MEASURED
from nlica.estimators.frames import label_text
from nlica.plots.measured import Measured
from nlica.plots.monitoring import span
from nlica.report.answer import Cause
from nlica.stats.bands import off_axis


@dataclass(frozen=True)
class InputCause(Cause):
    """A word has `levels`, and a number that varies its fitted `extent`."""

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
            verdict=MEASURED,
            share=float(cause.explained[cause.ranked].mean()),
            drives=[entry(names[variable], variable) for variable in cause.drives],
            bands=[entry(band.name, band.peak) for band in cause.bands],
            beside_bands=off_axis([names[variable] for variable in cause.drives], list(explained)),
            levels=[label_text(level) for level in cause.levels],
            extent=span(*cause.input.knots[[0, -1]]) if len(cause.input.knots) > 1 else "",
            explained=explained,
        )
