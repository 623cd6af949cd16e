"""Laplace's approximation: a Gaussian around the mode of a row's posterior.

    E(s) = Σᵢ ρ((xᵢ − fᵢ(s)) / σᵢ) − log p(s)          the energy, which the mode minimises
    H = JᵀWJ − ∇² log p(s)                             its Gauss-Newton Hessian, the precision
    log p(x) ≈ −E(ŝ) − Σᵢ log(σᵢ√2π) − ½ log det(H / 2π)

`J` is the Jacobian of `f`, and `W` holds the cells' precisions. Rows lie along the last axis. But
for `local_gaussian`, the arrays may be JAX's or NumPy's.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Float

from nlica.inference.inverse import inverse_and_log_determinant
from nlica.model.compiled import transposed
from nlica.model.decoder import Array
from nlica.model.noise import Residuals
from nlica.model.shapes import LEAST_CURVATURE, Shapes


class Gaussian(NamedTuple):
    """The posterior under a decoder that is linearised at some latent variables."""

    step: Float[Array, "latent row"]  # from there to the mean: H⁻¹ times the descent
    descent: Float[Array, "latent row"]  # −∇E
    covariance: Float[Array, "row latent latent"]
    log_volume: Float[Array, " row"]  # log det(2π covariance)
    whitened: Float[Array, "row variable latent"]  # √W J


def energy(shapes: Shapes, latents: Array, residuals: Residuals) -> Array:
    return residuals.energies.sum(axis=0) - shapes.log_density(latents).sum(axis=0)


def log_marginal(energies: Array, residuals: Residuals, log_volume: Array) -> Array:
    """Each row's `log p(x)`."""
    return log_volume / 2 - energies - residuals.log_normaliser


def local_gaussian(
    shapes: Shapes, latents: Array, residuals: Residuals, jacobian: Array
) -> Gaussian:
    gradient, curvature = shapes.gradient_and_curvature(latents)
    roots = jnp.sqrt(residuals.weights)
    whitened = transposed(jacobian * roots[:, None], 2, 0, 1)
    precision = whitened.mT @ whitened + jnp.eye(len(gradient)) * curvature.T[:, None]
    covariance, log_determinant = inverse_and_log_determinant(precision, LEAST_CURVATURE)
    descent = times(whitened, roots * residuals.errors) + gradient
    log_volume = len(gradient) * math.log(2 * math.pi) - log_determinant
    return Gaussian(times(covariance, descent), descent, covariance, log_volume, whitened)


def variances_of(matrix: Array, covariances: Array) -> Float[Array, "latent row"]:
    """Those of `matrix @ s`, from each row's covariance of `s`."""
    return (covariances @ matrix.T * matrix.T).sum(axis=1).T


def times(matrices: Float[Array, "row m n"], vectors: Array) -> Float[Array, "n row"]:
    """Each row's vector, (m, row), times its matrix."""
    return (vectors.T[:, None] @ matrices)[:, 0].T


def clipped(steps: Array, radius: float) -> Array:
    """Each row's step, cut to the radius within which a linearised decoder can be trusted."""
    return steps / (abs(steps).max(axis=0) / radius).clip(1)
