"""What one row says of its sources: the posterior's mode, and a Gaussian around it.

Rows lie along the last axis. A gap in the table is NaN, and has no weight. But for
`gaussian`, the arrays may be JAX's or NumPy's.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Float

from nlica.model.compiled import transposed
from nlica.model.decoder import Array
from nlica.model.inverse import inverse_and_log_determinant
from nlica.model.noise import cell_energies, cell_weights, residuals
from nlica.model.prior import LEAST_STIFFNESS, Prior


class Gaussian(NamedTuple):
    """The posterior of a decoder that is linearised at some sources."""

    step: Float[Array, "source row"]  # from those sources to the mean
    pull: Float[Array, "source row"]  # downhill
    covariance: Float[Array, "row source source"]
    log_volume: Float[Array, " row"]  # log det(2π covariance)
    weights: Float[Array, "variable row"]
    scaled: Float[Array, "row variable source"]  # the Jacobian, in units of each cell's noise


def energy(prior: Prior, table: Array, sources: Array, fitted: Array, spreads: Array) -> Array:
    """Each row's `−log p(x, s)`, less the noise's normaliser."""
    cells = cell_energies(residuals(table, fitted), spreads)
    return cells.sum(axis=0) - prior.log_density(sources).sum(axis=0)


def log_likelihood(table: Array, energies: Array, spreads: Array, volumes: Array) -> Array:
    """Laplace's approximation of each row's `log p(x)`, given `log det(2π covariance)`."""
    xp = table.__array_namespace__()
    normaliser = (~xp.isnan(table) * xp.log(spreads * math.sqrt(2 * math.pi))).sum(axis=0)
    return volumes / 2 - energies - normaliser


def gaussian(
    prior: Prior, table: Array, sources: Array, fitted: Array, jacobian: Array, spreads: Array
) -> Gaussian:
    """A Gauss-Newton step in JAX. The precision is `JᵀWJ` plus the prior's stiffness."""
    errors, (slope, stiffness) = residuals(table, fitted), prior.pull(sources)
    weights = cell_weights(table, errors, spreads)
    scaled = transposed(jacobian * jnp.sqrt(weights)[:, None], 2, 0, 1)
    precision = scaled.mT @ scaled + jnp.eye(len(slope)) * stiffness.T[:, None]
    covariance, log_determinant = inverse_and_log_determinant(precision, LEAST_STIFFNESS)
    pull = times(scaled, jnp.sqrt(weights) * errors) + slope
    log_volume = len(slope) * math.log(2 * math.pi) - log_determinant
    return Gaussian(times(covariance, pull), pull, covariance, log_volume, weights, scaled)


def times(matrices: Float[Array, "row m n"], vectors: Array) -> Float[Array, "n row"]:
    """Each row's vector, (m, row), times its matrix."""
    return (vectors.T[:, None] @ matrices)[:, 0].T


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
