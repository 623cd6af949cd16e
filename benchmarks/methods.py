"""Every method, as a function from a problem and a seed to something with `transform`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import nlica
from benchmarks.peers import PEERS
from benchmarks.problems import SPARE, Problem
from nlica.metrics import mcc
from nlica.search.settings import Settings
from nlica.selection.objective import Objective


def _unsupervised(kind: Callable[..., Any], problem: Problem, seed: int) -> Any:
    return kind(n_components=problem.n_sources, random_state=seed).fit(problem.train)


def _peer(name: str, problem: Problem, seed: int) -> Any:
    """A real table has unrecorded causes too. So a peer gets spares; the truth picks its best."""
    shares = range(1, SPARE + 1) if problem.is_real else [1]
    counts = {min(share * problem.n_sources, problem.train.shape[1]) for share in shares}
    models = [PEERS[name](problem.train, count, seed) for count in sorted(counts)]
    return max(models, key=lambda model: mcc(problem.truth, model.transform(problem.test)))


def _ours(problem: Problem, seed: int, *, counts: bool = False, **settings: Any) -> Any:
    """On a real table it always counts the sources, as a user would have it."""
    count = "auto" if counts or problem.is_real else problem.n_sources
    model = nlica.SparseICA(count, random_state=seed, **settings)
    return model.fit(problem.train, conditions=problem.conditions)


def _without_shapes(problem: Problem, seed: int) -> Any:
    def never(values: NDArray, *_: object) -> NDArray:
        return np.zeros(values.shape[1], bool)

    with (
        patch("nlica.model.shapes.is_shaped", never),
        patch("nlica.search.proposals.MOST_VARIANCE", 0),
    ):
        return _with_settings(problem, seed, decisive_shape=np.inf)


def _without_sparsity(problem: Problem, seed: int) -> Any:
    def identity(moments: NDArray, *_: object, **__: object) -> NDArray:
        return np.eye(moments.shape[-1])

    free = {"entry_weights": (0.0, 0.0), "autoencoder_entry_weight": 0.0}
    with patch("nlica.search.proposals.sparse_rotation", identity):
        return _with_settings(problem, seed, objective=Objective(entry_weight=0.0), **free)


def _without_influences(problem: Problem, seed: int) -> Any:
    with (
        patch("nlica.search.search.conformal_candidate", lambda *_: None),
        patch("nlica.search.orientation.AXES_WEIGHT", 0.0),
    ):
        return _ours(problem, seed)


def _without_further_rows(problem: Problem, seed: int) -> Any:
    return _with_settings(problem, seed, stream=replace(Settings().stream, share=0))


def _with_settings(problem: Problem, seed: int, **settings: Any) -> Any:
    with patch.object(nlica.SparseICA, "_settings", Settings(**settings)):
        return _ours(problem, seed)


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
    **{name: partial(_peer, name) for name in PEERS},
    "FrEIA": _freia,
    "FlowICA": partial(_unsupervised, partial(nlica.FlowICA, flow="glow", penalty="support")),
    "SparseICA": _ours,
    "auto": partial(_ours, counts=True),
    "no-sparsity": _without_sparsity,
    "no-shape": _without_shapes,
    "no-influences": _without_influences,
    "no-order": partial(_ours, ordered=False),
    "no-conditions": lambda problem, seed: _ours(replace(problem, conditions=None), seed),
    "no-further-rows": _without_further_rows,
    "supervised": _supervised,
}
