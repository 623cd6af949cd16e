"""Sparse linear mixtures of Gaussian sources (Proposition 1 and Theorem 2 of the paper)."""

import numpy as np
from numpy.typing import NDArray

from nlica.datasets.mixture import Mixture
from nlica.datasets.settings import Seed, random_scales, require_count, require_noise
from nlica.datasets.sparse import cycle_slopes

RINGS = 4


def make_linear_mixture(
    n_sources: int,
    n_variables: int | None = None,
    *,
    n_rows: int = 10_000,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Mixture:
    """Simulate `x = A·s + noise`, with Gaussian sources and at most two of them in a variable.

    The support always meets the intersection condition. With four variables or more for each
    source it meets the rank-overlap condition too.

    Args:
        n_sources: The number of sources, whose variances are drawn from U[0.5, 3].
        n_variables: The number of variables: at least `n_sources`, by default four times that.
        n_rows: The number of rows.
        noise: The standard deviation of Gaussian noise on each variable, whose own is 1.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows and noise.
    """
    require_count("n_sources", n_sources, minimum=1)
    n_variables = RINGS * n_sources if n_variables is None else n_variables
    require_count("n_variables", n_variables, minimum=n_sources)
    require_count("n_rows", n_rows, minimum=1)
    require_noise(noise)

    rng = np.random.default_rng(random_state)
    loadings = _random_loadings(n_sources, n_variables, rng)
    scales = random_scales(n_sources, rng)
    standard_sources = rng.normal(size=(n_rows, n_sources))
    table = standard_sources @ loadings.T + noise * rng.normal(size=(n_rows, n_variables))
    return Mixture(table, standard_sources * scales, loadings != 0)


def _random_loadings(n_sources: int, n_variables: int, rng: np.random.Generator) -> NDArray:
    rings = [_ring(n_sources, index) for index in range(-(-n_variables // n_sources))]
    support = np.vstack(rings)[:n_variables]
    loadings = support * rng.choice([-1, 1], support.shape) * rng.uniform(0.7, 1.3, support.shape)
    # Random weights could leave the first ring, and so a square mixing, all but singular.
    loadings[:n_sources] = cycle_slopes(n_sources, 0.5, rng)
    return rng.permutation(loadings / np.linalg.norm(loadings, axis=1, keepdims=True))


def _ring(n_sources: int, index: int) -> NDArray[np.bool_]:
    """A variable for each source, shared with the source a fixed number of places further on.

    After four rings, any k sources drive over k variables beyond those of any one of them. That
    outnumbers the rank of their overlap, and further rows cannot undo it.
    """
    identity = np.eye(n_sources, dtype=bool)
    if n_sources == 1 or (n_sources == 2 and index < RINGS - 1):
        return identity  # two sources are told apart only by variables that they do not share
    return identity | np.roll(identity, 1 + index % (n_sources - 1), axis=1)
