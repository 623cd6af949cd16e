"""Which latent variables are sources. The others are noise that the variables share."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.model.latent import LatentModel
from nlica.stats.ordering import fixed_order

STRONG = 0.02  # a share of the table's variance
COMPARABLE = 0.1  # of the strongest's share
STANDS_OUT = 1 / 3  # of all that is weaker


def is_strong(shares: NDArray, noise_variance: float) -> NDArray:
    """Which latent variables explain much, or stand out of all that is weaker.

    Real misfit has a long tail of directions, each a little weaker than the last. A weak cause
    leaves little behind it. Whatever is stronger than such a one counts too.
    """
    weaker = (shares * (shares < shares[:, None])).sum(axis=1) + noise_variance
    least = np.minimum(min(STRONG, COMPARABLE * shares.max()), STANDS_OUT * weaker)
    return shares >= shares[shares >= least].min()


def with_sources_first(
    model: LatentModel,
    table: NDArray,
    latents: NDArray,
    is_apart: NDArray,
    n_sources: int | None,
    *,
    keeps_order: bool,
) -> tuple[LatentModel, NDArray]:
    """The model with its sources first and the most influential of them first, and the permutation.

    Args:
        model: Any shared noise that it has is chosen anew.
        table: Some rows, by which each source is signed.
        latents: Those of these rows.
        is_apart: Which latent variables evidence has set apart. They are sources, however weak.
        n_sources: If given, the sources are so many of the strongest.
        keeps_order: Whether only the signs may change, as the user has named the sources.
    """
    influence = model.influence(latents)
    permutation = fixed_order(table, latents, influence)
    if keeps_order:
        permutation = np.diag(permutation.sum(axis=1))
    if n_sources is None:
        noise_variance = float(np.median(np.exp(2 * model.noise.log_level)))
        is_source = is_apart | is_strong((influence**2).mean(axis=0), noise_variance)
        permutation = permutation[:, np.argsort(-(is_source @ abs(permutation)), kind="stable")]
        n_sources = int(is_source.sum())
    return replace(model.rotated(permutation), n_shared=model.n_latents - n_sources), permutation
