"""Simulated spectra that add up, on which amounts and pure components are both scored.

python -m benchmarks.spectra --seeds 3
"""

import time
import warnings
from collections.abc import Callable
from itertools import product

import cyclopts
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment, nnls
from sklearn.decomposition import NMF

import nlica
from nlica.search.parts.cones import purest
from nlica.search.parts.subspace import Cloud

N_VARIABLES, NOISE = 200, 0.005
SIZES = ((2, 20), (3, 40), (4, 150), (6, 80))  # parts and rows
ALS_SWEEPS = 50

Factors = tuple[NDArray, NDArray]  # amounts, (row, part), and components, (part, variable)


def bands(rng: np.random.Generator, n_parts: int, kind: str) -> NDArray:
    """Four bands each: narrow Gaussians, Lorentzians on a baseline, or broad and overlapping."""
    size, axis = (n_parts, 4, 1), np.linspace(0, 1, N_VARIABLES)
    widths = rng.uniform(*((0.08, 0.25) if kind == "broad" else (0.008, 0.025)), size)
    squares = ((axis - rng.uniform(0.05, 0.95, size)) / widths) ** 2
    lines = 1 / (1 + squares) + 0.02 if kind == "baseline" else np.exp(-squares / 2)
    return (rng.uniform(0.3, 1, size) * lines).sum(axis=1)


AMOUNTS: dict[str, Callable[[np.random.Generator, int, int], NDArray]] = {
    "from zero": lambda rng, n, k: rng.uniform(0, 1, (n, k)),
    "never absent": lambda rng, n, k: rng.uniform(0.3, 1, (n, k)),
    "shares": lambda rng, n, k: rng.dirichlet(np.ones(k), n),
    "well-mixed shares": lambda rng, n, k: rng.dirichlet(np.full(k, 5), n),
}


def mixtures(seed: int, kind: str, design: str, n_parts: int, n_rows: int) -> tuple[NDArray, ...]:
    """The table, its amounts and its components."""
    rng = np.random.default_rng([seed, n_parts])
    components, amounts = bands(rng, n_parts, kind), AMOUNTS[design](rng, n_rows, n_parts)
    table = amounts @ components
    return table + rng.normal(0, NOISE * table.max(), table.shape), amounts, components


def by_nlica(table: NDArray, _count: int, seed: int) -> Factors:
    model = nlica.LinearSparseICA(nonnegative=True, random_state=seed)
    return model.fit_transform(table), model.components_


def by_nmf(table: NDArray, count: int, seed: int) -> Factors:
    model = NMF(count, init="nndsvda", max_iter=3000, random_state=seed)
    return model.fit_transform(table.clip(0)), model.components_


def by_mcr_als(table: NDArray, count: int, _seed: int) -> Factors:
    """Alternating non-negative least squares, from the amounts that the purest variables give."""
    left, sizes, right = np.linalg.svd(table, full_matrices=False)
    points = (right[:count].T * sizes[:count]) * np.sign(right[0].sum())
    corners = np.linalg.inv(purest(Cloud(points, np.zeros(len(points)))))
    amounts = left[:, :count] @ corners.T * np.sign(right[0].sum())
    for _ in range(ALS_SWEEPS):
        components = np.array([nnls(amounts, column)[0] for column in table.T]).T
        amounts = np.array([nnls(components.T, row)[0] for row in table])
    return amounts, components


METHODS = {"nlica": by_nlica, "NMF": by_nmf, "MCR-ALS": by_mcr_als}


def score(found: Factors, truth: Factors) -> float:
    """The mean of Pearson's correlations with the true amounts, and with the true components."""
    total, count = 0.0, len(truth[1])
    for estimate, true in ((found[0].T, truth[0].T), (found[1], truth[1])):
        correlations = np.nan_to_num(np.corrcoef(true, estimate)[:count, count:])
        total += correlations[linear_sum_assignment(-correlations)].sum()
    return total / (2 * count)


def main(*, seeds: int = 3, first_seed: int = 0, methods: tuple[str, ...] = tuple(METHODS)) -> None:
    """Print each method's mean score. The peers are told the count, and nlica is not."""
    runs = []
    cases = product(range(first_seed, first_seed + seeds), ("narrow", "baseline", "broad"), AMOUNTS)
    for (seed, kind, design), (n_parts, n_rows), name in product(cases, SIZES, methods):
        table, amounts, components = mixtures(seed, kind, design, n_parts, n_rows)
        started = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            found = METHODS[name](table, n_parts, seed)
            run = {"seconds": time.process_time() - started, "counted": len(found[1]) == n_parts}
            run["score"] = score(found, (amounts, components))
        runs.append(run | {"bands": kind, "amounts": design, "method": name})
    frame = pd.DataFrame(runs)
    print(frame.pivot_table("score", ["bands", "amounts"], "method").round(3))
    print(frame.groupby("method")[["score", "counted", "seconds"]].mean().round(3))


if __name__ == "__main__":
    cyclopts.run(main)
