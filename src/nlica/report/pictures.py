"""The report's plots, as images to put inline."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nlica import plots
from nlica.estimators.mixing import MixingICA
from nlica.plots.canvas import SelfSizingFigure, own_style
from nlica.plots.labels import short_labels
from nlica.plots.rows import MOST_MATCHED_ROWS
from nlica.plots.selection import chosen_variables, require_same_rows, thinned

DOTS_PER_INCH = 160
# A longer grid is cut into several, so that each fits a printed page.
HEAT_MAP_ROWS, RESPONSE_ROWS = 40, 25


@dataclass(frozen=True)
class Image:
    png: str  # in base 64
    inches: float  # its width


@dataclass(frozen=True)
class Pictures:
    """The images of each plot; none where the fit has nothing for it."""

    influence: list[Image]
    responses: list[Image]
    sources: list[Image]
    by_condition: list[Image]
    stability: list[Image]
    count_evidence: list[Image]
    recovery: list[Image]
    variables_note: str


def draw_pictures(
    model: MixingICA, table: pd.DataFrame, true: ArrayLike | None, conditions: ArrayLike | None
) -> Pictures:
    shown, note = chosen_variables(model, None)
    names, diagnostics = np.array(model.variable_names_, dtype=object)[shown], model.diagnostics_
    heat_maps = np.array_split(names, -(-len(names) // HEAT_MAP_ROWS))
    responses = np.array_split(names, -(-len(names) // RESPONSE_ROWS))
    return Pictures(
        influence=[image(plots.influence, model, variables=part) for part in heat_maps],
        responses=[image(plots.responses, model, table, variables=part) for part in responses],
        sources=[image(plots.sources, model, table)],
        by_condition=[]
        if conditions is None
        else [image(plots.by_condition, model, table, conditions)],
        stability=[image(plots.stability, model)] if len(diagnostics.stability) else [],
        count_evidence=[image(plots.count_evidence, model)] if len(diagnostics.counts) else [],
        recovery=[] if true is None else [_recovery(model, table, true)],
        variables_note=note,
    )


def altered_names(model: MixingICA) -> dict[str, str]:
    """The full name behind each label that a picture could not give in full."""
    names = model.variable_names_
    labels = short_labels(names)
    return {labels[k]: names[k] for k in chosen_variables(model, None)[0] if labels[k] != names[k]}


def _recovery(model: MixingICA, table: pd.DataFrame, true: ArrayLike) -> Image:
    require_same_rows(true, table)
    rows, true_rows = (thinned(side, MOST_MATCHED_ROWS)[0] for side in (table, true))
    found = pd.DataFrame(np.asarray(model.transform(rows)), columns=model.get_feature_names_out())
    return image(plots.recovery, true_rows, found)


@own_style
def image(plot: Callable[..., Axes], *arguments: Any, **options: Any) -> Image:
    figure, file = SelfSizingFigure(layout="constrained"), BytesIO()
    plot(*arguments, **options, ax=figure.add_subplot())
    figure.savefig(file, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return Image(b64encode(file.getvalue()).decode("ascii"), figure.get_figwidth())
