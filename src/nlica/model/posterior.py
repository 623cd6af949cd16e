"""What one row says of its sources: the posterior's mode, and a Gaussian around it.

Rows lie along the last axis. A gap in the table is NaN, and has no weight.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nlica.jacobian.inverse import inverse_and_log_determinant
from nlica.model.decoder import Decoder

# The noise is Gaussian up to this many standard deviations and has power-law tails beyond, so that
# one bad cell cannot drag a row. The tails add less than 0.1% to the density's mass.
TAIL = 3.0


class Gaussian(NamedTuple):
    """The posterior of a decoder that is linearised at some sources."""

    step: Float[Array, "source row"]  # from those sources to the mean
    covariance: Float[Array, "source source row"]
    log_determinant: Float[Array, " row"]  # of the precision
    weights: Float[Array, "variable row"]  # the precision of each cell


def residuals(table: Array, fitted: Array) -> Array:
    return jnp.where(jnp.isnan(table), 0, table - fitted)


def energy(table: Array, sources: Array, fitted: Array, noise: Array) -> Float[Array, " row"]:
    """`−log p(x, s)`, less its constants."""
    squares = (residuals(table, fitted) / noise[:, None]) ** 2
    tails = TAIL**2 * jnp.log(jnp.maximum(squares / TAIL**2, 1))
    return ((sources**2).sum(axis=0) + (jnp.minimum(squares, TAIL**2) + tails).sum(axis=0)) / 2


def log_likelihood(
    table: Array, sources: Array, fitted: Array, noise: Array, log_determinant: Array
) -> Float[Array, " row"]:
    """Laplace's approximation of `log p(x)`, given the posterior's mode."""
    normaliser = jnp.log(noise * jnp.sqrt(2 * jnp.pi)) @ ~jnp.isnan(table)
    return -energy(table, sources, fitted, noise) - normaliser - log_determinant / 2


def gaussian(
    table: Array, sources: Array, fitted: Array, jacobian: Array, noise: Array
) -> Gaussian:
    """One Gauss-Newton step, with the precision `I + JᵀWJ`."""
    errors = residuals(table, fitted)
    weights = ~jnp.isnan(table) / jnp.maximum(noise[:, None] ** 2, (errors / TAIL) ** 2)
    scaled = (jacobian * jnp.sqrt(weights)[:, None]).transpose(2, 1, 0)
    gram = (scaled @ scaled.transpose(0, 2, 1)).transpose(1, 2, 0)
    precision = gram + jnp.eye(len(sources))[:, :, None]
    covariance, log_determinant = inverse_and_log_determinant(precision)
    pull = (jacobian * (weights * errors)[:, None]).sum(axis=0) - sources
    return Gaussian((covariance * pull).sum(axis=1), covariance, log_determinant, weights)


def shortened(steps: Array, limit: float) -> Array:
    """Each row's step, cut to the distance over which a linearised decoder can be trusted."""
    return steps / jnp.maximum(jnp.abs(steps).max(axis=0) / limit, 1)


def improve(decoder: Decoder, table: Array, sources: Array, noise: Array) -> Array:
    """Take a Gauss-Newton step, a quarter of it or none: whichever leaves the least energy."""
    fitted, jacobian = decoder.linearise(sources)
    step = shortened(gaussian(table, sources, fitted, jacobian, noise).step, 1.0)
    best, least = sources, energy(table, sources, fitted, noise)
    for moved in (sources + step, sources + step / 4):
        left = energy(table, moved, decoder(moved), noise)
        best, least = jnp.where(left < least, moved, best), jnp.minimum(left, least)
    return best


class Posterior(NamedTuple):
    """A mode for each row."""

    sources: Any
    variances: Any
    fitted: Any
    energy: Any
    log_likelihood: Any


@jax.jit
def descend(
    decoder: Decoder, table: Array, sources: Array, slack: float, n_steps: int
) -> Posterior:
    """Move to a mode. `slack` widens the noise at first, which smooths the way from afar."""
    noise = jnp.exp(decoder.log_noise)

    def step(index: Array, sources: Array) -> Array:
        extra = slack * jnp.maximum(1 - index / jnp.maximum(n_steps - 2, 1), 0) ** 2
        return improve(decoder, table, sources, jnp.hypot(noise, extra))

    sources = jax.lax.fori_loop(0, n_steps, step, sources)
    fitted, jacobian = decoder.linearise(sources)
    local = gaussian(table, sources, fitted, jacobian, noise)
    return Posterior(
        sources,
        jnp.einsum("iir->ir", local.covariance),
        fitted,
        energy(table, sources, fitted, noise),
        log_likelihood(table, sources, fitted, noise, local.log_determinant),
    )
