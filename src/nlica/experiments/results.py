"""Outcomes as the rows of results.csv, and their medians."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from nlica.experiments.catalogue import Experiment
from nlica.experiments.runs import Outcome

COLUMNS = ["experiment", "method", "n_sources", "seed", "mcc", "seconds"]
PEARSON = " (Pearson)"


def results_table(experiments: Iterable[Experiment], outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each run of each experiment. One that diverged has no MCC."""
    ordered = sorted(outcomes, key=lambda outcome: (outcome.run.n_sources, outcome.run.seed))
    rows = [row for experiment in experiments for row in _rows(experiment, ordered)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"mcc": float})


def summary_table(results: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, size and method: the median and range of the runs that finished."""
    groups = results.groupby(["experiment", "n_sources", "method"], sort=False)
    summary = groups["mcc"].agg(["median", "min", "max"])
    summary["seeds"] = groups.size()
    summary["diverged"] = groups.size() - groups["mcc"].count()
    summary["seconds"] = groups["seconds"].median()
    return summary.reset_index()


def _rows(experiment: Experiment, outcomes: Sequence[Outcome]) -> Iterator[tuple]:
    included = [outcome for outcome in outcomes if experiment.includes(outcome.run)]
    included.sort(key=lambda each: (each.run.n_sources, experiment.methods.index(each.run.method)))
    for outcome in included:
        run = outcome.run
        scores = {run.method: outcome.spearman}
        if experiment.scores_pearson:
            scores[run.method + PEARSON] = outcome.pearson
        for method, score in scores.items():
            yield experiment.name, method, run.n_sources, run.seed, score, outcome.seconds
