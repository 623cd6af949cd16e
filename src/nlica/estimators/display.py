"""A fitted model's answer, as a data frame and as a notebook shows it."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.diagnostics.notes import condensed
from nlica.diagnostics.record import Diagnostics, as_percent
from nlica.estimators.bands import bands_of, driven_columns, input_bands, worded_drives
from nlica.preparation.inputs.record import Inputs
from nlica.uses.calibration.quantity import Quantity

MEASURED = "measured"
MARKS = {"reliable": "✓", "ambiguous": "?", "unreliable": "✗", MEASURED: "→"}
# A notebook's own styles push text to the right, and would take a name with two $ for a formula.
_CELL = 'style="text-align: left; vertical-align: top; padding: .3em .6em"'
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


def summary_frame(
    diagnostics: Diagnostics,
    variables: list[str],
    influence: NDArray,
    support: NDArray,
    quantities: list[Quantity],
    inputs: Inputs | None,
) -> pd.DataFrame:
    is_effect = ~np.isin(np.arange(len(variables)), inputs.columns if inputs else [])
    sources = range(len(diagnostics.names))
    columns = {
        "verdict": diagnostics.verdicts,
        "confidence": diagnostics.confidence,
        "reason": diagnostics.reasons,
        "drives": _driven(variables, influence, support),
        "explained": diagnostics.explained[is_effect].mean(axis=0),
        "standard_error": diagnostics.standard_errors,
        "pattern_verdict": diagnostics.pattern_verdicts,
        "evidence": list(map(list, diagnostics.evidence)),
        "measures": [[q.name for q in quantities if q.follows == k] for k in sources],
    }
    frame = pd.DataFrame(columns, pd.Index(diagnostics.names, name="source"))
    if inputs is None:
        return frame
    columns = {
        "verdict": [MEASURED] * len(inputs.each),
        "confidence": np.ones(len(inputs.each)),
        "reason": ["It is an input."] * len(inputs.each),
        "drives": _driven(variables, inputs.explained, inputs.support),
        "explained": inputs.explained[is_effect].mean(axis=0),
        "standard_error": np.zeros(len(inputs.each)),
        "pattern_verdict": [MEASURED] * len(inputs.each),
        "evidence": [[] for _ in inputs.each],
        "measures": [[] for _ in inputs.each],
    }
    names = pd.Index([variables[column] for column in inputs.columns], name="source")
    return pd.concat([frame, pd.DataFrame(columns, names)])


def _driven(variables: list[str], strengths: NDArray, support: NDArray) -> list[list[str]]:
    orders = np.argsort(-strengths, axis=0, kind="stable").T
    return [[variables[i] for i in order if support[i, k]] for k, order in enumerate(orders)]


def answer_html(model: Any) -> str:
    summary, diagnostics, variables = model.summary(), model.diagnostics_, model.variable_names_
    bands = (bands_of(model) or [[]] * model.n_components_) + input_bands(model)
    driven = [variables[place] for place in driven_columns(model)]
    rows = [
        [
            str(name),
            f"{MARKS[source.verdict]}\N{NO-BREAK SPACE}{source.verdict}",
            "" if source.verdict == MEASURED else as_percent(source.confidence),
            worded_drives(source.drives, [band.name for band in own], driven)
            or "nothing noticeably",
            f"{source.explained:.0%}",
            source.reason,
        ]
        for (name, source), own in zip(summary.iterrows(), bands, strict=True)
    ]
    parts = [
        f"<p><strong>{escape(diagnostics.headline)}</strong></p>",
        _table(["Source", "Verdict", "Confidence", "Drives", "Share of variation", "Why"], rows),
        *(f"<p><strong>Warning.</strong> {escape(text)}</p>" for text in diagnostics.warnings),
    ]
    if model.model_.quantities:
        rows = [
            [
                str(name),
                "no one source" if pd.isna(quantity.follows) else quantity.follows,
                f"{quantity.error:.3g}",
                f"{quantity.table_error:.3g}",
                f"{quantity.n_references:,}",
            ]
            for name, quantity in model.calibration_.iterrows()
        ]
        heads = ["Quantity", "Follows", "Typical error", "Error without the sources", "References"]
        parts.append(_table(heads, rows))
    if notes := condensed(diagnostics.notes, variables):
        items = "".join(f"<li>{escape(note)}</li>" for note in notes)
        parts.append(f"<details><summary>Notes on the table</summary><ul>{items}</ul></details>")
    return f'<div {_NO_FORMULAS} style="max-width: 60em; margin-bottom: 1em">{"".join(parts)}</div>'


def _table(heads: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag} {_CELL}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    style = 'style="margin: .5em 0 1em; table-layout: auto"'
    return f"<table {style}><thead>{line(heads, 'th')}</thead><tbody>{body}</tbody></table>"
