"""The sources' values: along the rows, and against the truth."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from nlica.arrays import as_pandas
from nlica.metrics import match_sources
from nlica.plots.canvas import BLUE, FONT_SIZE, PALE, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.selection import require_fitted, require_same_rows, thinned, thinning_note
from nlica.preparation.clock import clock_of

MOST_MATCHED_ROWS = 20_000
STRIP = 0.84  # a strip's height, where they lie 1 apart
PANEL_SIDE, PANEL_HEADING = 0.9, 0.3  # in the units of the axes, in which panels lie 1 apart


def sources(model: Any, table: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A strip for each source, with its value in each of at most 2,000 rows.

    Args:
        model: A fitted estimator.
        table: The rows, in their order. If a data frame's index is a clock, that is the axis.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    rows, positions = thinned(table)
    found = np.asarray(model.transform(rows))
    are_amounts = getattr(model, "nonnegative", False)
    values = (
        _unit_range(np.vstack([found, 0 * found[0]]))[:-1] if are_amounts else _unit_range(found)
    )
    names = short_labels(model.get_feature_names_out())
    ax = sized_axes(ax, 5, 0.8 + len(names) * float(np.clip(6 / len(names), 0.26, 0.75)))
    clock = clock_of(as_pandas(table))
    across, title = time_axis(ax, None if clock is None else clock[positions], positions)
    for strip, source in enumerate(values.T):
        _dots(ax, across, strip + STRIP * (0.5 - source))
        ax.axhline(strip - 0.5, color=PALE, linewidth=0.6)
    ax.set_yticks(range(len(names)), names, **literal(names))
    ax.set_ylim(len(names) - 0.5, -0.5)
    if are_amounts:
        _mark_amounts(ax, found.max(axis=0))
    return titled(ax, title, thinning_note(len(rows), table))


def _mark_amounts(ax: Axes, greatest: NDArray) -> None:
    """Amounts have a true zero and a unit, so each strip gets a scale."""
    ends = np.add.outer(np.arange(len(greatest)), [-STRIP / 2, STRIP / 2]).ravel()
    labels = [text for most in greatest for text in (f"{most:.3g}", "0")]
    scales = ax.secondary_yaxis("right")
    scales.set_yticks(ends, labels, size=FONT_SIZE - 1)
    for label, side in zip(scales.get_yticklabels(), cycle(["top", "baseline"])):
        label.set(va=side)
    scales.spines["right"].set_visible(False)


def titled(ax: Axes, title: str, *notes: str) -> Axes:
    """With the title of its `time_axis`, which is a user's text."""
    ax.margins(x=0.01)
    caption(ax, title, *notes)
    ax.xaxis.label.set(**literal([title]))
    return ax


def time_axis(ax: Axes, clock: pd.Index | None, positions: NDArray) -> tuple[NDArray, str]:
    """Where the rows at these positions and times lie along the axis, and its title."""
    known = pd.Index([]) if clock is None else clock.dropna()
    is_steady = known.is_monotonic_increasing or known.is_monotonic_decreasing
    if clock is None or not is_steady or known.nunique() < min(len(clock) / 2, 100):
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        return positions + 1, "row"
    (title,) = short_labels([clock.name or "index"])
    if isinstance(clock, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        ax.xaxis.get_offset_text().set_fontsize(FONT_SIZE)
        return date2num(clock.tz_localize(None)), title
    if isinstance(clock, pd.TimedeltaIndex):
        return clock.total_seconds().to_numpy() / 3600, f"{title}, in hours"
    return clock.to_numpy(float), title


def recovery(true: ArrayLike, found: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A panel for each true source, against the found one that `match_sources` pairs it with.

    Args:
        true: The true sources, (row, source). A data frame's columns name them.
        found: The recovered sources, likewise, in any order and of any number.
        ax: Where to draw. By default, on a new figure.
    """
    true_rows, found_rows = (thinned(side, MOST_MATCHED_ROWS)[0] for side in (true, found))
    require_same_rows(true, found)
    matching = match_sources(true_rows, found_rows)
    across, up = (_unit_range(np.asarray(thinned(x)[0], float)) for x in (true_rows, found_rows))
    true_names, found_names = _source_labels(true_rows, "true "), _source_labels(found_rows, "s")
    ax, corners = _panels(ax, len(true_names))
    headings = [f"{name}\nno match" for name in true_names]
    for one, other, correlation in zip(*matching, strict=True):
        points = corners[one] + PANEL_SIDE * (0.04 + 0.92 * np.c_[across[:, one], up[:, other]])
        _dots(ax, *points.T)
        headings[one] = f"{true_names[one]}\n{found_names[other]}: {correlation:.2f}"
    for (left, bottom), heading in zip(corners, headings, strict=True):
        place = left + PANEL_SIDE / 2, bottom + PANEL_SIDE + 0.02
        ax.text(*place, heading, size=FONT_SIZE - 1, ha="center", va="bottom", **literal([heading]))
    key = "True across, found up, with their absolute rank correlation."
    caption(ax, key, thinning_note(len(across), true))
    return ax


def _panels(ax: Axes | None, count: int) -> tuple[Axes, NDArray]:
    """Axes with so many framed panels, and the lower left corner of each."""
    n_columns = int(np.clip(np.ceil(np.sqrt(count)), min(count, 3), 6))
    n_rows, pitch = -(-count // n_columns), 1 + PANEL_HEADING
    inches = 1.45 if n_columns < 5 else 1.15
    ax = sized_axes(ax, inches * n_columns, inches * pitch * n_rows + 0.6)
    rows, columns = np.divmod(np.arange(count), n_columns)
    corners = np.c_[columns, (n_rows - 1 - rows) * pitch]
    for corner in corners:
        ax.add_patch(Rectangle(corner, PANEL_SIDE, PANEL_SIDE, fill=False, edgecolor=PALE))
    ax.set(xlim=(-0.05, n_columns - 0.05), ylim=(-0.05, n_rows * pitch - 0.05), aspect="equal")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax, corners


def _source_labels(values: Any, prefix: str) -> list[str]:
    numbered = (f"{prefix}{source + 1}" for source in range(values.shape[1]))
    return short_labels(getattr(values, "columns", numbered), longest=12)


def _dots(ax: Axes, across: NDArray, up: NDArray) -> None:
    size = 2 if len(across) > 500 else 4 if len(across) > 100 else 7
    ax.plot(across, up, ".", color=BLUE, markersize=size, markeredgewidth=0, rasterized=True)


def _unit_range(values: NDArray) -> NDArray:
    spans = np.ptp(values, axis=0)
    return np.where(spans > 0, (values - values.min(axis=0)) / np.where(spans > 0, spans, 1), 0.5)
