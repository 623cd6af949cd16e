"""What each source does to each variable: two grids, a row for each variable."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike, NDArray

from nlica.plots.canvas import (
    BLUE,
    CHARACTERS_PER_INCH,
    FONT_SIZE,
    PALE,
    VERMILION,
    caption,
    sized_axes,
)
from nlica.plots.labels import literal, short_labels
from nlica.plots.measured import CURVE_POINTS, Measured, measured_of
from nlica.plots.selection import chosen_variables, require_fitted, thinned

MOST_NUMBERED_SOURCES = 12  # narrower cells have room for a sign alone
SIGNS = {1: "↑", -1: "↓", 0: "↕"}
DARK = 0.71  # the place on the colour scale beyond which white type is clearer than black
INPUT_SIGNS = {
    "rises": "↑",
    "falls": "↓",
    "mixed": "↕",
    "shifts": "",
    "scales": "\N{MULTIPLICATION SIGN}",
}
ORANGES = LinearSegmentedColormap.from_list("oranges", ["white", "#fd9b50", "#8c2d04"])
GAP = 0.3  # of a cell, between the sources and the inputs
MOST_LEVELS = 8
FAINT = "#b5b5b5"
USUAL_RANGE = (2, 98)  # percentiles, which leave outliers out


def influence(
    model: Any, *, variables: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """A heat map of `influence_`, in which the entries of `support_` are marked.

    Any inputs follow, with the share of each variable that they explain.

    Args:
        model: A fitted estimator.
        variables: The names of those to draw. By default, the 100 most strongly driven.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    shown, note = chosen_variables(model, variables)
    inputs = measured_of(model)
    ax = grid(model, shown, ax, row_height=0.2 if len(shown) > 15 else 0.3, inputs=inputs)
    darkest = max(1.0, model.influence_.max())
    n_rows, n_sources = len(shown), model.n_components_
    edges = np.arange(n_sources + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    mesh = ax.pcolormesh(*edges, model.influence_[shown], cmap="Blues", vmin=0, vmax=darkest)
    style = {"size": FONT_SIZE - 1, "in_layout": False, **literal(SIGNS.values())}
    for row, source in np.argwhere(model.support_[shown]):
        colour = "white" if model.influence_[shown[row], source] > DARK * darkest else "black"
        mark = _mark(model, shown[row], source)
        ax.text(source, row, mark, color=colour, ha="center", va="center", **style)
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.05, pad=0.03, anchor=(0, 1), aspect=25)
    bar.set_label("influence", size=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1)
    has_signs = hasattr(model, "diagnostics_")
    key = f"{SIGNS[1]} rises, {SIGNS[-1]} falls, {SIGNS[0]} does both" if has_signs else ""
    caption(ax, key, _explained_cells(ax, inputs, shown) if inputs else "", note)
    return ax


def _explained_cells(ax: Axes, inputs: list[Measured], shown: NDArray) -> str:
    """Returns their key."""
    places, signs = _input_places(inputs[0].model, inputs), set()
    shares = np.transpose([cause.explained[shown] for cause in inputs])
    edges = np.r_[places - 0.5, places[-1] + 0.5], np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(*edges, shares, cmap=ORANGES, vmin=0, vmax=1)
    style = {"size": FONT_SIZE - 1, "in_layout": False, **literal(INPUT_SIGNS.values())}
    for cause, place in zip(inputs, places, strict=True):
        for row in np.flatnonzero(cause.support[shown]).tolist():
            share, sign = cause.explained[shown[row]], INPUT_SIGNS[cause.directions[shown[row]]]
            number = f"{share:.0%}" if share >= 0.005 else "<1%"
            mark = sign or "•" if places[-1] > MOST_NUMBERED_SOURCES else sign + number
            colour = "white" if share > DARK else "black"
            ax.text(place, row, mark, color=colour, ha="center", va="center", **style)
            signs.add(sign)
    scaling = f"; {INPUT_SIGNS['scales']} by changing how other causes act"
    key = f"Inputs: the share explained{scaling * (INPUT_SIGNS['scales'] in signs)}."
    return f"{key} Sources: the influence on the rest."


