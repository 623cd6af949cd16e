"""New rows against what is healthy."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nlica.plots.canvas import BLUE, FONT_SIZE, GREY, VERMILION, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.rows import time_axis, titled

WIDTH = 5.4  # in inches: type stays legible on a phone
MOST_SURPRISE = 1e4  # times the limit
ROOM = 1.5  # healthy ranges, beyond which a value is drawn at the strip's edge
EPISODE_COLOUR, EPISODE_EDGE = "#fde3d0", "#f0b68a"
DIGIT_ROOM = 0.025  # of the axis


class Timeline(NamedTuple):
    """For each row that is drawn: its time, its place in the file from 0, and its episode."""

    clock: pd.Index | None
    positions: NDArray
    episodes: NDArray


def surprises(ratios: NDArray, timeline: Timeline, *, ax: Axes | None = None) -> Axes:
    """Each row's surprise, as a multiple of the alarm's limit, or NaN if it was not judged."""
    ax = sized_axes(ax, WIDTH, 2.3)
    across, title = _time_with_episodes(ax, timeline)
    shown = ratios.clip(0.01, MOST_SURPRISE)
    _marks(ax, across, shown, ratios > 1)
    ax.axhline(1, color=GREY, linestyle="--", linewidth=1)
    ax.set_yscale("log")
    low, high = np.nanmin(np.r_[shown, 0.4]) / 1.2, np.nanmax(np.r_[shown, 2.5]) * 1.2
    steps = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [step * 10.0**power for power in range(-2, 5) for step in steps]
    ticks = [tick for tick in ticks if low <= tick <= high]
    labels = ["limit" if tick == 1 else f"{tick:,g} \N{MULTIPLICATION SIGN}" for tick in ticks]
    if (is_blank := np.isnan(ratios)).any():
        lane = high * (high / low) ** 0.1
        _gaps(ax, across[is_blank], lane)
        ticks, labels, high = [*ticks, lane], [*labels, "not judged"], lane * (high / low) ** 0.06
    ax.set_yticks(ticks, labels)
    ax.set_ylim(low, high)
    ax.minorticks_off()
    ax.set_ylabel("surprise", size=FONT_SIZE)
    return titled(ax, title)


def against_ranges(
    names: list[str],
    values: NDArray,
    ranges: NDArray,
    is_blamed: NDArray,
    timeline: Timeline,
    *,
    has_units: bool,
    ax: Axes | None = None,
) -> Axes:
    """A strip for each column of `values`, in which its healthy range is shaded."""
    ax = sized_axes(ax, WIDTH, 0.7 + len(names) * float(np.clip(5 / len(names), 0.45, 0.9)))
    across, title = _time_with_episodes(ax, timeline)
    for strip, (column, (low, high)) in enumerate(zip(values.T, ranges.T, strict=True)):
        width = high - low or abs(high) or 1
        shown = np.r_[low, high, column].clip(low - ROOM * width, high + ROOM * width)
        least, most = np.nanmin(shown), np.nanmax(shown)
        heights = strip + 0.42 - 0.84 * (shown - least) / (most - least or 1)
        ax.axhspan(heights[0], heights[1], facecolor=GREY, alpha=0.2, linewidth=0)
        _marks(ax, across, heights[2:], is_blamed[:, strip])
        _gaps(ax, across[np.isnan(column)], strip + 0.42)
        ax.axhline(strip - 0.5, color=GREY, linewidth=0.6)
    labels = short_labels(names)
    if has_units:
        pairs = zip(labels, ranges.T, strict=True)
        labels = [f"{label}\n({span(*ends)})" for label, ends in pairs]
    ax.set_yticks(range(len(names)), labels, **literal(labels))
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return titled(ax, title)


def _time_with_episodes(ax: Axes, timeline: Timeline) -> tuple[NDArray, str]:
    """Shade each episode, and number those that have the room, the longest first."""
    across, title = time_axis(ax, timeline.clock, timeline.positions)
    spans = pd.Series(across).groupby(timeline.episodes).agg(["min", "max"]).dropna()
    spans = spans.drop(0, errors="ignore")
    widths = spans["max"] - spans["min"]
    whole_height = ax.get_xaxis_transform()
    ax.broken_barh(
        list(zip(spans["min"], widths, strict=True)),
        (0, 1),
        transform=whole_height,
        facecolor=EPISODE_COLOUR,
        edgecolor=EPISODE_EDGE,
        linewidth=0.4,
        zorder=0,
    )
    room = (
        DIGIT_ROOM
        * (len(str(timeline.episodes.max())) + 1)
        * (np.nanmax(across) - np.nanmin(across))
    )
    taken: list[float] = []
    for number in widths.sort_values(ascending=False, kind="stable").index:
        middle = spans.loc[number].mean()
        if all(abs(middle - other) > room for other in taken):
            taken.append(middle)
            ax.text(middle, 1.02, str(number), transform=whole_height, size=FONT_SIZE, ha="center")
    return across, title


def _gaps(ax: Axes, across: NDArray, height: float) -> None:
    ax.plot(across, np.full(len(across), height), "|", color="black", markersize=5)


def span(low: float, high: float) -> str:
    size = max(abs(low), abs(high))
    digits = 2 + int(np.log10(size / (high - low) + min(size, 1e4))) if high > low and size else 6
    return f"{low:.{max(digits, 3)}g} to {high:.{max(digits, 3)}g}"


def _marks(ax: Axes, across: NDArray, up: NDArray, is_odd: NDArray) -> None:
    size = 2.5 if len(across) > 200 else 5
    ax.plot(across[~is_odd], up[~is_odd], ".", color=BLUE, markersize=size, markeredgewidth=0)
    ax.plot(across[is_odd], up[is_odd], "x", color=VERMILION, markersize=size, markeredgewidth=0.7)
