"""Changes of basis that gradient steps would take long to reach. The objective picks one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from nlica.jacobian.guided import guided_rotation, matching_order
from nlica.jacobian.rotation import FINE_SOFTNESS, second_moments, sparse_rotation
from nlica.jacobian.straightness import is_straight
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes
from nlica.search.effort import Effort
from nlica.stats.components import independent_rotation
from nlica.stats.context import Context
from nlica.stats.paces import autoregressive_rotation, differ_by_condition, differ_in_pace
from nlica.stats.samples import is_clearly_shaped

MOST_VARIANCE = 0.5  # of a posterior, above which a source's shape is mostly noise
# Noisy variables, such as a questionnaire's items, also have small loadings that are not zero.
SOFTNESS_PER_NOISE = 0.5
MANY_SOURCES = 16  # from which a nonlinear mixing has so many zeros that all starts end alike
QUIET = 0.1  # a noise below which zeros are taken to be exact


class Proposal(NamedTuple):
    """A model of new latent variables `t`, where the old ones are `origin + basis @ t`."""

    model: LatentModel
    basis: NDArray
    origin: NDArray

    def transformed(self, latents: NDArray) -> NDArray:
        return (latents - self.origin) @ np.linalg.inv(self.basis).T


def proposals(
    model: LatentModel, latents: NDArray, variances: NDArray, known: NDArray | None, effort: Effort
) -> list[Proposal]:
    """The model at its sparsest and at its independent components, each with learned shapes.

    Args:
        model: A nonlinear one is also proposed as it is.
        latents: Those of the training rows.
        variances: Each one's posterior variance.
        known: Its zeros stay. Only sources with the same ones are blended, or they are set again.
        effort: For the starts of each rotation.
    """
    jacobians, latents = model.sampled_jacobians(latents), latents.astype(float)
    moments = second_moments(jacobians)

    def independent_basis(group: NDArray) -> NDArray:
        block = moments[:, group][:, :, group]
        basis = square_root(np.cov(latents[:, group].T) + np.diag(variances[group]))
        white = latents[:, group] @ np.linalg.inv(basis).T
        is_free = is_straight(jacobians[:, :, group]) & (variances[group] < MOST_VARIANCE)
        if is_free.sum() > 1:
            rotation = most_independent(white[:, is_free])
            basis[:, is_free] = basis[:, is_free] @ rotation
            rotated_variances = variances[group][is_free] @ rotation**2
            # Among the components that are Gaussian, sparsity still decides.
            is_free[is_free] = ~is_clearly_shaped(white[:, is_free] @ rotation, rotated_variances)
            rest = basis[:, is_free]
            basis[:, is_free] = rest @ sparsest(model, rest.T @ block @ rest, None, effort)
        return basis if known is None else basis[:, matching_order(block, basis, known[:, group])]

    same, sparse, independent = np.tile(np.eye(model.n_latents), (3, 1, 1))
    for group in (groups := blendable(known, model.n_latents)):
        block, its_known = np.ix_(group, group), None if known is None else known[:, group]
        sparse[block] = sparsest(model, moments[:, group][:, :, group], its_known, effort)
        independent[block] = independent_basis(group)
    bases = [sparse, independent] if model.is_linear else [sparse, independent, same]
    proposed = [in_basis(model, latents, variances, basis) for basis in bases]
    if known is not None and len(groups) > 1:
        free = in_basis(model, latents, variances, independent_basis(np.arange(model.n_latents)))
        masked = replace(free.model, decoder=free.model.decoder.masked(known != 0))
        proposed.append(free._replace(model=masked))
    return proposed


def context_basis(
    latents: NDArray,
    variances: NDArray,
    context: Context,
    known: NDArray | None,
    *,
    is_cautious: bool,
) -> NDArray:
    """The sources that their pasts and conditions predict best, uncorrelated within each condition.

    Without that constraint, a slow source could join any other at next to no cost. If it is
    cautious, those that the context does not clearly tell apart stay near to what they were.
    """
    within, basis = context.centred(latents.T, np.ones(len(latents))).T, np.eye(len(variances))
    for group in blendable(known, len(basis)):
        root = square_root(np.cov(within[:, group].T))
        white = within[:, group] @ np.linalg.inv(root)
        rotation = autoregressive_rotation(white, context)
        rotation = rotation[:, linear_sum_assignment(-np.abs(rotation))[1]]
        evidence = white @ rotation, variances[group] @ rotation**2, context
        is_apart = differ_in_pace(*evidence) | differ_by_condition(*evidence) | (not is_cautious)
        count, labels = connected_components(~is_apart, directed=False)
        for alike in (np.flatnonzero(labels == label) for label in range(count)):
            rotation[:, alike] = rotation[:, alike] @ polar(rotation[np.ix_(alike, alike)])[0].T
        basis[np.ix_(group, group)] = root @ rotation
    return basis


def blendable(known: NDArray | None, n_sources: int) -> list[NDArray]:
    """The groups of sources that have the same known zeros."""
    zeros = np.zeros((1, n_sources)) if known is None else known == 0
    labels = np.unique(zeros, axis=1, return_inverse=True)[1].ravel()  # NumPy 2.0.0 adds an axis
    return [np.flatnonzero(labels == label) for label in set(labels)]


def sparsest(
    model: LatentModel, moments: NDArray, known: NDArray | None, effort: Effort
) -> NDArray:
    """The rotation with the smallest support, which leaves a Gaussian prior as it is."""
    if known is not None:
        return guided_rotation(moments, known)
    if not model.is_linear or moments.shape[-1] < 2:
        n_starts = 1 if moments.shape[-1] >= MANY_SOURCES else 3
        return sparse_rotation(moments, n_starts=n_starts)
    level = float(np.median(np.exp(model.noise.log_level)))
    # Among noisy variables, each counts alike (Kaiser 1958), and no source may take over another's.
    moments = moments / np.maximum(np.einsum("ijj->i", moments), QUIET)[:, None, None]
    values, axes = np.linalg.eigh(moments.sum(axis=0) + 1e-9 * np.eye(moments.shape[-1]))
    evening = axes * (values / values.mean()) ** -min(level**4, 1 / 2) @ axes.T
    moments = evening @ moments @ evening
    least = SOFTNESS_PER_NOISE * level * min(level / QUIET, 1)
    softness = sorted({max(step, least) for step in FINE_SOFTNESS}, reverse=True)
    return sparse_rotation(moments, n_starts=effort.n_starts, softness=softness)


def most_independent(white: NDArray) -> NDArray:
    """The rotation to independent components, always from the same starts."""
    return independent_rotation(white, np.random.default_rng(0))


def square_root(covariance: NDArray) -> NDArray:
    """The symmetric one: the basis of uncorrelated variables that is nearest to the given ones."""
    values, axes = np.linalg.eigh(np.atleast_2d(covariance))
    return axes * np.sqrt(np.maximum(values, 1e-6)) @ axes.T


def in_basis(model: LatentModel, latents: NDArray, variances: NDArray, basis: NDArray) -> Proposal:
    """The model in that basis, with standardised latent variables and their learned shapes."""
    origin, inverse = latents.mean(axis=0), np.linalg.inv(basis)
    latents, variances = (latents - origin) @ inverse.T, inverse**2 @ variances
    squares = latents.var(axis=0) + variances
    prior, basis = Prior(Shapes.learned(latents, variances / squares)), basis * np.sqrt(squares)
    return Proposal(replace(model.reparametrised(basis, origin), prior=prior), basis, origin)
