"""The axes that a plot is drawn on, and the look that all plots share."""

import textwrap

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Of Okabe and Ito's palette. No plot rests on hue alone.
BLUE, VERMILION, GREY, PALE = "#0072b2", "#d55e00", "#767676", "#dddddd"
TINT = "#f8d5ba"  # of vermilion
FONT_SIZE = 9
CHARACTERS_PER_INCH = 13
LEAST_WIDTH = 4.6  # in inches: type stays legible when this fills a phone's screen
# For what is drawn to a file: the user's matplotlibrc may ask for LaTeX, or for white on white.
own_style = style.context("default")


class SelfSizingFigure(Figure):
    """A figure that takes the size that its plot asks for."""


def sized_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or new ones of this size in inches."""
    size = max(width, LEAST_WIDTH), height
    if ax is None:
        from matplotlib import pyplot  # it picks a backend, which a caller with axes may not want

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    elif isinstance(ax.figure, SelfSizingFigure):
        ax.figure.set_size_inches(size)
    ax.tick_params(labelsize=FONT_SIZE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(visible=False)
    return ax


def caption(ax: Axes, *lines: str) -> None:
    """Write under the axes, in lines no wider than they are."""
    inches = ax.bbox.width / ax.figure.dpi
    width = max(int(1.1 * inches * CHARACTERS_PER_INCH), 24)
    ax.set_xlabel("\n".join(textwrap.fill(line, width) for line in lines if line), size=FONT_SIZE)
