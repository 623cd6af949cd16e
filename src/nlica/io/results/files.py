"""The result files of a fit."""

import json
from typing import Any

import numpy as np
import pandas as pd

from nlica.estimators.mixing import MixingICA
from nlica.io.models.files import render_model
from nlica.io.results.applying import apply_in_blocks, find_sources
from nlica.io.results.csv_output import render_csv

MODEL_FILE, REPORT_FILE = "model.nlica", "report.html"
RESULT_FILES = (
    "sources.csv",
    "rows.csv",
    "components.csv",
    "influence.csv",
    "support.csv",
    "summary.json",
    MODEL_FILE,
    REPORT_FILE,
)


def render_results(
    model: MixingICA, table: pd.DataFrame, summary: dict[str, Any], report: str
) -> dict[str, bytes]:
    """The content of each of `RESULT_FILES`."""
    variables, names = pd.Index(table.columns, name="variable"), model.get_feature_names_out()
    _, sources, rows = zip(*apply_in_blocks(find_sources, model, [table]), strict=True)
    contents = (
        _render_blocks(sources),
        _render_blocks(rows),
        render_csv(_components(model, variables)),
        render_csv(pd.DataFrame(model.influence_, variables, names, "float32")),
        render_csv(pd.DataFrame(model.support_.astype(int), variables, names)),
        (json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode(),
        render_model(model),
        report.encode(),
    )
    return dict(zip(RESULT_FILES, contents, strict=True))


def _components(model: MixingICA, variables: pd.Index) -> pd.DataFrame:
    """In the table's own units, for which single precision may not have the range."""
    values = np.c_[model.components_.T, model.noise_variance_]
    return pd.DataFrame(values, variables, [*model.get_feature_names_out(), "noise_variance"])


def _render_blocks(blocks: tuple[pd.DataFrame, ...]) -> bytes:
    return b"".join(render_csv(block, header=not index) for index, block in enumerate(blocks))
