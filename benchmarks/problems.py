"""Every benchmark problem, by name. Each is a function of a seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import nlica
from benchmarks import families
from nlica.datasets import Mixture

TEST_ROWS = 2000
SPARE = 3  # components for each known cause of a real table, among which those are looked for

Shape = Callable[[np.random.Generator, tuple[int, int]], NDArray]
SHAPES: dict[str, Shape] = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "exponential": lambda rng, size: rng.exponential(size=size) - 1,
    "uniform": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
    "two-peaked": lambda rng, size: rng.normal(rng.choice([-0.9, 0.9], size), 0.44),
}


@dataclass(frozen=True)
class Problem:
    """Methods are fitted to `train`, and scored on `test`, whose sources are `truth`.

    `labels` are the sources of `train`, for the supervised regression alone.
    """

    train: NDArray
    labels: NDArray
    test: NDArray
    truth: NDArray
    conditions: NDArray | None = None
    is_real: bool = False

    @classmethod
    def of(cls, table: NDArray, sources: NDArray) -> "Problem":
        return cls(table[TEST_ROWS:], sources[TEST_ROWS:], table[:TEST_ROWS], sources[:TEST_ROWS])

    @property
    def n_sources(self) -> int:
        return self.truth.shape[1]


def sparse(
    seed: int,
    n_sources: int,
    n_variables: int,
    law: families.Law = families.network,
    noise: float = 0.05,
    n_rows: int = 10_000,
    shape: str = "gaussian",
) -> Problem:
    rng = np.random.default_rng(seed)
    sources = SHAPES[shape](rng, (n_rows + TEST_ROWS, n_sources))
    return Problem.of(families.sparse_table(law, sources, n_variables, noise, rng).table, sources)


def ring(seed: int, n_sources: int, mix: Callable[..., Mixture]) -> Problem:
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(10_000 + TEST_ROWS, n_sources))
    return Problem.of(mix(sources, rng).table, sources)


def dense(seed: int, law: families.Law, shape: str = "gaussian") -> Problem:
    """Every one of 4 sources drives every one of 12 variables."""
    rng = np.random.default_rng(seed)
    sources = SHAPES[shape](rng, (10_000 + TEST_ROWS, 4))
    table = np.column_stack([law(sources @ _rotation(rng), rng) for _ in range(12)])
    return Problem.of(table / table.std(axis=0) + rng.normal(0, 0.05, table.shape), sources)


def _rotation(rng: np.random.Generator) -> NDArray:
    return np.linalg.qr(rng.normal(size=(4, 4)))[0]


def pure_noise(seed: int) -> Problem:
    values = np.random.default_rng(seed).normal(size=(10_000 + TEST_ROWS, 16))
    return Problem.of(values[:, :12], values[:, 12:])


def triangles(seed: int) -> Problem:
    images = nlica.datasets.make_triangles(n_rows=25_000 + TEST_ROWS, random_state=seed)
    return Problem.of(images.table, images.sources)


def measured(_seed: int, folder: Path) -> Problem:
    """A folder with data.csv and sources.csv. It is scored on the fitted rows."""
    table, sources = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1) for name in ("data.csv", "sources.csv")
    )
    return Problem(table, sources, table, sources, is_real=True)


def labelled(seed: int, file: Path) -> Problem:
    """An .npz file of `table`, `sources` and `conditions`. It is shuffled, and all fitted."""
    data = np.load(file)
    order = np.random.default_rng(seed).permutation(len(data["table"]))
    table, sources = (data[key][order].astype(float) for key in ("table", "sources"))
    return Problem(table, sources, table, sources, data["conditions"][order])


def series(seed: int) -> Problem:
    data = nlica.datasets.make_series_mixture(
        4, n_rows=10_000 + TEST_ROWS, noise=0.05, random_state=seed
    )
    return Problem.of(data.table, data.sources)


def conditions(seed: int) -> Problem:
    data = nlica.datasets.make_conditions_mixture(4, n_rows=10_000 + TEST_ROWS, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(data.table))
    problem = Problem.of(data.table[order], data.sources[order])
    return replace(problem, conditions=data.conditions[order][TEST_ROWS:])


def _sized(n_sources: int, n_variables: int, **settings: object) -> Callable[[int], Problem]:
    return partial(sparse, n_sources=n_sources, n_variables=n_variables, **settings)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "small": _sized(4, 12),
    "medium": _sized(8, 24),
    "tight": _sized(8, 16),
    "noisy": _sized(8, 24, noise=0.3, n_rows=2000),
    "linear": _sized(8, 24, law=families.line),
    "large": _sized(16, 48),
    "huge": _sized(32, 96),
    "giant": _sized(64, 192),
    "long": _sized(8, 24, noise=0.5, n_rows=1_000_000),
    **{shape: _sized(4, 12, shape=shape) for shape in SHAPES if shape != "gaussian"},
    **{law.__name__: _sized(4, 12, law=law) for law in families.LAWS},
    "square": partial(ring, n_sources=8, mix=families.leaning_ring),
    "balanced": partial(ring, n_sources=5, mix=families.balanced_ring),
    "triangles": triangles,
    "series": series,
    "conditions": conditions,
    "few-rows": _sized(4, 12, noise=0.2, n_rows=300),
    "very-noisy": _sized(4, 12, noise=0.7),
    "dense-uniform": partial(dense, law=families.line, shape="uniform"),
    "dense-gaussian": partial(dense, law=families.line),
    "dense-network": partial(dense, law=families.network),
    "pure-noise": pure_noise,
}
