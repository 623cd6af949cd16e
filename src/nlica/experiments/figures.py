"""Box plots of the scores, and the grid of traversals."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from nlica.experiments.methods import FLOORS
from nlica.experiments.results import PEARSON
from nlica.plots.canvas import own_style

# Grey, and two of Okabe and Ito's colours, which every kind of colour vision tells apart.
COLOURS = {"baseline": "#BBBBBB", "penalised flow": "#E69F00", "other estimator": "#56B4E9"}


@own_style
def box_plots(results: pd.DataFrame, title: str) -> Figure:
    """One experiment: a panel for each number of sources, and a box over seeds for each method."""
    methods = list(results["method"].unique())
    by_size = results.groupby("n_sources")
    size = (3.2 + 3 * len(by_size), 1.5 + 0.3 * len(methods))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(by_size), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (n_sources, rows) in zip(panels, by_size, strict=True):
        _draw_boxes(panel, rows, methods)
        panel.set(title=f"{n_sources} sources", xlabel="MCC on held-out rows")
    panels[0].set_yticks(range(len(methods)), [_label(name, results) for name in methods])
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    kinds = [Patch(facecolor=colour, label=kind) for kind, colour in COLOURS.items()]
    figure.legend(handles=kinds, loc="outside lower center", ncols=len(kinds), frameon=False)
    figure.suptitle(title)
    return figure


@own_style
def traversal_grid(traversals: Mapping[str, NDArray], factors: Sequence[str]) -> Figure:
    """A panel for each titled traversal, (source, stop, height, width): a row for each source."""
    width = max(6 / len(traversals), 3.5)  # of a panel
    figure = Figure(figsize=(1 + width * len(traversals), 0.7 + 0.57 * width), layout="constrained")
    panels = figure.subplots(1, len(traversals), sharey=True, squeeze=False)[0]
    for panel, (title, images) in zip(panels, traversals.items(), strict=True):
        n_sources, n_stops = images.shape[:2]
        sheet = np.block([list(row) for row in images])
        panel.imshow(sheet, cmap="gray", vmin=0, vmax=1, extent=(0, n_stops, n_sources, 0))
        panel.set(xticks=[], xlabel="the source, from low to high")
        panel.set_title(title, fontsize="medium")
        panel.set_yticks(np.arange(n_sources) + 0.5, factors)
    panels[0].set_ylabel("source matched with")
    return figure


@own_style
def as_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def _draw_boxes(panel: Axes, rows: pd.DataFrame, methods: list[str]) -> None:
    for method, scores in rows.dropna().groupby("method")["mcc"]:
        position, colour = methods.index(method), COLOURS[_kind(method)]
        panel.boxplot(
            scores,
            positions=[position],
            orientation="horizontal",
            widths=0.6,
            patch_artist=True,
            showfliers=False,
            manage_ticks=False,
            boxprops={"facecolor": colour},
            medianprops={"color": "black"},
        )
        # The points show outliers, and a method whose box has no width.
        panel.scatter(scores, [position] * len(scores), 12, colour, edgecolors="black", zorder=3)
    panel.grid(axis="x", alpha=0.3)


def _kind(method: str) -> str:
    if method.removesuffix(PEARSON) in FLOORS:
        return "baseline"
    return "penalised flow" if " + " in method else "other estimator"


def _label(method: str, results: pd.DataFrame) -> str:
    n_diverged = results.loc[results["method"] == method, "mcc"].isna().sum()
    return f"{method} ({n_diverged} diverged)" if n_diverged else method
