"""Every method, as a function from a problem and a seed to something with `transform`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.decomposition import FactorAnalysis
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import nlica
from benchmarks.problems import Problem
from nlica.experiments.floors import fit_floor


def _unsupervised(kind: Callable[..., Any], problem: Problem, seed: int) -> Any:
    return kind(n_components=problem.n_sources, random_state=seed).fit(problem.train)


def _floor(name: str, problem: Problem, seed: int) -> Any:
    return fit_floor(name, problem.train, problem.n_sources, seed=seed)


def _varimax(problem: Problem, seed: int) -> Any:
    method = FactorAnalysis(problem.n_sources, rotation="varimax", max_iter=300, random_state=seed)
    return make_pipeline(StandardScaler(), method).fit(problem.train)


def _counting(problem: Problem, seed: int) -> Any:
    return nlica.SparseICA(random_state=seed).fit(problem.train)


def _freia(problem: Problem, seed: int) -> Any:
    from benchmarks.freia_recipe import FreiaRecipe  # only this method needs PyTorch

    return FreiaRecipe(seed).fit(problem.train)


def _supervised(problem: Problem, seed: int) -> Any:
    """A ceiling, not a rival: it is shown the true sources."""
    network = MLPRegressor(
        hidden_layer_sizes=(128, 128),
        learning_rate_init=3e-3,
        early_stopping=True,
        random_state=seed,
    )
    labels = StandardScaler().fit_transform(problem.labels)
    regression = make_pipeline(StandardScaler(), network).fit(problem.train, labels)
    return FunctionTransformer(regression.predict)


METHODS: dict[str, Callable[[Problem, int], Any]] = {
    "raw": lambda *_: FunctionTransformer(),
    "PCA": partial(_floor, "PCA"),
    "FastICA": partial(_floor, "FastICA"),
    "varimax": _varimax,
    "FrEIA": _freia,
    "FlowICA": partial(_unsupervised, partial(nlica.FlowICA, flow="glow", penalty="l1")),
    "SparseICA": partial(_unsupervised, nlica.SparseICA),
    "auto": _counting,
    "supervised": _supervised,
}
