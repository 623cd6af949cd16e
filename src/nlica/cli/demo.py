"""`nlica demo`."""

import os
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from nlica.cli.answer import print_answer, print_whereabouts
from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import Seed, fit_and_summarise, make_model
from nlica.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

    from nlica.datasets import Mixture
    from nlica.estimators.sparse import SparseICA

N_SOURCES = 4
N_VARIABLES = 12
TRAIN_ROWS = 5000
TEST_ROWS = 2000
NOISE = 0.05
OWN_FOLDER = Path("nlica-demo")
TABLE_FILE = "data.csv"


def demo(*, out: Path | None = None, seed: Seed = 0, force: bool = False) -> None:
    """Simulate a table, recover its sources, score them against the truth, and write a report.

    Args:
        out: The folder for the table and the results; by default nlica-demo, numbered if taken.
        seed: Chooses the simulated problem, and seeds the fit.
        force: Replace earlier results in that folder.
    """
    enable_compilation_cache()
    from nlica.io.folders import check_folder, write_files
    from nlica.io.results.csv_output import render_csv
    from nlica.io.results.files import REPORT_FILE, RESULT_FILES, render_results
    from nlica.report import page_or_excuse, render_report

    folder = out or (OWN_FOLDER if force else _unused_folder())
    check_folder(folder, [TABLE_FILE, *RESULT_FILES], force=force)
    truth, whole = _simulate(seed)
    table, true_sources = whole[:TRAIN_ROWS], truth.sources[:TRAIN_ROWS]
    say(f"Mixed {N_SOURCES} sources into {N_VARIABLES} noisy variables, nonlinearly.")
    say(f"Fitting {TRAIN_ROWS:,} rows, to score on {TEST_ROWS:,} others.")

    model = make_model(N_SOURCES, seed)
    summary = fit_and_summarise(model, table)
    report = page_or_excuse(
        lambda: render_report(model, table, summary, title="nlica demo", true_sources=true_sources)
    )
    files = render_results(model, table, summary, report) | {TABLE_FILE: render_csv(table)}
    write_files(folder, files, force=force)

    print_answer(summary)
    _print_scores(model, whole[TRAIN_ROWS:], truth, seed)
    print_whereabouts(folder / REPORT_FILE)


def _unused_folder() -> Path:
    numbered = (Path(f"{OWN_FOLDER}-{number}") for number in count(2))
    return next(folder for folder in chain([OWN_FOLDER], numbered) if not os.path.lexists(folder))


def _simulate(seed: int) -> tuple["Mixture", "pd.DataFrame"]:
    import pandas as pd

    from nlica.datasets import make_sparse_mixture

    truth = make_sparse_mixture(
        N_SOURCES, N_VARIABLES, n_rows=TRAIN_ROWS + TEST_ROWS, noise=NOISE, random_state=seed
    )
    return truth, pd.DataFrame(truth.table, columns=[f"x{k + 1}" for k in range(N_VARIABLES)])


def _print_scores(model: "SparseICA", test: "pd.DataFrame", truth: "Mixture", seed: int) -> None:
    from nlica.experiments.floors import floor_scores
    from nlica.metrics import match_sources, mcc, support_scores

    sources, found = truth.sources[TRAIN_ROWS:], model.transform(test)
    floors = floor_scores(truth.table[:TRAIN_ROWS], test.to_numpy(), sources, seed=seed)
    support = support_scores(truth.support, model.support_, matching=match_sources(sources, found))

    say("", "Mean rank correlation with the true sources (MCC; 1 is perfect):")
    for method, score in (floors | {"SparseICA": mcc(sources, found)}).items():
        say(f"  {method:<12} {score:.3f}")
    say("", f"Which source drives which variable: F1 {support.f1:.2f}")
