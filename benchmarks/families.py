"""Mixings from physics and engineering, which share nothing with the estimator's own networks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nlica.datasets import Mixture

# One variable from its two or three parents, (row, parent), which are standard normal.
Law = Callable[[NDArray, np.random.Generator], NDArray]


def _slopes(parents: NDArray, rng: np.random.Generator) -> NDArray:
    count = parents.shape[1]
    return rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count) / np.sqrt(count)


def saturation(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """An amplifier that clips softly, and off centre."""
    return np.tanh(1.2 * parents @ _slopes(parents, rng) + rng.uniform(-0.7, 0.7))


def ranging(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """The distance from a beacon that stands among the positions."""
    beacon = rng.choice([-1, 1], parents.shape[1]) * rng.uniform(0.5, 2, parents.shape[1])
    return np.sqrt(((parents - beacon) ** 2).sum(axis=1) + 0.25)


def kinetics(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """Michaelis and Menten's rate, with competing inhibitors and log-normal concentrations."""
    substrate, *inhibitors = np.exp(0.8 * parents).T
    blocking = 1 + sum(rng.uniform(0.7, 2) * inhibitor for inhibitor in inhibitors)
    return substrate / (rng.uniform(0.2, 1) * blocking + substrate)


def linkage(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """One coordinate of the tip of a chain of hinged links."""
    angles = np.cumsum(0.5 * parents + rng.uniform(-np.pi, np.pi, parents.shape[1]) / 3, axis=1)
    return np.cos(angles + rng.uniform(0, 2 * np.pi)) @ rng.uniform(0.6, 1.4, parents.shape[1])


def power_law(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """A product of powers, as in a gas law or a drag formula."""
    return np.exp(0.6 * parents @ _slopes(parents, rng))


def polarisers(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """Malus's law: a lamp's light through one or two turning polarisers."""
    angles = 0.3 * parents[:, 1:] + rng.uniform(0.5, 1.1, parents.shape[1] - 1)
    return np.exp(0.4 * parents[:, 0]) * (np.cos(angles) ** 2).prod(axis=1)


def line(parents: NDArray, rng: np.random.Generator) -> NDArray:
    return parents @ _slopes(parents, rng)


def network(parents: NDArray, rng: np.random.Generator) -> NDArray:
    """A line, and as much again of a random tanh network's curvature."""
    count = parents.shape[1]
    hidden = np.tanh(parents @ rng.normal(0, count**-0.5, (count, 16)) + rng.normal(size=16))
    lines = np.linalg.qr(np.c_[np.ones(len(parents)), parents])[0]
    curve = hidden @ rng.normal(size=16)
    curve -= lines @ (lines.T @ curve)
    straight = line(parents, rng)
    return straight / straight.std() + curve / curve.std()


LAWS = (saturation, ranging, kinetics, linkage, power_law, polarisers)


def sparse_table(
    law: Law, sources: NDArray, n_variables: int, noise: float, rng: np.random.Generator
) -> Mixture:
    """Each variable follows the law, of two or three sources, and has a spread of 1 plus noise."""
    parents = _parents(sources.shape[1], n_variables, rng)
    table = np.column_stack([law(sources[:, own], rng) for own in parents])
    table = table / table.std(axis=0) + rng.normal(0, noise, table.shape)
    return Mixture(table, sources, _support(parents, sources.shape[1]))


def leaning_ring(sources: NDArray, rng: np.random.Generator) -> Mixture:
    """Square and noiseless: variable i follows source i, and a wave of source i + 1.

    The wave's slope stays below 1, so the map is invertible.
    """
    n_sources = sources.shape[1]
    rates, phases = rng.uniform(0.8, 1.8, n_sources), rng.uniform(-1.5, 1.5, n_sources)
    heights = rng.choice([-0.95, 0.95], n_sources) / rates
    sums = sources + heights * np.sin(rates * np.roll(sources, -1, axis=1) + phases)
    bends = rng.random(n_sources) * np.tanh(sums + rng.uniform(-0.5, 0.5, n_sources))
    return Mixture(sums + bends, sources, _ring_support(n_sources))


def balanced_ring(sources: NDArray, rng: np.random.Generator) -> Mixture:
    """Square and noiseless: variable i rises with source i and with i + 1, equally on average.

    With an odd number of sources, the Jacobian's determinant is positive everywhere.
    """
    n_sources = sources.shape[1]

    def bent(values: NDArray) -> NDArray:
        centres, heights = rng.uniform(-1, 1, n_sources), rng.uniform(0.5, 1.5, n_sources)
        return 0.5 * values + heights * np.tanh(1.5 * (values - centres))

    table = bent(sources) + bent(np.roll(sources, -1, axis=1))
    return Mixture(table, sources, _ring_support(n_sources))


def _ring_support(n_sources: int) -> NDArray:
    own = np.eye(n_sources, dtype=bool)
    return own | np.roll(own, 1, axis=1)


def _parents(n_sources: int, n_variables: int, rng: np.random.Generator) -> list[NDArray]:
    """Drawn until each source has three variables, and none has only those of another."""
    while True:
        counts = rng.integers(2, 4, n_variables) - (n_sources < 4)
        parents = [rng.permutation(n_sources)[:count] for count in counts]
        support = _support(parents, n_sources)
        if support.sum(axis=0).min() >= 3 and not _is_nested(support):
            return parents


def _is_nested(support: NDArray) -> bool:
    alone = support.T.astype(int) @ ~support
    return bool(((alone == 0).sum(axis=1) > 1).any())


def _support(parents: list[NDArray], n_sources: int) -> NDArray:
    return np.array([np.isin(np.arange(n_sources), own) for own in parents])
