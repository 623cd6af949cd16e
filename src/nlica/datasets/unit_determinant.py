"""Sparse mixtures that keep volume (Corollary 1 of the paper)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from nlica.datasets.mixture import Mixture
from nlica.datasets.networks import curved_network
from nlica.datasets.settings import Seed, random_scales, require_count
from nlica.datasets.sparse import SHORTEST_CYCLE, cycle_slopes


def make_unit_determinant_mixture(
    n_sources: int, *, n_rows: int = 10_000, balanced: bool = False, random_state: Seed = None
) -> Mixture:
    """Simulate a mixing of unit determinant whose support meets the intersection condition.

    The sources form two groups, each mixed by a linear cycle. Every source of the first also
    drives one variable of the second through a random tanh network. The Jacobian is then block
    triangular, so its determinant ignores those curves. Fewer than four sources form one group,
    and their mixing is linear.

    Args:
        n_sources: The number of variables, and of Gaussian sources with variances from U[0.5, 3].
        n_rows: The number of rows.
        balanced: Whether the two sources of a cycle's variable weigh the same. Otherwise one weighs
            half, and a twin with the same support gives the same table from other sources.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    require_count("n_sources", n_sources, minimum=1)
    require_count("n_rows", n_rows, minimum=1)
    rng = np.random.default_rng(random_state)
    n_first = max(0, min(n_sources // 2, n_sources - SHORTEST_CYCLE))
    sizes = [size for size in (n_first, n_sources - n_first) if size]
    matrix = block_diag(*(_unit_cycle(size, 1.0 if balanced else 0.5, rng) for size in sizes))
    curves = [curved_network(rng.choice([-1.0, 1.0], 1), rng) for _ in range(n_first)]
    scales = random_scales(n_sources, rng)

    sources = scales * rng.normal(size=(n_rows, n_sources))
    table, support = sources @ matrix.T, matrix != 0
    for source, curve in enumerate(curves):
        table[:, n_first + source] += curve(sources[:, [source]] / scales[source])
        support[n_first + source, source] = True
    return Mixture(table, sources, support)


def _unit_cycle(size: int, neighbour_weight: float, rng: np.random.Generator) -> NDArray:
    cycle = cycle_slopes(size, neighbour_weight, rng)
    return cycle / np.linalg.det(cycle) ** (1 / size)
