"""What one row says of its sources: the posterior's mode, and a Gaussian around it.

Rows lie along the last axis. A gap in the table is NaN, and has no weight. The arrays may be
JAX's or NumPy's.
"""

import math
from typing import Any, NamedTuple

from nlica.model.decoder import Array
from nlica.model.noise import cell_energies, residuals
from nlica.model.prior import Prior


def energy(prior: Prior, table: Array, sources: Array, fitted: Array, spreads: Array) -> Array:
    """Each row's `−log p(x, s)`, less the noise's normaliser."""
    cells = cell_energies(residuals(table, fitted), spreads)
    return cells.sum(axis=0) - prior.log_density(sources).sum(axis=0)


def log_likelihood(table: Array, energies: Array, spreads: Array, volumes: Array) -> Array:
    """Laplace's approximation of each row's `log p(x)`, given `log det(2π covariance)`."""
    xp = table.__array_namespace__()
    normaliser = (~xp.isnan(table) * xp.log(spreads * math.sqrt(2 * math.pi))).sum(axis=0)
    return volumes / 2 - energies - normaliser


def shortened(steps: Array, limit: float) -> Array:
    """Each row's step, cut to the distance over which a linearised decoder can be trusted."""
    return steps / (abs(steps).max(axis=0) / limit).clip(1)


class Posterior(NamedTuple):
    """A mode for each row. Twice its `surprise` is about χ², with a degree for each cell."""

    sources: Any
    variances: Any
    fitted: Any
    surprise: Any
    log_likelihood: Any
