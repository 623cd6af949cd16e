"""One method on one problem with one seed."""

import resource
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from benchmarks.methods import METHODS
from benchmarks.problems import SPARE, Problem
from nlica.errors import FitError
from nlica.metrics import mcc

TRANSFORMED_ROWS = 200_000


def measure(make: Callable[[int], Problem], method: str, seed: int) -> dict[str, Any]:
    """The score and the time, with each source's verdict if the method gives any."""
    problem = make(seed)
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        try:
            model = METHODS[method](problem, seed)
        except FitError:
            return {"mcc": None, "seconds": time.perf_counter() - started}
        record: dict[str, Any] = {"seconds": time.perf_counter() - started}
        found = model.transform(problem.test)
        scored = found[:, : SPARE * problem.n_sources] if hasattr(model, "diagnostics_") else found
        for key, kind in (("mcc", "spearman"), ("pearson", "pearson")):
            record[key] = (
                mcc(problem.truth, scored, method=kind) if np.isfinite(found).all() else None
            )
    if hasattr(model, "diagnostics_"):
        correlations = np.abs(spearmanr(problem.truth, found).statistic)
        nearest = correlations[: problem.n_sources, problem.n_sources :].max(axis=0)
        record["verdicts"] = list(zip(model.diagnostics_.verdicts, nearest.tolist(), strict=True))
        record["n_sources"] = problem.n_sources
    return record


def measure_cost(make: Callable[[int], Problem], method: str, seed: int) -> dict[str, Any]:
    """For a fresh process: a fit's time with compilation, its memory, and `transform`'s speed."""
    problem = make(seed)
    started = time.perf_counter()
    model = METHODS[method](problem, seed)
    seconds = time.perf_counter() - started
    gibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB
    n_rows = TRANSFORMED_ROWS * 24 // problem.test.shape[1] // max(problem.n_sources // 8, 1)
    rows = np.resize(problem.test, (n_rows, problem.test.shape[1]))
    started = time.perf_counter()
    found = model.transform(rows)
    return {
        "seconds": seconds,
        "GiB": gibibytes,
        "rows_a_second": n_rows / (time.perf_counter() - started),
        "mcc": mcc(problem.truth, found[: len(problem.truth)]),
    }
