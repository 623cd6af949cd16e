"""Why to believe the sources, and their number."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nlica.diagnostics.stability import RECURS
from nlica.errors import InputError
from nlica.plots.canvas import BLUE, FONT_SIZE, GREY, PALE, VERMILION, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.selection import diagnostics_of


def stability(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each source's rank correlation with its match in each refit to other rows.

    Args:
        model: A fitted `SparseICA` or `LinearSparseICA` that made a second start.
        ax: Where to draw. By default, on a new figure.
    """
    correlations = diagnostics_of(model).stability
    if not len(correlations):
        raise InputError("The model has no second fit to compare with: give it a larger n_init.")
    labels = short_labels(model.get_feature_names_out())
    ax = sized_axes(ax, 5, 1 + len(labels) * (0.34 if len(labels) < 16 else 0.24))
    starts, sources = np.mgrid[: len(correlations), : len(labels)]
    heights = sources + 0.7 * ((starts + 0.5) / len(correlations) - 0.5)  # equal marks stay apart
    recurs = correlations >= RECURS
    ax.plot(correlations[recurs], heights[recurs], "o", color=BLUE, markersize=4)
    ax.plot(correlations[~recurs], heights[~recurs], "x", color=VERMILION, markersize=5)
    ax.axvline(RECURS, color=GREY, linestyle="--", linewidth=1)
    least = min(0.8, correlations.min() - 0.03)
    ax.set(xlim=(least, 1 + 0.03 * (1 - least)), ylim=(len(labels) - 0.5, -0.5))
    ax.hlines(np.arange(len(labels)) - 0.5, *ax.get_xlim(), colors=PALE, linewidths=0.6)
    ax.set_yticks(range(len(labels)), labels, **literal(labels))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    caption(ax, "rank correlation with a fit to other rows", f"(dashed: {RECURS}, found again)")
    return ax


def count_evidence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The fit to held-out rows with each number of sources that was tried.

    Args:
        model: A `SparseICA` or `LinearSparseICA`, fitted with `n_components="auto"`.
        ax: Where to draw. By default, on a new figure.
    """
    diagnostics = diagnostics_of(model)
    if not len(diagnostics.counts):
        raise InputError('The number of sources was given: fit with n_components="auto" to count.')
    order = np.argsort(diagnostics.counts)
    ax = sized_axes(ax, 5, 2.9)
    ax.plot(diagnostics.counts[order], diagnostics.count_fits[order], "o-", color=BLUE, ms=4)
    kept = model.n_components_
    line = ax.axvline(kept, color=GREY, linestyle="--", linewidth=1, label=f"kept: {kept}")
    ax.legend(handles=[line], fontsize=FONT_SIZE, loc="best")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set_ylabel("fit to held-out rows\n(log-likelihood of a row)", size=FONT_SIZE)
    caption(ax, "number of sources, with any shared noise")
    return ax
