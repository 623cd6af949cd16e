"""Simulated tables that are wrong in the ways real ones are, for `benchmarks.confidence`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from benchmarks import families, spectra
from benchmarks.problems import SHAPES

Causes = Callable[[Generator, int, int], NDArray]  # of the numbers of rows and of causes
Mixing = Callable[[Generator, NDArray, int], NDArray]  # of the causes and the number of variables


def standardised(values: NDArray) -> NDArray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def independent(rng: Generator, n_rows: int, count: int) -> NDArray:
    shapes = rng.choice(list(SHAPES), count, p=[0.45, 0.15, 0.3, 0.1])
    return np.hstack([SHAPES[shape](rng, (n_rows, 1)) for shape in shapes])


def gaussian(rng: Generator, n_rows: int, count: int) -> NDArray:
    return rng.normal(size=(n_rows, count))


def dependent(rng: Generator, n_rows: int, count: int) -> NDArray:
    """A cause may follow an earlier one: along a line, along a curve, or in its spread."""
    causes = independent(rng, n_rows, count)
    for child in range(1, count):
        parent, weight = standardised(causes[:, rng.integers(child)]), rng.uniform(0, 1.2)
        links = [parent, standardised(abs(parent)), causes[:, child] * np.tanh(parent), 0]
        causes[:, child] += weight * links[rng.integers(len(links))]
    return causes[:, rng.permutation(count)]


def grid(rng: Generator, n_rows: int, count: int) -> NDArray:
    """Up to three causes are swept through a few levels each, in nested loops."""
    n_swept = min(count, int(rng.integers(2, 4)))
    points = np.array(list(product(*(range(n) for n in rng.integers(3, 12, n_swept)))), float)
    swept = points[np.arange(n_rows) * len(points) // n_rows]
    causes = np.c_[swept, independent(rng, n_rows, count)][:, :count]
    return causes[:, rng.permutation(count)]


def slow(rng: Generator, n_rows: int, count: int) -> NDArray:
    """A log, in which a cause wanders or is held at settings, with few independent rows."""
    causes = independent(rng, n_rows, count)
    for k in range(count):
        span = log_uniform(rng, 2, n_rows / 8)
        if rng.random() < 0.6:
            causes[:, k] = lfilter([1], [1, 1 / span - 1], rng.normal(size=2 * n_rows))[n_rows:]
        else:
            causes[:, k] = causes[(np.arange(n_rows) // span).astype(int), k]
    return causes


def paced(rng: Generator, n_rows: int, count: int) -> NDArray:
    memories = rng.uniform(0, 0.97, count)
    return np.column_stack([lfilter([1], [1, -m], rng.normal(size=n_rows)) for m in memories])


def any_causes(rng: Generator, n_rows: int, count: int) -> NDArray:
    return (independent, dependent, grid, slow)[rng.integers(4)](rng, n_rows, count)


def _loadings(rng: Generator, count: int, n_variables: int, density: float, fall: float) -> NDArray:
    """Each cause is weaker than the one before by about `fall`, and each variable has a cause."""
    drives = rng.random((n_variables, count)) < density
    drives[np.arange(n_variables), rng.integers(count, size=n_variables)] = True
    leak = rng.choice([0, 0.05, 0.15])
    return rng.normal(size=drives.shape) * np.where(drives, 1, leak) * fall ** np.arange(count)


def _bent(rng: Generator, causes: NDArray, loadings: NDArray, bend: float) -> NDArray:
    """Each variable's causes act through curves, change each other's gains, and saturate it."""
    squashed = np.tanh(causes[:, None] + rng.normal(size=loadings.shape))
    effects = causes[:, None] + 2 * bend * rng.normal(size=loadings.shape) * squashed
    table = (effects * loadings).sum(axis=2)
    gains = standardised(causes @ (loadings * rng.normal(size=loadings.shape)).T)
    table = standardised(table * np.exp(0.5 * bend * np.tanh(gains)))
    return table + bend * rng.uniform(-1, 1, len(loadings)) * np.sqrt(1 + table**2)


def sensors(density: tuple[float, float], fall: tuple[float, float], bend: float) -> Mixing:
    def mix(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
        ranges = rng.uniform(*density), rng.uniform(*fall)
        loadings = _loadings(rng, causes.shape[1], n_variables, *ranges)
        return _bent(rng, causes, loadings, bend * rng.uniform(0.2, 1))

    return mix


def in_pairs(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
    """Lines, on which each two causes drive the same variables, about equally."""
    pairs = np.arange(causes.shape[1]) // 2
    drives = np.arange(n_variables)[:, None] % (pairs[-1] + 1) == pairs
    sizes = rng.uniform(0.5, 1.5, drives.shape) * rng.choice([-1, 1], drives.shape)
    return causes @ (drives * sizes).T


def alike(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
    """Every cause raises every variable, so that the first principal axis is a blend of all."""
    loadings = rng.uniform(rng.uniform(0, 0.7), 1, (n_variables, causes.shape[1]))
    loadings *= rng.uniform(*ANY) ** np.arange(causes.shape[1])
    return _bent(rng, causes, loadings, rng.choice([0, 0.15]))


def laws(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
    """Each variable follows a law of physics, of one to three causes."""
    law, count = rng.choice(np.array([*families.LAWS, families.network])), causes.shape[1]
    parents = [rng.permutation(count)[: rng.integers(1, 4)] for _ in range(n_variables)]
    return np.column_stack([law(causes[:, some], rng) for some in parents])


def bands(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
    """Spectra of unequal parts. The last cause may shift them, as temperature does."""
    kind, count = rng.choice(["narrow", "baseline", "broad"]), causes.shape[1]
    parts = spectra.bands(rng, count, kind) * rng.uniform(0.4, 1) ** np.arange(count)[:, None]
    table = np.exp(rng.uniform(0.1, 0.5) * causes) @ (parts + 0.01 * parts.mean(axis=0))
    table += rng.choice([0, 0.5]) * causes[:, -1:] * np.gradient(table, axis=1)
    return table[:, np.linspace(0, table.shape[1] - 1, n_variables).astype(int)]


def items(rng: Generator, causes: NDArray, n_variables: int) -> NDArray:
    """Answers from 1 to 5, each to one trait and a little to the others. The traits go together."""
    count = causes.shape[1]
    traits = standardised(causes + rng.uniform(0, 0.6) * rng.normal(size=(len(causes), 1)))
    causes[:] = traits
    main = np.eye(count)[np.arange(n_variables) % count] * rng.uniform(0.5, 1, (n_variables, 1))
    signal = traits @ (main + rng.normal(0, 0.08, main.shape)).T
    answers = signal + rng.normal(0, rng.uniform(0.4, 1.3), signal.shape)
    return np.clip(np.round(answers + rng.normal(3, 0.4, n_variables)), 1, 5)


@dataclass(frozen=True)
class Family:
    """The causes of a table include those of its shared noise. A family may fix the size."""

    causes: Causes
    mixing: Mixing
    noise: tuple[float, float] = (0.01, 0.3)
    n_shared: int = 0
    n_rows: int | None = None
    n_variables: int | None = None

    def draw(self, rng: Generator, n_rows: int, n_variables: int) -> tuple[NDArray, NDArray]:
        n_rows, n_variables = self.n_rows or n_rows, self.n_variables or n_variables
        count = int(rng.integers(2, min(n_variables // 2 + 3, 8)))
        causes = standardised(self.causes(rng, n_rows, count))
        table = standardised(self.mixing(rng, causes, n_variables))
        levels = log_uniform(rng, *self.noise) * rng.lognormal(0, 0.5, n_variables)
        shared = rng.normal(size=(n_rows, self.n_shared))
        loadings = rng.normal(0, rng.uniform(0.05, 0.3), (self.n_shared, n_variables))
        table = table + shared @ loadings + levels * rng.normal(size=table.shape)
        return table, np.c_[causes, shared]


SPARSE, DENSE, EITHER = (0.1, 0.4), (0.8, 1), (0.1, 1)
EQUAL, UNEQUAL, ANY = (0.85, 1), (0.3, 0.7), (0.4, 1)
FAMILIES = {
    "sparse": Family(independent, sensors(SPARSE, EQUAL, 0.3)),
    "dense": Family(independent, sensors(DENSE, EQUAL, 0.3)),
    "unequal causes": Family(any_causes, sensors(DENSE, UNEQUAL, 0.4), noise=(0.003, 0.1)),
    "unequal Gaussians": Family(gaussian, sensors(EITHER, ANY, 0.15)),
    "shared noise": Family(any_causes, sensors(EITHER, ANY, 0.3), n_shared=3),
    "dependent causes": Family(dependent, sensors(EITHER, ANY, 0.4)),
    "designed grids": Family(grid, sensors(EITHER, ANY, 0.6), noise=(0.003, 0.1)),
    "few independent rows": Family(slow, sensors(EITHER, ANY, 0.4)),
    "strong curves": Family(any_causes, sensors(EITHER, ANY, 1), noise=(0.003, 0.1)),
    "laws of physics": Family(any_causes, laws),
    "weak causes": Family(any_causes, sensors(SPARSE, ANY, 0.2), noise=(0.3, 1)),
    "spectra": Family(any_causes, bands, noise=(0.003, 0.1), n_variables=20),
    "questionnaires": Family(gaussian, items, noise=(1e-3, 2e-3), n_variables=20),
    "short tables": Family(any_causes, sensors(EITHER, ANY, 0.3), n_rows=60),
    "short spectra": Family(any_causes, bands, noise=(0.003, 0.1), n_rows=80, n_variables=40),
    "exact lines": Family(independent, sensors(EITHER, EQUAL, 0), noise=(0.03, 0.3), n_rows=2000),
    "exact lines in a log": Family(paced, sensors(DENSE, EQUAL, 0), noise=(0.03, 0.3), n_rows=2000),
    "dense Gaussian lines": Family(gaussian, sensors(DENSE, EQUAL, 0), (0.03, 0.3), n_rows=2000),
    "Gaussian pairs": Family(gaussian, in_pairs, noise=(0.03, 0.3), n_rows=2000, n_variables=12),
    "like effects": Family(independent, alike, noise=(0.003, 0.1), n_rows=2000),
}
