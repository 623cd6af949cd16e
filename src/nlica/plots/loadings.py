"""Each source's signed loadings: a spectrum's as curves, and other tables' as bars."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from nlica.plots.canvas import BLUE, FONT_SIZE, GREY, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.mixing import grid
from nlica.plots.selection import chosen_variables, diagnostics_of
from nlica.stats.bands import Axis, spectral_axis

FILLED = 0.84  # of a lane's height, or of a cell's width


def components(
    model: Any, *, variables: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Each source's row of `components_`: a curve against labels that are numbers in order.

    Other tables get a signed bar for each variable and source.

    Args:
        model: A fitted `SparseICA` or `LinearSparseICA`.
        variables: The names of those to draw. By default, the whole of a curve, or bars for the 100
            most strongly driven.
        ax: Where to draw. By default, on a new figure.
    """
    diagnostics_of(model)
    shown, note = chosen_variables(model, variables)
    wanted = np.arange(len(model.variable_names_)) if variables is None else shown
    axis = spectral_axis([model.variable_names_[k] for k in wanted], model.influence_[wanted])
    if axis is None:
        return _bars(model, shown, note, ax)
    n_others = len(wanted) - len(axis.variables)
    note = f"Not drawn: {n_others} with another kind of label." if n_others else ""
    return _curves(model, model.components_[:, wanted[axis.variables]], axis, note, ax)


def _curves(model: Any, loadings: NDArray, axis: Axis, note: str, ax: Axes | None) -> Axes:
    """A lane for each source, with its name on the left and its own scale on the right."""
    n_sources = len(loadings)
    ax = sized_axes(ax, 6, 0.7 + n_sources * float(np.clip(7 / n_sources, 0.5, 1.2)))
    middles = -np.arange(n_sources)
    positions = np.insert(axis.positions, axis.gaps(), np.nan)
    marks: dict[float, str] = {}
    for middle, curve in zip(middles, loadings, strict=True):
        low, high = min(curve.min(), 0), max(curve.max(), 0)
        scale = FILLED / ((high - low) or 1)
        zero = middle - scale * (low + high) / 2
        lane = Affine2D().scale(1, scale).translate(0, zero) + ax.transData
        ax.hlines(zero, positions[0], positions[-1], colors=GREY, linewidths=0.5)
        broken = np.insert(curve, axis.gaps(), np.nan)
        ax.plot(positions, broken, transform=lane, color=BLUE, linewidth=1.1)
        peak = max(low, high, key=abs)
        marks |= {zero + scale * peak: f"{peak:.3g}", zero: "0"}
    names = short_labels(model.get_feature_names_out())
    ax.set_yticks(middles, names, **literal(names))
    ax.set(xlim=axis.positions[[0, -1]], ylim=(0.5 - n_sources, 0.55))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    scales = ax.secondary_yaxis("right")
    scales.set_yticks(list(marks), list(marks.values()), size=FONT_SIZE - 1)
    scales.spines["right"].set_visible(False)
    unit = short_labels([axis.unit])[0] if axis.unit else ""
    caption(ax, unit, note)
    ax.xaxis.label.set(**literal([unit]))
    return ax


def _bars(model: Any, shown: NDArray, note: str, ax: Axes | None) -> Axes:
    """The variables' units differ, so each is drawn in its own standard deviations."""
    scales = model.model_.columns.scale[shown, None]
    loadings = model.components_.T[shown] / np.where(scales > 0, scales, 1)
    longest = np.abs(loadings).max(axis=0)
    lengths = FILLED / 2 * loadings / np.where(longest > 0, longest, 1)
    ax = grid(model, shown, ax, row_height=0.2 if len(shown) > 15 else 0.3)
    rows, sources = np.indices(lengths.shape)
    ax.vlines(sources[0], *ax.get_ylim(), colors=GREY, linewidths=0.5)
    ax.barh(rows.ravel(), lengths.ravel(), height=0.6, left=sources.ravel(), color=BLUE)
    caption(ax, "A bar to the right rises with the source. Each source has its own scale.", note)
    return ax
