"""Derive the weights of `diagnostics_.confidence` from simulated tables, and check them.

python -m benchmarks.confidence

Each family is checked with weights that were derived without it.
"""

import pickle
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cyclopts
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

import nlica
from benchmarks.rigs import FAMILIES
from nlica.diagnostics.confidence import RELIABLE, Signs, Weights
from nlica.diagnostics.diagnose import facts_of
from nlica.diagnostics.verdicts import signs_of
from nlica.estimators import mixing
from nlica.search.settings import Settings
from nlica.stats.samples import rank_correlations

RIGHT = 0.85
FIRST_SEED = 100
SIZES, CURVED_SIZE = ((800, 6), (800, 9), (250, 12), (1500, 8)), (1000, 8)  # rows and variables
RIDGE = 0.5
BINS = np.linspace(0, 1, 6)


class Case(NamedTuple):
    family: str
    signs: Signs
    is_right: NDArray


def simulate(seed: int, family: str, *, is_curved: bool) -> tuple[str, NDArray, Any]:
    """The family, the causes and what the search found. It is cut short, so that many can run."""
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    size = CURVED_SIZE if is_curved else SIZES[rng.integers(len(SIZES))]
    table, causes = FAMILIES[family].draw(rng, *size)
    most = size[1] if is_curved else int(min(causes.shape[1] + rng.integers(3), 6))
    model = (
        nlica.SparseICA(max_iter=1200, n_jobs=1, random_state=seed)
        if is_curved
        else nlica.LinearSparseICA(n_init=1, n_jobs=1, random_state=seed)
    )
    with (
        warnings.catch_warnings(action="ignore"),
        patch.object(model, "_settings", replace(Settings(), linear_refits=2, most_latents=most)),
        patch.object(mixing, "conclude", wraps=mixing.conclude) as conclude,
    ):
        model.fit(table)
    return family, causes, conclude.call_args.args


def case_of(seed: int, family: str, kind: str, store: Path) -> Case:
    """A fit is kept in the store, so that other signs can be tried on it."""
    file = store / f"{seed}-{list(FAMILIES).index(family)}-{kind}.pkl"
    if not file.exists():
        file.write_bytes(pickle.dumps(simulate(seed, family, is_curved=kind == "curved")))
    _, causes, (prepared, found, *_) = pickle.loads(file.read_bytes())
    facts = facts_of(found, prepared.split.sample, prepared.positions)
    nearest = abs(rank_correlations(facts.posterior.latents, causes[prepared.positions]))
    return Case(family, signs_of(facts)[0], nearest.max(axis=1) >= RIGHT)


def derived(cases: list[Case]) -> Weights:
    """By penalised maximum likelihood, with no weight below zero."""
    signs = [case.signs for case in cases]
    doubts = np.vstack([np.transpose(list(one.doubts.values())) for one in signs])
    widest = max(one.contrasts["strength"].shape[1] for one in signs)
    contrasts = np.vstack([_contrasts(one, widest) for one in signs])
    errors, has_fault = np.hstack([(one.standard_errors, one.has_fault) for one in signs])
    is_right, n_doubts = np.concatenate([case.is_right for case in cases]), doubts.shape[1]

    def loss(values: NDArray) -> float:
        (base, limit, width, fault), weights = values[:4], values[4:]
        logits = base - doubts @ weights[:n_doubts] + (contrasts @ weights[n_doubts:]).min(axis=1)
        chances = expit(logits) * expit((limit - errors) / width) * fault**has_fault
        likelihoods = np.where(is_right, chances, 1 - chances).clip(1e-4)
        return float(RIDGE * weights @ weights - np.log(likelihoods).sum())

    n_weights = n_doubts + contrasts.shape[2]
    bounds = [(-9, 9), (0.3, 0.7), (0.02, 0.2), (0.01, 0.5)] + [(0, 20)] * n_weights
    found = minimize(loss, [0, 0.5, 0.05, 0.3] + [1] * n_weights, method="SLSQP", bounds=bounds).x
    base, limit, width, fault, *weights = found.round(2).tolist()
    of_doubts = dict(zip(signs[0].doubts, weights[:n_doubts], strict=True))
    of_contrasts = dict(zip(signs[0].contrasts, weights[n_doubts:], strict=True))
    return Weights(base, of_doubts, of_contrasts, limit, width, fault)


def _contrasts(signs: Signs, width: int) -> NDArray:
    """(source, rival, contrast), with the last rival repeated up to that width."""
    stacked = np.dstack(list(signs.contrasts.values()))
    return np.pad(stacked, ((0, 0), (0, width - stacked.shape[1]), (0, 0)), "edge")


def checked(cases: list[Case]) -> pd.DataFrame:
    """A row for each source, with its confidence by the weights of the other families."""
    weights = {name: derived([x for x in cases if x.family != name]) for name in FAMILIES}
    return pd.concat(
        pd.DataFrame(
            {"family": name, "confidence": weights[name].confidence(signs), "right": right}
        )
        for name, signs, right in cases
    )


def tabulated(sources: pd.DataFrame, by: Any) -> pd.DataFrame:
    columns = {"confidence": ("confidence", "mean"), "right": ("right", "mean")}
    return sources.groupby(by, observed=True).agg(sources=("right", "size"), **columns).round(2)


def draw(bins: pd.DataFrame, file: Path) -> None:
    figure = Figure((4.2, 3.8), layout="constrained")
    ax = figure.add_subplot(xlim=(0, 1), ylim=(0, 1), xlabel="confidence")
    ax.set_ylabel(f"share that correlate {RIGHT} with a cause")
    ax.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="0.92", label="within 0.1")
    ax.axvline(RELIABLE, color="0.4", linestyle="--", linewidth=1, label="called reliable from")
    errors = np.sqrt(bins.right * (1 - bins.right) / bins.sources)
    label = f"{bins.sources.sum():,} sources, ± 1 s.e."
    ax.errorbar(bins.confidence, bins.right, errors, fmt="o-", color="#0072b2", label=label)
    ax.legend(loc="upper left", frameon=False, fontsize=9)
    figure.savefig(file, dpi=130)


def main(
    *,
    linear_seeds: int = 8,
    curved_seeds: int = 6,
    store: Path = Path(".confidence_cache"),
    figure: Path = Path("docs/figures/confidence.png"),
    results: Path = Path("benchmarks/confidence.csv"),
) -> None:
    """Print the weights, for `nlica.diagnostics.confidence.WEIGHTS`, and how well they hold."""
    store.mkdir(parents=True, exist_ok=True)
    of_any_size = [name for name, one in FAMILIES.items() if not (one.n_rows or one.n_variables)]
    plan = [
        *product(range(linear_seeds), FAMILIES, ["linear"]),
        *product(range(curved_seeds), of_any_size, ["curved"]),
    ]
    cases = [case_of(FIRST_SEED + seed, family, kind, store) for seed, family, kind in plan]
    print(f"{len(cases)} tables give {derived(cases)}")
    sources = checked(cases).reset_index(drop=True)
    bins = tabulated(sources, pd.cut(sources.confidence, BINS.round(1), right=False))
    by_verdict = tabulated(sources, np.where(sources.confidence >= RELIABLE, "reliable", "other"))
    table = pd.concat([bins, by_verdict, tabulated(sources, "family")]).rename_axis("group")
    print(table)
    table.to_csv(results)
    draw(bins, figure)


if __name__ == "__main__":
    cyclopts.run(main)
