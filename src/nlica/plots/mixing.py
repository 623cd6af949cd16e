"""What each source does to each variable: two grids, a row for each variable."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike, NDArray

from nlica.plots.canvas import BLUE, CHARACTERS_PER_INCH, FONT_SIZE, PALE, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.selection import chosen_variables, require_fitted, thinned

MOST_NUMBERED_SOURCES = 12  # narrower cells have room for a sign alone
SIGNS = {1: "↑", -1: "↓", 0: "↕"}
DARK = 0.71  # the place on the colour scale beyond which white type is clearer than black
CURVE_POINTS = 25
USUAL_RANGE = (2, 98)  # percentiles, which leave outliers out


def influence(
    model: Any, *, variables: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """A heat map of `influence_`, in which the entries of `support_` are marked.

    Args:
        model: A fitted estimator.
        variables: The names of those to draw. By default, the 100 most strongly driven.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    shown, note = chosen_variables(model, variables)
    ax = grid(model, shown, ax, row_height=0.2 if len(shown) > 15 else 0.3)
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
    caption(ax, key, note)
    return ax


def responses(
    model: Any, table: ArrayLike, *, variables: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """A curve for each variable and source, with the other sources held at their medians.

    Args:
        model: A fitted estimator.
        table: The rows that set the range of each source and variable.
        variables: The names of those to draw. By default, the 100 most strongly driven.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    shown, note = chosen_variables(model, variables)
    curves = _response_curves(model, thinned(table, most=500)[0], shown)
    ax = grid(model, shown, ax, row_height=0.33 if len(shown) > 15 else 0.5)
    rows, sources = np.mgrid[: len(shown), : model.n_components_]
    across = sources[..., None] + np.linspace(-0.4, 0.4, CURVE_POINTS)
    lines = np.stack([across, rows[..., None] - 0.85 * curves], axis=-1)  # the y axis points down
    is_driven = model.support_[shown]
    ax.add_collection(LineCollection(list(lines[is_driven]), colors=BLUE, linewidths=1.8))
    ax.add_collection(LineCollection(list(lines[~is_driven]), colors="#b5b5b5", linewidths=0.6))
    caption(ax, "Each source rises to the right.", note)
    return ax


def grid(model: Any, shown: NDArray, ax: Axes | None, *, row_height: float) -> Axes:
    """Axes with a named cell centred on each (source, row)."""
    every_label = short_labels(model.variable_names_)
    rows = [every_label[variable] for variable in shown]
    columns = short_labels(model.get_feature_names_out())
    cell_width = float(np.clip(6 / len(columns), 0.22, 0.6))
    heading = max(map(len, columns)) / CHARACTERS_PER_INCH
    is_upright = heading > 0.8 * cell_width
    width = max(map(len, rows)) / CHARACTERS_PER_INCH + cell_width * len(columns) + 1
    ax = sized_axes(ax, width, row_height * len(rows) + 0.9 + heading * is_upright)
    ax.xaxis.tick_top()
    ax.set_xticks(range(len(columns)), columns, rotation=90 * is_upright, **literal(columns))
    ax.set_yticks(range(len(rows)), rows, **literal(rows))
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.hlines(np.arange(len(rows) + 1) - 0.5, *ax.get_xlim(), colors=PALE, linewidths=0.6)
    ax.vlines(np.arange(len(columns) + 1) - 0.5, *ax.get_ylim(), colors=PALE, linewidths=0.6)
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
    """(variable, source, point), centred, and in units of each variable's usual range."""
    sources = np.asarray(model.transform(rows))
    least, most = np.percentile(sources, USUAL_RANGE, axis=0)
    sweeps = np.linspace(least, most, CURVE_POINTS)
    is_swept = np.eye(sources.shape[1], dtype=bool)
    points = np.where(is_swept[:, None], sweeps, np.median(sources, axis=0))
    values = np.asarray(model.inverse_transform(np.concatenate(points)))[:, shown]
    curves = values.T.reshape(len(shown), len(is_swept), CURVE_POINTS)
    curves = curves - curves.min(axis=2, keepdims=True)
    rises = curves.max(axis=2, keepdims=True)
    observed = pd.DataFrame(np.asarray(rows, dtype=float)[:, shown])
    low, high = observed.quantile(np.divide(USUAL_RANGE, 100)).to_numpy()
    heights = np.fmax(high - low, rises.max(axis=(1, 2)))
    return (curves - rises / 2) / np.where(heights > 0, heights, 1)[:, None, None]
