"""Mixtures by random coupling flows, which meet none of the paper's conditions in full."""

from typing import Literal

import numpy as np

from nlica.datasets.mixture import Mixture
from nlica.datasets.settings import Seed, random_scales, require_count


def make_volume_preserving_mixture(
    n_sources: int, *, n_rows: int = 10_000, random_state: Seed = None
) -> Mixture:
    """Simulate a random GIN flow of Gaussian sources: the paper's VP setting.

    The Jacobian's determinant is ±1, but it is not sparse, nor are its columns orthogonal.

    Args:
        n_sources: The number of sources, and of variables: at least 2.
        n_rows: The number of rows.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    return _coupling_mixture("gin", n_sources, n_rows, random_state)


def make_flow_mixture(
    n_sources: int, *, n_rows: int = 10_000, random_state: Seed = None
) -> Mixture:
    """Simulate a random GLOW flow of Gaussian sources: the paper's Base setting.

    The map is invertible, and has no other structure.

    Args:
        n_sources: The number of sources, and of variables: at least 2.
        n_rows: The number of rows.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    return _coupling_mixture("glow", n_sources, n_rows, random_state)


def _coupling_mixture(
    kind: Literal["gin", "glow"], n_sources: int, n_rows: int, random_state: Seed
) -> Mixture:
    require_count("n_sources", n_sources, minimum=2)
    require_count("n_rows", n_rows, minimum=1)
    from nlica.flows.construction import (  # loads JAX, which no other generator needs
        mix,
        random_flow,
    )

    rng = np.random.default_rng(random_state)
    flow = random_flow(kind, n_sources, rng)
    sources = random_scales(n_sources, rng) * rng.normal(size=(n_rows, n_sources))
    table = np.array(mix(flow, sources), dtype=np.float64)
    return Mixture(table, sources, np.ones((n_sources, n_sources), bool))
