"""A fitted model's answer, as a data frame and as a notebook shows it."""

from html import escape

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.diagnostics.record import Diagnostics
from nlica.uses.calibration.quantity import Quantity

MOST_LISTED = 8
MARKS = {"reliable": "✓", "ambiguous": "?", "unreliable": "✗"}
# A notebook's own styles push text to the right, and would take a name with two $ for a formula.
_CELL = 'style="text-align: left; vertical-align: top; padding: .3em .6em"'
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


def summary_frame(
    diagnostics: Diagnostics,
    variables: list[str],
    influence: NDArray,
    support: NDArray,
    quantities: list[Quantity],
) -> pd.DataFrame:
    orders = np.argsort(-influence, axis=0, kind="stable").T
    columns = {
        "verdict": diagnostics.verdicts,
        "reason": diagnostics.reasons,
        "drives": [
            [variables[i] for i in order if support[i, k]] for k, order in enumerate(orders)
        ],
        "explained": diagnostics.explained.mean(axis=0),
        "standard_error": diagnostics.standard_errors,
        "pattern_verdict": diagnostics.pattern_verdicts,
        "evidence": list(map(list, diagnostics.evidence)),
        "measures": [[q.name for q in quantities if q.follows == k] for k in range(len(orders))],
    }
    return pd.DataFrame(columns, pd.Index(diagnostics.names, name="source"))


def answer_html(
    summary: pd.DataFrame, diagnostics: Diagnostics, calibration: pd.DataFrame | None
) -> str:
    rows = [
        [
            str(name),
            f"{MARKS[source.verdict]}\N{NO-BREAK SPACE}{source.verdict}",
            _listed(source.drives),
            f"{source.explained:.0%}",
            source.reason,
        ]
        for name, source in summary.iterrows()
    ]
    parts = [
        f"<p><strong>{escape(diagnostics.headline)}</strong></p>",
        _table(["Source", "Verdict", "Drives", "Share of variation", "Why"], rows),
        *(f"<p><strong>Warning.</strong> {escape(text)}</p>" for text in diagnostics.warnings),
    ]
    if calibration is not None:
        rows = [
            [
                str(name),
                "no one source" if pd.isna(quantity.follows) else quantity.follows,
                f"{quantity.error:.3g}",
                f"{quantity.table_error:.3g}",
                f"{quantity.n_references:,}",
            ]
            for name, quantity in calibration.iterrows()
        ]
        heads = ["Quantity", "Follows", "Typical error", "Error without the sources", "References"]
        parts.append(_table(heads, rows))
    if notes := "".join(f"<li>{escape(note)}</li>" for note in diagnostics.notes):
        parts.append(f"<details><summary>Notes on the table</summary><ul>{notes}</ul></details>")
    return f'<div {_NO_FORMULAS} style="max-width: 60em; margin-bottom: 1em">{"".join(parts)}</div>'


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + rest or "nothing noticeably"


def _table(heads: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag} {_CELL}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    style = 'style="margin: .5em 0 1em; table-layout: auto"'
    return f"<table {style}><thead>{line(heads, 'th')}</thead><tbody>{body}</tbody></table>"
