"""Every way of recovering a trial's sources, by its name in the results."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.stats import special_ortho_group

import nlica
from nlica.experiments.floors import LINEAR_FLOORS, fit_floor
from nlica.experiments.problems import DifferentiatedMixture
from nlica.experiments.traversal import traverse
from nlica.experiments.trials import Recovery, Trial

FLOORS = (*LINEAR_FLOORS, "random rotation", "GLOW", "GIN")
IMAGE_TRAINING = {"learning_rate": 3e-4, "batch_size": 100}  # the paper's


def _linear_floor(name: str, trial: Trial) -> Recovery:
    # Pixels share a unit, and standardising would blow up the corners that are seldom drawn on.
    is_table = trial.image_shape is None
    floor = fit_floor(name, trial.train, trial.n_sources, seed=trial.seed, standardise=is_table)
    return Recovery(floor.transform(trial.test))


def _random_rotation(trial: Trial) -> Recovery:
    """Chance: the true sources, standardised, then rotated."""
    sources = trial.test_sources
    return Recovery((sources - sources.mean(axis=0)) / sources.std(axis=0) @ _rotation(trial))


def _sparsest_rotation(trial: Trial) -> Recovery:
    """Undo that same rotation, knowing only the training rows' rotated Jacobians."""
    rotation = _rotation(trial)
    jacobians = cast(DifferentiatedMixture, trial.truth).jacobians[: len(trial.train)]
    undoing = nlica.sparsest_rotation(jacobians @ rotation, random_state=trial.seed).rotation
    return Recovery(trial.test_sources @ rotation @ undoing)


def _rotation(trial: Trial) -> NDArray:
    # A stream of its own, as the simulation has used the plain seed's.
    rng = np.random.default_rng([trial.seed, 1])
    return special_ortho_group.rvs(trial.n_sources, random_state=rng)


def _flow(flow: str, penalty: str | None, trial: Trial) -> Recovery:
    settings: dict[str, Any] = {"flow": flow, "penalty": penalty}
    if trial.image_shape is None:
        return _fit(nlica.FlowICA, trial, max_iter=trial.effort.flow_steps, **settings)
    settings |= {"image_shape": trial.image_shape, "n_blocks": trial.effort.image_flow_blocks}
    settings |= IMAGE_TRAINING
    return _fit(nlica.FlowICA, trial, max_iter=trial.effort.image_flow_steps, **settings)


def _sparse(trial: Trial) -> Recovery:
    settings = {"max_iter": trial.effort.sparse_steps, "n_init": trial.effort.sparse_starts}
    n_rows = None if trial.image_shape is None else trial.effort.sparse_images
    return _fit(nlica.SparseICA, trial, n_rows, **settings)


def _fit(kind: type, trial: Trial, n_rows: int | None = None, **settings: Any) -> Recovery:
    resuming = {"checkpoint": trial.checkpoint} if "image_shape" in settings else {}
    model = _estimator(kind, trial, **settings).fit(trial.train[:n_rows], **resuming)
    sources = model.transform(trial.test)
    is_table = trial.image_shape is None
    return Recovery(sources, None if is_table else traverse(model.inverse_transform, sources))


def _estimator(kind: type, trial: Trial, **settings: Any) -> Any:
    """The runs are what is parallel, so each estimator takes one job."""
    return kind(n_components=trial.n_sources, n_jobs=1, random_state=trial.seed, **settings)


METHODS: dict[str, Callable[[Trial], Recovery]] = {
    **{name: partial(_linear_floor, name) for name in LINEAR_FLOORS},
    "random rotation": _random_rotation,
    "sparsest_rotation": _sparsest_rotation,
    "LinearSparseICA": lambda trial: _fit(nlica.LinearSparseICA, trial),
    "OrthogonalICA": lambda trial: _fit(nlica.OrthogonalICA, trial),
    "GLOW": partial(_flow, "glow", None),
    "GLOW + support": partial(_flow, "glow", "support"),
    "GLOW + L1": partial(_flow, "glow", "l1"),
    "GLOW + MCP": partial(_flow, "glow", "mcp"),
    "GLOW + SCAD": partial(_flow, "glow", "scad"),
    "GLOW + conformal": partial(_flow, "glow", "conformal"),
    "GLOW + orthogonal": partial(_flow, "glow", "orthogonal"),
    "GIN": partial(_flow, "gin", None),
    "GIN + support": partial(_flow, "gin", "support"),
    "GIN + L1": partial(_flow, "gin", "l1"),
    "SparseICA": _sparse,
}