def responses(
    model: Any, table: ArrayLike, *, variables: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """A curve for each variable and source, with the other sources held at their medians.

    Any inputs follow: a number with a curve, and a word with a dot for each level.

    Args:
        model: A fitted estimator.
        table: The rows that set the range of each source and variable.
        variables: The names of those to draw. By default, the 100 most strongly driven.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    shown, note = chosen_variables(model, variables)
    inputs, sample = measured_of(model), thinned(table, most=500)[0]
    effects = [cause.curves(cause.sweep(MOST_LEVELS))[:, shown].T for cause in inputs]
    curves, *effects = _in_cells(
        [_response_curves(model, sample, shown), *(effect[:, None] for effect in effects)],
        model.check_table(sample)[:, shown],
    )
    ax = grid(model, shown, ax, row_height=0.33 if len(shown) > 15 else 0.5, inputs=inputs)
    rows, sources = np.mgrid[: len(shown), : model.n_components_]
    across = sources[..., None] + np.linspace(-0.4, 0.4, CURVE_POINTS)
    lines = np.stack([across, rows[..., None] - 0.85 * curves], axis=-1)  # the y axis points down
    is_driven = model.support_[shown]
    ax.add_collection(LineCollection(list(lines[is_driven]), colors=BLUE, linewidths=1.8))
    ax.add_collection(LineCollection(list(lines[~is_driven]), colors=FAINT, linewidths=0.6))
    for cause, place, effect in zip(inputs, _input_places(model, inputs), effects, strict=True):
        _input_curves(ax, cause, place, effect[:, 0], cause.support[shown])
    key = f"Each source {'or input ' * bool(inputs)}rises to the right."
    most = max((len(cause.levels) for cause in inputs), default=0)
    dots = f"A dot is a level{f', of the {MOST_LEVELS} commonest' * (most > MOST_LEVELS)}."
    caption(ax, key, dots * bool(most), note)
    return ax


def _input_curves(
    ax: Axes, cause: Measured, place: float, curves: NDArray, is_driven: NDArray
) -> None:
    reach = 0.4 * (1 - bool(cause.levels) / curves.shape[1])
    across = np.broadcast_to(place + np.linspace(-reach, reach, curves.shape[1]), curves.shape)
    lines = np.stack([across, np.arange(len(curves))[:, None] - 0.85 * curves], axis=-1)
    for part, colour, width in (
        (lines[is_driven], VERMILION, 1.8),
        (lines[~is_driven], FAINT, 0.6),
    ):
        if cause.levels:
            ax.plot(*part.reshape(-1, 2).T, "o", color=colour, markersize=1 + 1.5 * width, mew=0)
        else:
            ax.add_collection(LineCollection(list(part), colors=colour, linewidths=width))


def _input_places(model: Any, inputs: Sequence[Measured]) -> NDArray:
    return model.n_components_ + GAP + np.arange(len(inputs))


def grid(
    model: Any,
    shown: NDArray,
    ax: Axes | None,
    *,
    row_height: float,
    inputs: Sequence[Measured] = (),
) -> Axes:
    """Axes with a named cell centred on each (source, row), and those of the inputs set apart."""
    every_label = short_labels(model.variable_names_)
    rows = [every_label[variable] for variable in shown]
    columns = short_labels(model.get_feature_names_out())
    blocks = [np.arange(len(columns)), *[_input_places(model, inputs)] * bool(inputs)]
    columns += [every_label[cause.input.column] for cause in inputs]
    places = np.concatenate(blocks)
    cell_width = float(
        np.clip(6 / len(columns), 0.22, 0.75 if inputs and len(columns) < 6 else 0.6)
    )
    heading = max(map(len, columns)) / CHARACTERS_PER_INCH
    is_upright = heading > 0.8 * cell_width
    width = max(map(len, rows)) / CHARACTERS_PER_INCH + cell_width * (places[-1] + 1) + 1
    ax = sized_axes(
        ax, width, row_height * len(rows) + 0.9 + heading * is_upright + 0.3 * bool(inputs)
    )
    ax.xaxis.tick_top()
    ax.set_xticks(places, columns, rotation=90 * is_upright, **literal(columns))
    ax.set_yticks(range(len(rows)), rows, **literal(rows))
    ax.set(xlim=(-0.5, places[-1] + 0.5), ylim=(len(rows) - 0.5, -0.5))
    for block in blocks:
        edges = np.r_[block - 0.5, block[-1] + 0.5]
        ax.hlines(np.arange(len(rows) + 1) - 0.5, edges[0], edges[-1], colors=PALE, linewidths=0.6)
        ax.vlines(edges, *ax.get_ylim(), colors=PALE, linewidths=0.6)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _mark(model: Any, variable: int, source: int) -> str:
    has_signs = hasattr(model, "diagnostics_")
    sign = SIGNS[model.diagnostics_.directions[variable, source]] if has_signs else ""
    if model.n_components_ > MOST_NUMBERED_SOURCES:
        return sign or "•"
    return f"{sign}{model.influence_[variable, source]:.2f}"


def _response_curves(model: Any, rows: Any, shown: NDArray) -> NDArray:
    """(variable, source, point)."""
    sources = np.asarray(model.transform(rows))
    least, most = np.percentile(sources, USUAL_RANGE, axis=0)
    sweeps = np.linspace(least, most, CURVE_POINTS)
    is_swept = np.eye(sources.shape[1], dtype=bool)
    points = np.where(is_swept[:, None], sweeps, np.median(sources, axis=0))
    values = np.asarray(model.inverse_transform(np.concatenate(points)))[:, shown].astype(float)
    return values.T.reshape(len(shown), len(is_swept), CURVE_POINTS)


def _in_cells(parts: list[NDArray], observed: NDArray) -> list[NDArray]:
    """Curves, (variable, cause, point), centred, and in units of each variable's usual range."""
    low, high = pd.DataFrame(observed).quantile(np.divide(USUAL_RANGE, 100)).to_numpy()
    tallest = np.hstack([np.ptp(curves, axis=2) for curves in parts]).max(axis=1)
    heights = np.fmax(high - low, tallest)
    middles = [(curves.min(axis=2) + curves.max(axis=2))[..., None] / 2 for curves in parts]
    units = np.where(heights > 0, heights, 1)[:, None, None]
    return [(curves - middle) / units for curves, middle in zip(parts, middles, strict=True)]
