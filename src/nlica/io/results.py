"""The result files of a fit."""

import json
from dataclasses import dataclass
from importlib.metadata import version

import pandas as pd

RESULT_FILES = ("sources.csv", "influence.csv", "support.csv", "summary.json")


@dataclass(frozen=True)
class Results:
    """What a fit found, under the user's own names."""

    sources: pd.DataFrame  # (row, source)
    influence: pd.DataFrame  # (variable, source)
    support: pd.DataFrame  # (variable, source)
    score: float
    seed: int

    def drives(self) -> dict[str, list[str]]:
        """The variables in each source's support, the most influenced first."""
        strengths = self.influence.abs().where(self.support)
        return {
            source: list(strength.dropna().sort_values(ascending=False, kind="stable").index)
            for source, strength in strengths.items()
        }


def render_results(results: Results) -> dict[str, bytes]:
    """The content of each of `RESULT_FILES`."""
    texts = (
        results.sources.to_csv(index=False),
        results.influence.to_csv(index_label="variable"),
        results.support.astype(int).to_csv(index_label="variable"),
        json.dumps(_summary(results), indent=2, ensure_ascii=False, allow_nan=False) + "\n",
    )
    return {name: text.encode() for name, text in zip(RESULT_FILES, texts, strict=True)}


def _summary(results: Results) -> dict[str, object]:
    return {
        "nlica_version": version("nlica"),
        "seed": results.seed,
        "n_rows": len(results.sources),
        "n_variables": len(results.support),
        "n_sources": len(results.sources.columns),
        "score": results.score,
        "sources": [{"name": name, "drives": names} for name, names in results.drives().items()],
    }
