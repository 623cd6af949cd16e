"""From a fit to the text of the page."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from nlica.diagnostics.correlated import correlated_pairs
from nlica.diagnostics.lists import shortened
from nlica.estimators.mixing import MixingICA
from nlica.plots.measured import measured_of
from nlica.report.answer import Answer
from nlica.report.inputs import InputCause
from nlica.report.pictures import altered_names, draw_pictures


def render_report(
    model: MixingICA,
    table: pd.DataFrame,
    summary: dict[str, Any],
    *,
    title: str,
    true_sources: ArrayLike | None = None,
    conditions: Any = None,
) -> str:
    """One HTML page, with no script and nothing to fetch.

    Args:
        model: A fitted `SparseICA` or `LinearSparseICA`.
        table: The table that it was fitted to.
        summary: What `summarise` says of them.
        title: The page's heading, such as the file's name.
        true_sources: A simulation's sources, (row, source), to compare with.
        conditions: Each row's label, to draw the sources by.
    """
    return rendered(
        "report.html",
        title=title,
        summary=summary,
        n_gaps=int(table.isna().to_numpy().sum()),
        answer=Answer.of(summary, list(map(InputCause.of, measured_of(model)))),
        correlated=correlated_pairs(model.diagnostics_.names, model.source_correlation_),
        quantities=list(model.calibration_.itertuples()) if hasattr(model, "calibration_") else [],
        pictures=draw_pictures(model, table, true_sources, conditions),
        variance_share=_variance_share(model),
        are_parts=model.nonnegative,
        altered_names=altered_names(model),
    )


def rendered(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("nlica.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=_counted, percent=_percent, shortened=shortened)
    return environment.get_template(template).render(**values)


def _variance_share(model: MixingICA) -> float:
    """What the sources explain when the variables share a unit, as PCA would count it."""
    scale = model.model_.columns.scale
    if inputs := model.model_.inputs:
        scale = np.hypot.reduce(np.c_[scale, inputs.effects], axis=1)
    weights = (scale / scale.max()) ** 2
    return float(weights @ model.diagnostics_.explained.sum(axis=1) / weights.sum())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"
