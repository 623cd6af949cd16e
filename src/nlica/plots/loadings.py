"""Each source's signed loadings: a spectrum's as curves, and other tables' as bars."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D, Transform
from numpy.typing import NDArray

from nlica.estimators.bands import MOST_BANDS, Band, bands_of, curve_axis, driven_columns
from nlica.plots.canvas import BLUE, FONT_SIZE, GREY, LEAST_WIDTH, VERMILION, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.measured import Measured
from nlica.plots.mixing import grid
from nlica.plots.selection import chosen_variables, diagnostics_of
from nlica.stats.bands import Axis, spectral_axis

LANE_INCHES = 1.2
LANE_FILLED = 0.76  # the rest is for the peaks' numbers
CELL_FILLED = 0.84
DIGIT_WIDTH = 0.018  # of the axis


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
    wanted = driven_columns(model) if variables is None else shown
    axis = spectral_axis([model.variable_names_[k] for k in wanted], model.influence_[wanted])
    if axis is None:
        return _bars(model, shown, note, ax)
    ax = sized_axes(ax, 6, 0.7 + LANE_INCHES * model.n_components_)
    bands, loadings = bands_of(model) or [[]] * model.n_components_, model.components_
    _curves(ax, loadings, bands, axis, wanted)
    names = short_labels(model.get_feature_names_out())
    ax.set_yticks(-np.arange(len(names)), names, **literal(names))
    return ax


def spectrum(model: Any, source: int, bands: list[Band], *, ax: Axes | None = None) -> Axes:
    """One source of a table that has bands, narrow enough for a phone."""
    return _spectrum(model, model.components_[source], bands, ax)


def input_spectrum(cause: Measured, *, ax: Axes | None = None) -> Axes:
    """The same for an input: how far it typically moves each point, whichever way."""
    ax = _spectrum(cause.model, cause.effects, cause.bands, ax)
    ax.lines[0].set_color(VERMILION)
    ax.set_ylabel("typical change", size=FONT_SIZE)
    return ax


def _spectrum(model: Any, curve: NDArray, bands: list[Band], ax: Axes | None) -> Axes:
    axis, wanted = cast(Axis, curve_axis(model)), driven_columns(model)
    axis = replace(axis, variables=np.searchsorted(wanted, axis.variables))
    ax = sized_axes(ax, LEAST_WIDTH, 2)
    _curves(ax, curve[None], [bands], axis, wanted)
    ax.set_yticks([])
    return ax


def _curves(
    ax: Axes, loadings: NDArray, bands: list[list[Band]], axis: Axis, wanted: NDArray
) -> None:
    """A lane for each source, with its own scale on the right. `axis` is that of the `wanted`."""
    variables, gaps = wanted[axis.variables], axis.gaps()
    positions = np.insert(axis.positions, gaps, np.nan)
    marks: dict[float, str] = {}
    for row, curve in enumerate(loadings[:, variables]):
        low, high = min(curve.min(), 0), max(curve.max(), 0)
        scale = LANE_FILLED / ((high - low) or 1)
        zero = -row - scale * (low + high) / 2
        lane = Affine2D().scale(1, scale).translate(0, zero) + ax.transData
        ax.hlines(zero, positions[0], positions[-1], colors=GREY, linewidths=0.5)
        ax.plot(positions, np.insert(curve, gaps, np.nan), transform=lane, color=BLUE, linewidth=1)
        peaks = [
            k for band in bands[row][:MOST_BANDS] for k in np.flatnonzero(variables == band.peak)
        ]
        _label_peaks(ax, axis, peaks, curve, lane)
        peak = max(low, high, key=abs)
        marks |= {zero + scale * peak: f"{peak:.3g}", zero: "0"}
    ax.set(xlim=axis.positions[[0, -1]], ylim=(0.5 - len(loadings), 0.5))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    scales = ax.secondary_yaxis("right")
    scales.set_yticks(list(marks), list(marks.values()), size=FONT_SIZE - 1)
    scales.spines["right"].set_visible(False)
    unit, n_others = short_labels([axis.unit])[0] if axis.unit else "", len(wanted) - len(variables)
    caption(ax, unit, f"Not drawn: {n_others} with another kind of label." if n_others else "")
    ax.xaxis.label.set(**literal([unit]))


def _label_peaks(ax: Axes, axis: Axis, peaks: list, curve: NDArray, lane: Transform) -> None:
    """All but those whose number would run into that of a taller one."""
    across = (axis.positions - axis.positions[0]) / (axis.positions[-1] - axis.positions[0])
    labelled: list[int] = []
    for peak in peaks:
        number, is_up = f"{axis.positions[peak]:.5g}", curve[peak] > 0
        room = DIGIT_WIDTH * (len(number) + 1)
        if all(abs(across[peak] - across[k]) > room or (curve[k] > 0) != is_up for k in labelled):
            labelled.append(peak)
            ax.annotate(
                number,
                (axis.positions[peak], curve[peak]),
                (0, 1 if is_up else -2),
                lane,
                "offset points",
                ha="left" if across[peak] < 0.03 else "right" if across[peak] > 0.97 else "center",
                va="bottom" if is_up else "top",
                size=FONT_SIZE - 1,
            )


def _bars(model: Any, shown: NDArray, note: str, ax: Axes | None) -> Axes:
    """The variables' units differ, so each is drawn in its own standard deviations."""
    scales = model.model_.columns.scale[shown, None]
    loadings = model.components_.T[shown] / np.where(scales > 0, scales, 1)
    longest = np.abs(loadings).max(axis=0)
    lengths = CELL_FILLED / 2 * loadings / np.where(longest > 0, longest, 1)
    ax = grid(model, shown, ax, row_height=0.2 if len(shown) > 15 else 0.3)
    rows, sources = np.indices(lengths.shape)
    ax.vlines(sources[0], *ax.get_ylim(), colors=GREY, linewidths=0.5)
    ax.barh(rows.ravel(), lengths.ravel(), height=0.6, left=sources.ravel(), color=BLUE)
    caption(ax, "A bar to the right rises with the source. Each source has its own scale.", note)
    return ax
