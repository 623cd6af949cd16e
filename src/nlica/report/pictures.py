"""The report's plots, as images to put inline."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from nlica import plots
from nlica.estimators.bands import MOST_BANDS, bands_of
from nlica.estimators.mixing import MixingICA
from nlica.plots.canvas import SelfSizingFigure, own_style
from nlica.plots.labels import short_labels
from nlica.plots.loadings import input_spectrum, spectrum
from nlica.plots.measured import Measured, measured_of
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
    spectra: list[Image] = field(default_factory=list)  # one for each source
    inputs: dict[str, list[Image]] = field(default_factory=dict)  # its effect, and any spectrum


def draw_pictures(
    model: MixingICA, table: pd.DataFrame, true: ArrayLike | None, conditions: ArrayLike | None
) -> Pictures:
    shown, note = _gridded(model)
    names, diagnostics = np.array(model.variable_names_, dtype=object)[shown], model.diagnostics_
    spectra = [image(spectrum, model, *source) for source in enumerate(bands_of(model) or [])]
    heat_maps = [] if spectra else _parts(names, HEAT_MAP_ROWS)
    responses = _parts(names, RESPONSE_ROWS)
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
        spectra=spectra,
        inputs={x.name: _input_images(x, table) for x in measured_of(model) if len(x.drives)},
    )


def _input_images(cause: Measured, table: pd.DataFrame) -> list[Image]:
    effect = image(plots.input_effect, cause.model, table, cause.name)
    return [effect, image(input_spectrum, cause)] if cause.bands else [effect]


def altered_names(model: MixingICA) -> dict[str, str]:
    """The full name behind each label that a picture could not give in full."""
    names = model.variable_names_
    labels = short_labels(names)
    drawn = [*_gridded(model)[0], *(cause.input.column for cause in measured_of(model))]
    return {labels[k]: names[k] for k in drawn if labels[k] != names[k]}


def _gridded(model: MixingICA) -> tuple[NDArray, str]:
    """The variables that get a row in a grid. A spectrum's curves lack only its peaks' bends."""
    bands = bands_of(model)
    if bands is None:
        return chosen_variables(model, None)
    if model.diagnostics_.is_linear:
        return np.array([], int), ""
    peaks = [own[rank].peak for rank in range(MOST_BANDS) for own in bands if rank < len(own)]
    tallest = pd.unique(np.array(peaks, int))[:RESPONSE_ROWS]
    return np.sort(tallest), "These are the peaks of the tallest bands."


def _parts(names: NDArray, longest: int) -> list[NDArray]:
    return np.array_split(names, -(-len(names) // longest)) if len(names) else []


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
