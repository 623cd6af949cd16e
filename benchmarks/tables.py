"""The stored runs, as the tables of docs/benchmarks.md."""

import pandas as pd

from benchmarks.methods import METHODS

RECOVERED, WELL_RECOVERED = 0.9, 0.97


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    found = {}
    if len(costs := runs[runs.is_cold]):
        columns = ["mcc", "seconds", "GiB", "rows_a_second"]
        found["Cost"] = costs.groupby(["problem", "method"], sort=False)[columns].median()
    runs = runs[~runs.is_cold]
    if len(runs):
        found["Median MCC"] = _by_method(runs, "mcc", "median")
        found["Worst MCC"] = _by_method(runs, "mcc", "min")
        found["Median MCC by Pearson's correlation"] = _by_method(runs, "pearson", "median")
        found["Median seconds"] = _by_method(runs, "seconds", "median")
        found["Runs that did not diverge"] = _by_method(runs, "mcc", "count")
    if len(judged := runs[runs.method == "SparseICA"]):
        found["Verdicts"] = _verdicts(judged)
    if len(counted := runs[runs.method == "auto"]):
        is_right = counted.verdicts.map(len) == counted.n_sources
        found["Counts"] = is_right.groupby(counted.problem).agg(right="sum", runs="size")
    return found


def _by_method(runs: pd.DataFrame, column: str, statistic: str) -> pd.DataFrame:
    table = runs.pivot_table(column, "problem", "method", statistic, sort=False)
    return table[[method for method in METHODS if method in table]]


def _verdicts(runs: pd.DataFrame) -> pd.DataFrame:
    rows = [(run.problem, *source) for run in runs.itertuples() for source in run.verdicts]
    sources = pd.DataFrame(rows, columns=["problem", "verdict", "correlation"])
    is_reliable, is_good = sources.verdict == "reliable", sources.correlation >= WELL_RECOVERED
    counts = pd.DataFrame(
        {
            "sources": 1,
            "reliable": is_reliable,
            f"and {RECOVERED}+": is_reliable & (sources.correlation >= RECOVERED),
            f"{WELL_RECOVERED}+": is_good,
            "and reliable": is_good & is_reliable,
            "ambiguous": sources.verdict == "ambiguous",
        }
    )
    table = counts.groupby(sources.problem, sort=False).sum()
    return pd.concat([table, table.sum().to_frame("all").T])
