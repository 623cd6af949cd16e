"""What one row says of its sources: the posterior's mode, and a Gaussian around it.

Rows lie along the last axis. A gap in the table is NaN, and has no weight. The arrays may be
JAX's or NumPy's.
"""

import math
from typing import Any, NamedTuple

from jaxtyping import Array, Float

from nlica.jacobian.inverse import inverse_and_log_determinant
from nlica.model.compiled import compiled, loop
from nlica.model.decoder import Decoder
from nlica.model.noise import TAIL, Noise, cell_energies, residuals
from nlica.model.prior import LEAST_STIFFNESS, Prior


class Gaussian(NamedTuple):
    """The posterior of a decoder that is linearised at some sources."""

    step: Float[Array, "source row"]  # from those sources to the mean
    covariance: Float[Array, "source source row"]
    log_determinant: Float[Array, " row"]  # of the precision
    weights: Float[Array, "variable row"]  # the precision of each cell


def energy(prior: Prior, table: Array, sources: Array, fitted: Array, spreads: Array) -> Array:
    """Each row's `−log p(x, s)`, less the noise's normaliser."""
    cells = cell_energies(residuals(table, fitted), spreads)
    return cells.sum(axis=0) - prior.log_density(sources).sum(axis=0)


def log_likelihood(table: Array, energies: Array, spreads: Array, local: Gaussian) -> Array:
    """Laplace's approximation of each row's `log p(x)`, given the energy at its mode."""
    xp = table.__array_namespace__()
    normaliser = (~xp.isnan(table) * xp.log(spreads * math.sqrt(2 * math.pi))).sum(axis=0)
    volume = len(local.step) * math.log(2 * math.pi) - local.log_determinant
    return volume / 2 - energies - normaliser


def gaussian(
    slope: Array, stiffness: Array, table: Array, fitted: Array, jacobian: Array, spreads: Array
) -> Gaussian:
    """One Gauss-Newton step, given the prior's `pull`. The precision is `JᵀWJ + stiffness`."""
    xp, errors = table.__array_namespace__(), residuals(table, fitted)
    weights = ~xp.isnan(table) / xp.maximum(spreads, xp.abs(errors) / TAIL) ** 2
    scaled = (jacobian * xp.sqrt(weights)[:, None]).transpose(2, 1, 0)
    gram = (scaled @ scaled.transpose(0, 2, 1)).transpose(1, 2, 0)
    precision = gram + xp.eye(len(slope), dtype=gram.dtype)[:, :, None] * stiffness
    covariance, log_determinant = inverse_and_log_determinant(precision, LEAST_STIFFNESS)
    pull = (jacobian * (weights * errors)[:, None]).sum(axis=0) + slope
    return Gaussian((covariance * pull).sum(axis=1), covariance, log_determinant, weights)


def shortened(steps: Array, limit: float) -> Array:
    """Each row's step, cut to the distance over which a linearised decoder can be trusted."""
    return steps / (abs(steps).max(axis=0) / limit).clip(1)


def improve(
    decoder: Decoder, noise: Noise, prior: Prior, table: Array, sources: Array, slack: Any = 0.0
) -> Array:
    """Take a Gauss-Newton step, a quarter of it or none: whichever leaves the least energy.

    `slack` widens the noise, which smooths the way from afar.
    """
    xp, (fitted, jacobian) = table.__array_namespace__(), decoder.linearise(sources)
    spreads = xp.hypot(noise(fitted), slack)
    step = shortened(gaussian(*prior.pull(sources), table, fitted, jacobian, spreads).step, 1.0)

    def keep_better(index: Any, best: tuple[Array, Array]) -> tuple[Array, Array]:
        moved = sources + step / 4**index
        left = energy(prior, table, moved, decoder(moved), spreads)
        return xp.where(left < best[1], moved, best[0]), xp.minimum(left, best[1])

    unmoved = sources, energy(prior, table, sources, fitted, spreads)
    return loop(2, keep_better, unmoved)[0]


class Posterior(NamedTuple):
    """A mode for each row. Twice its `surprise` is about χ², with a degree for each cell."""

    sources: Any
    variances: Any
    fitted: Any
    surprise: Any
    log_likelihood: Any


def descend(
    decoder: Decoder,
    noise: Noise,
    prior: Prior,
    table: Array,
    sources: Array,
    slack: float,
    n_steps: int,
) -> Posterior:
    """Move to a mode, with less slack at each step."""

    def step(index: Any, sources: Array) -> Array:
        extra = slack * (index < n_steps - 2) * (1 - index / (n_steps - 2)) ** 2
        return improve(decoder, noise, prior, table, sources, extra)

    sources = loop(n_steps, step, sources)
    fitted, jacobian = decoder.linearise(sources)
    spreads = noise(fitted)
    local = gaussian(*prior.pull(sources), table, fitted, jacobian, spreads)
    energies = energy(prior, table, sources, fitted, spreads)
    return Posterior(
        sources,
        local.covariance.diagonal().T,
        fitted,
        energies - (prior.entropy() - 0.5).sum(),
        log_likelihood(table, energies, spreads, local),
    )


compiled_descend = compiled(descend)
