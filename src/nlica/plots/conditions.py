"""The sources under each condition."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nlica.errors import InputError
from nlica.estimators.frames import require_aligned
from nlica.plots.canvas import BLUE, PALE, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.selection import require_fitted, thinned, thinning_note
from nlica.preparation.conditions import coded

MOST_ROWS, MOST_CONDITIONS = 20_000, 24
LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95


def by_condition(
    model: Any, table: ArrayLike, conditions: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """A strip for each source, with its middle and its spread under each condition.

    Args:
        model: A fitted estimator.
        table: The rows.
        conditions: Each row's label. The 24 commonest are shown, in the order of their first rows.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    require_aligned(table, conditions, "conditions")
    rows, positions = thinned(table, MOST_ROWS)
    codes, labels = coded(conditions, np.shape(table)[0])
    counts = np.bincount(codes[positions], minlength=len(labels) + 1)[1:]
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CONDITIONS, (counts > 0).sum())])
    if not len(shown):
        raise InputError("The plot needs a row that has a label.")
    sources = np.asarray(model.transform(rows))
    levels = np.array(
        [np.quantile(sources[codes[positions] == k + 1], LEVELS, axis=0) for k in shown]
    )
    low, high = levels.min(axis=(0, 1)), levels.max(axis=(0, 1))
    heights = np.arange(len(low)) + 0.42 - 0.84 * (levels - low) / np.maximum(high - low, 1e-12)

    names = short_labels(model.get_feature_names_out())
    ax = sized_axes(ax, 5, 1.6 + len(names) * float(np.clip(6 / len(names), 0.26, 0.75)))
    across = np.arange(len(shown))
    for strip, (least, lower, median, upper, most) in enumerate(heights.T):
        ax.vlines(across, least, most, color=BLUE, linewidth=1)
        ax.vlines(across, lower, upper, color=BLUE, linewidth=5)
        ax.plot(across, median, "_", color="white", markersize=5)
        ax.axhline(strip - 0.5, color=PALE, linewidth=0.6)
    texts = short_labels([labels[k] for k in shown], longest=16)
    is_crowded = len(texts) * max(map(len, texts)) > 40
    ax.set_xticks(across, texts, rotation=90 * is_crowded, **literal(texts))
    ax.set_yticks(range(len(names)), names, **literal(names))
    ax.set(xlim=(-0.6, len(shown) - 0.4), ylim=(len(names) - 0.5, -0.5))
    fewer = f"The {len(shown)} commonest of {len(labels):,} conditions." * (
        len(shown) < len(labels)
    )
    key = "A bar spans the middle half of the rows, and its line the middle 90%."
    caption(ax, key, fewer, thinning_note(len(rows), table))
    return ax
