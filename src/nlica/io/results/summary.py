"""A fit's answer under the user's own names: what `summary.json` holds, and the commands print."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from nlica.estimators.bands import Band, bands_of
from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import words_of
from nlica.stats.samples import some_of

DIRECTIONS = {1: "rises", -1: "falls", 0: "mixed"}
MOST_SCORED_ROWS = 16_384  # more would cost a search for every row, and barely move the mean


def summarise(model: MixingICA, table: pd.DataFrame) -> dict[str, Any]:
    diagnostics, names = model.diagnostics_, list(model.get_feature_names_out())
    evidence = zip(diagnostics.counts.tolist(), diagnostics.count_fits.tolist(), strict=True)
    sources = [_source(model, model.variable_names_, *source) for source in enumerate(names)]
    for source, bands in enumerate(bands_of(model) or []):
        sources[source]["bands"] = [_band(model, source, band) for band in bands]
    correlation = np.asarray(model.source_correlation_, float)
    is_identity = np.array_equal(correlation, np.eye(len(names)))
    return {
        "nlica_version": version("nlica"),
        "seed": model.random_state,
        "n_rows": len(table),
        "n_variables": len(table.columns),
        "set_aside": dict(table.attrs.get("set_aside", {})),
        "reading": list(table.attrs.get("notes", [])),
        "n_sources": model.n_components_,
        "mixing": "linear" if diagnostics.is_linear else "nonlinear",
        "score": model.score(table.iloc[some_of(np.arange(len(table)), MOST_SCORED_ROWS)]),
        "held_out_fit": diagnostics.held_out_fit,
        "count_evidence": [{"n_sources": count, "held_out_fit": fit} for count, fit in evidence],
        "sources": sources,
        "source_correlation": None if is_identity else correlation.tolist(),
        "inputs": _inputs(model),
        "groups": diagnostics.groups,
        "warnings": diagnostics.warnings,
        "notes": diagnostics.notes,
        "ordered": diagnostics.is_ordered,
        "variables": list(model.variable_names_),
        "count_given": model.n_components != "auto" or model.support is not None,
    }


def _inputs(model: MixingICA) -> list[dict[str, Any]]:
    if (inputs := model.model_.inputs) is None:
        return []
    rows, variables = model.summary().iloc[model.n_components_ :], model.variable_names_
    return [
        {
            "name": variables[x.column],
            "levels": words_of(model)[x.column] or None,
            "range": None if x.levels else x.knots[[0, -1]].tolist(),
            "drives": row.drives,
            "explained": float(row.explained),
            "variables": [
                {"name": name, "explained": float(shares[variables.index(name)])}
                for name in row.drives
            ],
        }
        for x, row, shares in zip(inputs.each, rows.itertuples(), inputs.explained.T, strict=True)
    ]


def _band(model: MixingICA, source: int, band: Band) -> dict[str, Any]:
    return {
        "name": band.name,
        "peak": model.variable_names_[band.peak],
        "height": band.height,
        "explained": float(model.diagnostics_.explained[band.peak, source]),
        "direction": DIRECTIONS[model.diagnostics_.directions[band.peak, source]],
    }


def _source(model: MixingICA, variables: list[str], source: int, name: str) -> dict[str, Any]:
    diagnostics = model.diagnostics_
    confidence = float(diagnostics.confidence[source])
    order = np.argsort(-model.influence_[:, source], kind="stable")
    return {
        "name": name,
        "verdict": diagnostics.verdicts[source],
        "confidence": None if np.isnan(confidence) else confidence,
        "reason": diagnostics.reasons[source],
        "drives": [variables[variable] for variable in order if model.support_[variable, source]],
        "standard_error": float(diagnostics.standard_errors[source]),
        "stability": diagnostics.stability[:, source].tolist(),
        "variables": [
            {
                "name": variables[variable],
                "influence": float(model.influence_[variable, source]),
                "explained": float(diagnostics.explained[variable, source]),
                "direction": DIRECTIONS[diagnostics.directions[variable, source]]
                if model.support_[variable, source]
                else None,
                "support_frequency": float(diagnostics.support_frequency[variable, source]),
            }
            for variable in order
        ],
        "pattern_verdict": diagnostics.pattern_verdicts[source],
        "evidence": diagnostics.evidence[source],
    }
