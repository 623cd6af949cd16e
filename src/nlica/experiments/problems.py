"""The simulations behind the experiments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica import datasets
from nlica.datasets import Mixture
from nlica.datasets.networks import monotone_network
from nlica.datasets.sparse import SparseMixing
from nlica.experiments.trials import Effort, Trial

IMAGE_SHAPE = (32, 32)
TRIANGLE_FACTORS = ("rotation", "width", "height", "grey level")


@dataclass(frozen=True, eq=False)
class DifferentiatedMixture(Mixture):
    """A mixture of standard normal sources with its true Jacobians, (row, variable, source)."""

    jacobians: NDArray[np.float64]


def make_trial(problem: str, n_sources: int, seed: int, effort: Effort) -> Trial:
    """The same mixing for every method: it depends only on the problem, size and seed."""
    if problem == "triangles":
        images = datasets.make_triangles(n_rows=effort.images + effort.held_out, random_state=seed)
        return Trial(images, effort, seed, IMAGE_SHAPE)
    table = _TABLES[problem](n_sources, n_rows=effort.rows + effort.held_out, random_state=seed)
    return Trial(table, effort, seed)


def _polar(_n_sources: int, *, n_rows: int, random_state: int) -> Mixture:
    return datasets.make_polar_mixture(n_rows=n_rows, random_state=random_state)


def _square_linear(n_sources: int, *, n_rows: int, random_state: int) -> Mixture:
    return datasets.make_linear_mixture(
        n_sources, n_sources, n_rows=n_rows, random_state=random_state
    )


def _differentiated(n_sources: int, *, n_rows: int, random_state: int) -> DifferentiatedMixture:
    """The linear mixture with each variable bent, as its support meets Theorem 3's condition."""
    rng = np.random.default_rng(random_state)
    linear = datasets.make_linear_mixture(n_sources, random_state=rng)
    loadings = np.linalg.lstsq(linear.sources / linear.sources.std(axis=0), linear.table)[0].T
    rows = zip(loadings, linear.support, strict=True)
    mixing = SparseMixing(
        linear.support, [monotone_network(row[parents], rng) for row, parents in rows]
    )
    sources, step = rng.normal(size=(n_rows, n_sources)), 1e-5
    changes = [mixing(sources + way) - mixing(sources - way) for way in step * np.eye(n_sources)]
    jacobians = np.stack(changes, axis=-1) / (2 * step)
    return DifferentiatedMixture(mixing(sources), sources, mixing.support, jacobians)


_TABLES: dict[str, Callable[..., Mixture]] = {
    "ss": datasets.make_structured_mixture,
    "ss-cycle": datasets.make_sparse_mixture,
    "ii": datasets.make_moebius_mixture,
    "vp": datasets.make_volume_preserving_mixture,
    "base": datasets.make_flow_mixture,
    "linear": _square_linear,
    "linear-tall": partial(datasets.make_linear_mixture, noise=0.05),
    "unit-determinant": partial(datasets.make_unit_determinant_mixture, balanced=True),
    "rotation": _differentiated,
    "polar": _polar,
}
