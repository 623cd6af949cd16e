"""Perform the runs that a folder lacks, and report on all that it has."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from nlica.experiments.catalogue import EXPERIMENTS, Experiment
from nlica.experiments.figures import as_png, box_plots, traversal_grid
from nlica.experiments.problems import IMAGE_SHAPE, TRIANGLE_FACTORS
from nlica.experiments.results import results_table, summary_table
from nlica.experiments.runs import Outcome, Run, perform
from nlica.experiments.store import Store
from nlica.experiments.trials import Effort
from nlica.io.folders import write_files

TRAVERSAL_FILE = "traversals.png"
OUTPUTS = ["results.csv", "summary.csv", TRAVERSAL_FILE, *(f"{name}.png" for name in EXPERIMENTS)]


class Reproduction:
    """An output folder. Experiments, sizes and seeds may be added to it, at one effort."""

    def __init__(
        self, folder: Path, experiments: Sequence[Experiment], effort: Effort, *, force: bool
    ) -> None:
        self._folder, self._effort = folder, effort
        self._store = Store(folder, effort)
        asked = self._store.begin([each.name for each in experiments], OUTPUTS, force=force)
        self._experiments = [each for name, each in EXPERIMENTS.items() if name in asked]

    def pending(self, runs: Sequence[Run]) -> list[Run]:
        finished = {outcome.run for outcome in self._store.outcomes()}
        return [run for run in runs if run not in finished]

    def perform(self, runs: Sequence[Run], n_jobs: int) -> Iterator[Outcome]:
        """Yield each outcome once it is stored. Workers use the folder only for checkpoints."""
        parallel = Parallel(n_jobs=n_jobs, return_as="generator_unordered", batch_size=1)
        outcomes = parallel(
            delayed(perform)(run, self._effort, self._store.checkpoint(run)) for run in runs
        )
        try:
            for outcome in outcomes:
                self._store.add(outcome)
                yield outcome
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib's advice on stopping early
                outcomes.close()

    def report(self) -> pd.DataFrame:
        """Write the tables and figures, and return the summary."""
        outcomes = self._store.outcomes()
        results = results_table(self._experiments, outcomes)
        summary = summary_table(results)
        files = {"results.csv": _as_csv(results), "summary.csv": _as_csv(summary)}
        for name, rows in results.groupby("experiment"):
            files[f"{name}.png"] = as_png(box_plots(rows, EXPERIMENTS[name].title))
        if traversals := _first_traversals(outcomes):
            files[TRAVERSAL_FILE] = as_png(traversal_grid(traversals, TRIANGLE_FACTORS))
        write_files(self._folder, files, force=True)
        return summary


def _first_traversals(outcomes: Sequence[Outcome]) -> dict[str, np.ndarray]:
    """Each method's first seed that finished, never its best."""
    first: dict[str, Outcome] = {}
    for outcome in sorted(outcomes, key=lambda each: (each.run.method, each.run.seed)):
        if outcome.traversal is not None:
            first.setdefault(outcome.run.method, outcome)
    return {
        f"{method}, seed {outcome.run.seed}: MCC {outcome.spearman:.2f}": np.reshape(
            np.array(outcome.traversal), (outcome.run.n_sources, -1, *IMAGE_SHAPE)
        )
        for method, outcome in first.items()
    }


def _as_csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False, float_format="%.4f", lineterminator="\n").encode()
