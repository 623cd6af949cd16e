"""The result files of a fit."""

import json
from typing import Any

import pandas as pd

from nlica.estimators.mixing import MixingICA

RESULT_FILES = ("sources.csv", "influence.csv", "support.csv", "rows.csv", "summary.json")


def render_results(
    model: MixingICA, table: pd.DataFrame, summary: dict[str, Any]
) -> dict[str, bytes]:
    """The content of each of `RESULT_FILES`."""
    names = model.get_feature_names_out()
    influence = pd.DataFrame(model.influence_, table.columns, names)
    support = pd.DataFrame(model.support_.astype(int), table.columns, names)
    texts = (
        pd.DataFrame(model.transform(table), columns=names).to_csv(index=False),
        influence.to_csv(index_label="variable"),
        support.to_csv(index_label="variable"),
        model.row_diagnostics(table).to_csv(index=False),
        json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n",
    )
    return {name: text.encode() for name, text in zip(RESULT_FILES, texts, strict=True)}
