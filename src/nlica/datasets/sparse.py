"""Structurally sparse mixtures, with any number of variables and with noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.datasets.mixture import Mixture
from nlica.datasets.networks import Network, curved_network, monotone_network
from nlica.datasets.settings import Seed, random_scales, require_count, require_noise

SHORTEST_CYCLE = 3  # one of two would be dense


def make_sparse_mixture(
    n_sources: int,
    n_variables: int | None = None,
    *,
    n_rows: int = 10_000,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Mixture:
    """Simulate `xᵢ = fᵢ(parents of i) + noise`, with each `fᵢ` a random tanh network.

    The sources are independent Gaussians with variances drawn from U[0.5, 3]. The mixing is
    injective, and no source's variables lie within another's (the intersection condition).
    With fewer than three sources, that condition gives each source a variable to itself.

    Args:
        n_sources: The number of sources.
        n_variables: The number of variables: at least `n_sources`, which is the default.
        n_rows: The number of rows.
        noise: The standard deviation of Gaussian noise on each variable, whose own is about 1.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows and noise.
    """
    n_variables = n_sources if n_variables is None else n_variables
    require_count("n_sources", n_sources, minimum=1)
    require_count("n_variables", n_variables, minimum=n_sources)
    require_count("n_rows", n_rows, minimum=1)
    require_noise(noise)

    rng = np.random.default_rng(random_state)
    mixing = random_mixing(n_sources, n_variables, rng)
    scales = random_scales(n_sources, rng)
    standard_sources = rng.normal(size=(n_rows, n_sources))
    table = mixing(standard_sources) + noise * rng.normal(size=(n_rows, n_variables))
    return Mixture(table, standard_sources * scales, mixing.support)


@dataclass(frozen=True)
class SparseMixing:
    """One network for each variable, which sees only the sources in its row of the support."""

    support: NDArray[np.bool_]
    networks: list[Network]

    def __call__(self, sources: NDArray) -> NDArray:
        variables = zip(self.networks, self.support, strict=True)
        return np.column_stack([network(sources[:, parents]) for network, parents in variables])


def random_mixing(n_sources: int, n_variables: int, rng: np.random.Generator) -> SparseMixing:
    """A monotone cycle of `n_sources` variables, shuffled among others that are free to fold.

    The cycle alone is injective and meets the intersection condition. More rows undo neither.
    """
    # With half the weight, each variable of a square cycle is led by one source.
    neighbour_weight = 0.5 if n_variables == n_sources else 1.0
    cycle = cycle_slopes(n_sources, neighbour_weight, rng)
    extra = [_random_slopes(n_sources, rng) for _ in range(n_variables - n_sources)]
    networks = [monotone_network(row[row != 0], rng) for row in cycle]
    networks += [curved_network(row[row != 0], rng) for row in extra]
    order = rng.permutation(n_variables)
    support = np.vstack([cycle, *extra]) != 0
    return SparseMixing(support[order], [networks[variable] for variable in order])


def cycle_slopes(n_sources: int, neighbour_weight: float, rng: np.random.Generator) -> NDArray:
    """Variable i rises with source i, and rises or falls with source i + 1.

    The Jacobian's determinant is `∏ diagonal − ∏ (−neighbours)`. With an odd number of rising
    neighbours every principal minor is positive, so the map is injective (Gale-Nikaidô).
    """
    identity = np.eye(n_sources)
    if n_sources < SHORTEST_CYCLE:
        return identity
    signs = rng.choice([-1, 1], n_sources)
    signs[-1] = np.prod(-signs[:-1])
    return identity + neighbour_weight * signs[:, None] * np.roll(identity, 1, axis=1)


def _random_slopes(n_sources: int, rng: np.random.Generator) -> NDArray:
    """Slopes on two or three sources, and zero on the rest."""
    n_parents = min(int(rng.integers(2, 4)), n_sources)
    slopes = rng.choice([-1, 1], n_parents) * rng.uniform(0.7, 1.3, n_parents)
    return rng.permutation(np.pad(slopes, (0, n_sources - n_parents)))
