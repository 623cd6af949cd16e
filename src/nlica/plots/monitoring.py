"""New rows against what is healthy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nlica.plots.canvas import BLUE, FONT_SIZE, GREY, PALE, VERMILION, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.rows import time_axis, titled

MOST_SURPRISE = 1e4  # times the limit
ROOM = 1.5  # healthy ranges, beyond which a value is drawn at the strip's edge


def surprises(
    ratios: NDArray, clock: pd.Index | None, positions: NDArray, *, ax: Axes | None = None
) -> Axes:
    """Each row's surprise, as a multiple of the alarm's limit."""
    ax = sized_axes(ax, 6, 2.5)
    across, title = time_axis(ax, clock, positions)
    shown = ratios.clip(0.01, MOST_SURPRISE)
    _marks(ax, across, shown, ratios > 1)
    ax.axhline(1, color=GREY, linestyle="--", linewidth=1)
    ax.set_yscale("log")
    ax.set_ylim(min(shown.min(), 0.4) / 1.2, max(shown.max(), 2.5) * 1.2)
    low, high = ax.get_ylim()
    steps = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [step * 10.0**power for power in range(-2, 5) for step in steps]
    ticks = [tick for tick in ticks if low <= tick <= high]
    ax.set_yticks(
        ticks, ["limit" if tick == 1 else f"{tick:,g} \N{MULTIPLICATION SIGN}" for tick in ticks]
    )
    ax.minorticks_off()
    ax.set_ylabel("surprise", size=FONT_SIZE)
    return titled(ax, title)


def against_ranges(
    names: list[str],
    values: NDArray,
    ranges: NDArray,
    clock: pd.Index | None,
    positions: NDArray,
    *,
    is_blamed: NDArray | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A strip for each column of `values`, in which its healthy range is shaded.

    Sources are crossed where they leave it. Variables, which have units, where they are blamed.
    """
    ax = sized_axes(ax, 6, 0.7 + len(names) * float(np.clip(5 / len(names), 0.45, 0.9)))
    across, title = time_axis(ax, clock, positions)
    for strip, (column, (low, high)) in enumerate(zip(values.T, ranges.T, strict=True)):
        width = high - low or abs(high) or 1
        shown = np.r_[low, high, column].clip(low - ROOM * width, high + ROOM * width)
        least, most = np.nanmin(shown), np.nanmax(shown)
        heights = strip + 0.42 - 0.84 * (shown - least) / (most - least or 1)
        ax.axhspan(heights[0], heights[1], facecolor="#e3e3e3", edgecolor=PALE)
        is_odd = (column < low) | (column > high) if is_blamed is None else is_blamed[:, strip]
        _marks(ax, across, heights[2:], is_odd)
        ax.axhline(strip - 0.5, color=GREY, linewidth=0.6)
    labels = short_labels(names)
    if is_blamed is not None:
        pairs = zip(labels, ranges.T, strict=True)
        labels = [f"{label}\n({_span(*ends)})" for label, ends in pairs]
    ax.set_yticks(range(len(names)), labels, **literal(labels))
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return titled(ax, title)


def _span(low: float, high: float) -> str:
    size = max(abs(low), abs(high))
    digits = 2 + int(np.log10(size / (high - low) + min(size, 1e4))) if high > low and size else 6
    return f"{low:.{max(digits, 3)}g} to {high:.{max(digits, 3)}g}"


def _marks(ax: Axes, across: NDArray, up: NDArray, is_odd: NDArray) -> None:
    size = 2.5 if len(across) > 200 else 5
    ax.plot(across[~is_odd], up[~is_odd], ".", color=BLUE, markersize=size, markeredgewidth=0)
    ax.plot(across[is_odd], up[is_odd], "x", color=VERMILION, markersize=size, markeredgewidth=0.7)
