"""One method on one problem with one seed."""

import time
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.experiments.methods import METHODS
from nlica.experiments.problems import make_trial
from nlica.experiments.trials import Effort, Recovery, Trial
from nlica.metrics import match_sources, mcc


@dataclass(frozen=True)
class Run:
    """It names a problem, not an experiment, so experiments on one problem share their fits."""

    problem: str
    method: str
    n_sources: int
    seed: int

    def __str__(self) -> str:
        return f"{self.problem}, {self.n_sources} sources, seed {self.seed}, {self.method}"


@dataclass(frozen=True)
class Outcome:
    """The held-out MCC by both correlations, or else the reason that there is none."""

    run: Run
    seconds: float
    spearman: float | None = None
    pearson: float | None = None
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)
    traversal: list[list[list[float]]] | None = None


def perform(run: Run, effort: Effort, checkpoint: Path | None = None) -> Outcome:
    """Simulate, fit and score. A fit that diverges is an outcome like any other."""
    trial = replace(make_trial(run.problem, run.n_sources, run.seed, effort), checkpoint=checkpoint)
    start = time.perf_counter()
    try:
        recovery, notes = _recover(run.method, trial)
    except (FitError, np.linalg.LinAlgError) as error:
        return Outcome(run, time.perf_counter() - start, failure=str(error))
    return Outcome(
        run,
        seconds=time.perf_counter() - start,
        spearman=mcc(trial.test_sources, recovery.sources),
        pearson=mcc(trial.test_sources, recovery.sources, method="pearson"),
        warnings=notes,
        traversal=_in_true_order(recovery, trial.test_sources),
    )


def _recover(method: str, trial: Trial) -> tuple[Recovery, list[str]]:
    """Warnings go on record: hundreds of runs would bury the progress under them."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        recovery = METHODS[method](trial)
    if not np.isfinite(recovery.sources).all():
        raise FitError("The recovered sources are not finite.")
    return recovery, sorted({str(warning.message) for warning in caught})


def _in_true_order(recovery: Recovery, true_sources: NDArray) -> list | None:
    if recovery.traversal is None:
        return None
    order = match_sources(true_sources, recovery.sources).found
    return recovery.traversal[order].astype(float).round(3).tolist()
