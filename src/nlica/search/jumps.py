"""Jumps: changes of basis that gradient steps would take long to reach.

A jump only proposes. The score decides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.guided import guided_rotation, matching_order
from nlica.jacobian.rotation import FINE_SOFTNESS, second_moments, sparse_rotation
from nlica.jacobian.straightness import is_straight
from nlica.model.mixing import Mixing
from nlica.model.prior import Prior
from nlica.search.effort import Effort
from nlica.stats.components import independent_rotation
from nlica.stats.samples import is_clearly_shaped

MOST_DOUBT = 0.5  # a posterior variance above which a source's shape is mostly noise
# Noisy variables, such as a questionnaire's items, also have small loadings that are not zero.
SOFTNESS_PER_NOISE = 0.5
MANY_SOURCES = 16  # from which a curved mixing has so many zeros that all starts end alike
QUIET = 0.1  # a noise below which zeros are taken to be exact


class Jump(NamedTuple):
    """A mixing of new sources `t`, where the old ones are `origin + basis @ t`."""

    mixing: Mixing
    basis: NDArray
    origin: NDArray

    def carried(self, sources: NDArray) -> NDArray:
        return (sources - self.origin) @ np.linalg.inv(self.basis).T


def proposals(
    mixing: Mixing, sources: NDArray, doubts: NDArray, known: NDArray | None, effort: Effort
) -> list[Jump]:
    """The mixing at its sparsest and at its independent components, each with learned shapes.

    Args:
        mixing: A curved one is also proposed as it is.
        sources: Those of the training rows.
        doubts: Each source's posterior variance.
        known: Its zeros stay. Only sources with the same ones are blended, or they are set again.
        effort: For the starts of each rotation.
    """
    jacobians, sources = mixing.jacobians(sources), sources.astype(float)
    moments = second_moments(jacobians)

    def independent_basis(group: NDArray) -> NDArray:
        own, basis = moments[:, group][:, :, group], _uncorrelated(sources[:, group], doubts[group])
        white = sources[:, group] @ np.linalg.inv(basis).T
        is_free = is_straight(jacobians[:, :, group]) & (doubts[group] < MOST_DOUBT)
        if is_free.sum() > 1:
            turn = independent_rotation(white[:, is_free], effort.rng)
            basis[:, is_free] = basis[:, is_free] @ turn
            blurs = doubts[group][is_free] @ turn**2
            # Among the components that are Gaussian, sparsity still decides.
            is_free[is_free] = ~is_clearly_shaped(white[:, is_free] @ turn, blurs)
            rest = basis[:, is_free]
            basis[:, is_free] = rest @ sparsest(mixing, rest.T @ own @ rest, None, effort)
        return basis if known is None else basis[:, matching_order(own, basis, known[:, group])]

    same, sparse, independent = np.tile(np.eye(mixing.n_sources), (3, 1, 1))
    for group in (groups := blendable(known, mixing.n_sources)):
        block, own_known = np.ix_(group, group), None if known is None else known[:, group]
        sparse[block] = sparsest(mixing, moments[:, group][:, :, group], own_known, effort)
        independent[block] = independent_basis(group)
    bases = [sparse, independent] + [same] * (not mixing.is_linear)
    jumps = [shaped(mixing, sources, doubts, basis) for basis in bases]
    if known is not None and len(groups) > 1:
        free = shaped(mixing, sources, doubts, independent_basis(np.arange(mixing.n_sources)))
        masked = replace(free.mixing, decoder=free.mixing.decoder.masked(known != 0))
        jumps.append(free._replace(mixing=masked))
    return jumps


def blendable(known: NDArray | None, n_sources: int) -> list[NDArray]:
    """The groups of sources that have the same known zeros."""
    zeros = np.zeros((1, n_sources)) if known is None else known == 0
    labels = np.unique(zeros, axis=1, return_inverse=True)[1]
    return [np.flatnonzero(labels == label) for label in set(labels)]


def sparsest(mixing: Mixing, moments: NDArray, known: NDArray | None, effort: Effort) -> NDArray:
    """The rotation with the smallest support, which leaves a Gaussian prior as it is."""
    if known is not None:
        return guided_rotation(moments, known, effort.rng)
    if not mixing.is_linear or moments.shape[-1] < 2:
        n_starts = 1 if moments.shape[-1] >= MANY_SOURCES else 3
        return sparse_rotation(moments, effort.rng, n_starts=n_starts)
    level = float(np.median(np.exp(mixing.noise.log_level)))
    # Among noisy variables, each counts alike (Kaiser 1958), and no source may take over another's.
    moments = moments / np.maximum(np.einsum("ijj->i", moments), QUIET)[:, None, None]
    values, axes = np.linalg.eigh(moments.sum(axis=0) + 1e-9 * np.eye(moments.shape[-1]))
    evening = axes * (values / values.mean()) ** -min(level**4, 1 / 2) @ axes.T
    moments = evening @ moments @ evening
    least = SOFTNESS_PER_NOISE * level * min(level / QUIET, 1)
    softness = sorted({max(step, least) for step in FINE_SOFTNESS}, reverse=True)
    return sparse_rotation(moments, effort.rng, n_starts=effort.n_starts, softness=softness)


def _uncorrelated(sources: NDArray, doubts: NDArray) -> NDArray:
    """The basis of uncorrelated sources that is nearest to these."""
    values, axes = np.linalg.eigh(np.cov(sources.T) + np.diag(doubts))
    return axes * np.sqrt(values) @ axes.T


def shaped(mixing: Mixing, sources: NDArray, doubts: NDArray, basis: NDArray) -> Jump:
    """The mixing in that basis, with standardised sources, and the prior that they show."""
    origin, inverse = sources.mean(axis=0), np.linalg.inv(basis)
    sources, doubts = (sources - origin) @ inverse.T, inverse**2 @ doubts
    squares = sources.var(axis=0) + doubts
    prior, basis = Prior.learned(sources, doubts / squares), basis * np.sqrt(squares)
    return Jump(replace(mixing.reparametrised(basis, origin), prior=prior), basis, origin)
