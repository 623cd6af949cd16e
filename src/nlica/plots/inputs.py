"""What an input does to the variables."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike, NDArray

from nlica.errors import InputError
from nlica.estimators.frames import label_text
from nlica.plots.canvas import FONT_SIZE, GREY, TINT, VERMILION, caption, sized_axes
from nlica.plots.labels import literal, short_labels
from nlica.plots.measured import Measured, measured_of
from nlica.plots.selection import chosen_variables, require_fitted, thinned

MOST_STRIPS, MOST_LEVELS, MOST_ROWS = 4, 24, 200
STRIP = 0.8  # a strip's height, where they lie 1 apart
BAND = 10, 90  # percentiles


def input_effect(
    model: Any, table: ArrayLike, name: Any, *, variables: Any = None, ax: Axes | None = None
) -> Axes:
    """A strip for each variable, with its curve along one input, or its mean at each level.

    A band shows how far the sources and the noise move it there. Other inputs have their average
    effect.

    Args:
        model: A `SparseICA` or `LinearSparseICA`, fitted with `inputs`.
        table: The rows that set the band.
        name: One of `input_names_`.
        variables: The names of those to draw. By default, the four that it explains best.
        ax: Where to draw. By default, on a new figure.
    """
    require_fitted(model)
    causes = {cause.name: cause for cause in measured_of(model)}
    if (cause := causes.get(label_text(name))) is None:
        known = ", ".join(map(repr, causes)) or "none"
        raise InputError(f"The model has no input {name!r}: it has {known}.")
    shown = _best_explained(cause) if variables is None else chosen_variables(model, variables)[0]
    rows = model.model_.read(model.check_table(thinned(table, MOST_ROWS)[0]))
    values = cause.sweep(MOST_LEVELS)
    curves = cause.curves(values)[:, shown]
    bands = np.array([np.percentile(cause.at(x, rows)[:, shown], BAND, axis=0) for x in values])

    words = short_labels(map(label_text, cause.levels), longest=16)
    texts = [words[int(code)] for code in values] if words else []
    is_crowded = len(texts) * max(map(len, texts), default=0) > 32
    ax = sized_axes(
        ax, 5, 0.9 + 0.7 * len(shown) + 0.07 * max(map(len, words or [""])) * is_crowded
    )
    _strips(ax, np.arange(len(values)) if words else values, curves, bands, are_levels=bool(words))
    if words:
        ax.set_xticks(range(len(texts)), texts, rotation=90 * is_crowded, **literal(texts))
        ax.set_xlim(-0.5, len(texts) - 0.5)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.margins(x=0)
    every_label = short_labels(model.variable_names_)
    labels, title = [every_label[variable] for variable in shown], every_label[cause.input.column]
    ax.set_yticks(-np.arange(len(labels)), labels, **literal(labels))
    fewer = f"The {len(texts)} commonest of {len(words):,} levels." * (len(texts) < len(words))
    caption(ax, title, fewer)
    ax.xaxis.label.set(**literal([title]))
    return ax


def _best_explained(cause: Measured) -> NDArray:
    """In a spectrum, neighbours would all show the same, so each is the peak of a band."""
    peaks = np.array([band.peak for band in cause.bands], int)
    best = peaks if len(peaks) else cause.drives if len(cause.drives) else cause.ranked
    return best[:MOST_STRIPS]


def _strips(ax: Axes, across: NDArray, curves: NDArray, bands: NDArray, are_levels: bool) -> None:
    """Each has its own scale on the right: the change from the variable's mean."""
    marks: dict[float, str] = {}
    for row, (curve, (lower, upper)) in enumerate(zip(curves.T, bands.T, strict=True)):
        low, high = min(lower.min(), curve.min(), 0), max(upper.max(), curve.max(), 0)
        scale = STRIP / ((high - low) or 1)
        zero = -row - scale * (low + high) / 2
        strip = Affine2D().scale(1, scale).translate(0, zero) + ax.transData
        if are_levels:
            ax.vlines(across, lower, upper, transform=strip, colors=TINT, linewidths=7)
        else:
            ax.fill_between(across, lower, upper, transform=strip, color=TINT, linewidth=0)
        ax.plot(across, curve, "o" if are_levels else "-", transform=strip, color=VERMILION, ms=4)
        ax.axhline(zero, color=GREY, linewidth=0.5, linestyle=":")
        ax.axhline(0.5 - row, color=GREY, linewidth=0.6)
        for end in (low, high):
            marks[zero + scale * 0.9 * end] = _signed(0.9 * end)
    ax.update_datalim([(across[0], 0), (across[-1], 0)])
    ax.set_ylim(0.5 - curves.shape[1], 0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    scales = ax.secondary_yaxis("right")
    scales.set_yticks(list(marks), list(marks.values()), size=FONT_SIZE - 1)
    scales.set_ylabel("change from its mean" if curves.shape[1] > 1 else "change", size=FONT_SIZE)
    scales.spines["right"].set_visible(False)


def _signed(change: float) -> str:
    return f"{float(f'{change:.2g}'):+,g}".replace("-", "\N{MINUS SIGN}") if change else "0"
