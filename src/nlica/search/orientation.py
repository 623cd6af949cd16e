"""The rotation of a linear model, which its covariance leaves open.

Each kind of evidence has a rotation that suits it best, on any table. That rotation is right only
if the evidence's assumption holds, and then it shows: the sources come out far less dependent than
their blends, or with more zeros than luck gives. So a rotation is taken only as far as it
splits the sources clearly. Each group that nothing splits is put on its principal axes.

Shape and context assume independent sources. The components of a curved surface are functions of
each other, though no pair need show it, so neither counts while they share much as a whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from nlica.jacobian.oblique import descended, soft_entries
from nlica.jacobian.overlap import NOISY, apart_by_exact_zeros, has_markers
from nlica.jacobian.rotation import SOFTNESS, second_moments
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.proposals import in_basis, most_independent, sparsest, square_root
from nlica.search.settings import Settings
from nlica.stats.components import shape_contrasts
from nlica.stats.context import Context
from nlica.stats.paces import (
    autoregressive_rotation,
    context_contrasts,
    context_covariances,
    joint_diagonaliser,
)
from nlica.stats.samples import effective_sample_size, total_correlation

FEW = 12  # latent variables, which are always rotated
FAINT = 0.01  # of the strongest's variance
SHARP = 0.1  # a posterior variance
CHANCE, WEAK = 3.0, 0.3  # a correlation by chance: in standard errors, and at most
AXES_WEIGHT = 0.3  # of the log-variances, against each lagged covariance

# Of a group: a basis, and whether each two of the sources that it gives are clearly apart.
Kind = Callable[[NDArray], tuple[NDArray, NDArray]]


@dataclass
class _Frame:
    """The basis so far, `old = basis @ new`, with the latent variables and loadings in it."""

    basis: NDArray
    latents: NDArray
    loadings: NDArray
    covariance: NDArray  # of a row's posterior

    def change(self, group: NDArray, basis: NDArray) -> None:
        whole = np.eye(len(self.basis))
        whole[np.ix_(group, group)] = basis
        inverse = np.linalg.inv(whole)
        self.basis, self.loadings = self.basis @ whole, self.loadings @ whole
        self.latents = self.latents @ inverse.T
        self.covariance = inverse @ self.covariance @ inverse.T


def oriented(
    model: LatentModel,
    sample: Sample,
    n_sources: int | None,
    effort: Effort,
    *,
    seeks_evidence: bool = True,
) -> tuple[LatentModel, NDArray]:
    """A factor model in its best basis, with learned shapes, and which sources are set apart."""
    estimates, loadings = model.encoder(sample.completed.T).T.astype(float), model.decoder.slopes
    covariance = np.eye(model.n_latents) - model.encoder.slopes @ loadings
    frame = _Frame(
        np.eye(model.n_latents), estimates - estimates.mean(axis=0), loadings, covariance
    )
    frame.change(np.arange(model.n_latents), np.linalg.svd(loadings, full_matrices=False)[2].T)
    evidence = _Evidence(frame, model, sample.context, effort)
    is_apart = np.zeros(model.n_latents, bool)
    # Noisy variables have no exact zeros. Their further factors would split the wanted ones up.
    is_noisy = np.median(np.exp(2 * model.noise.log_level)) > 1 - NOISY
    leading = np.arange(n_sources if n_sources and is_noisy else _n_leading(frame))
    for group in _separated(leading, evidence.kinds if seeks_evidence else [], frame):
        is_apart[group] = len(group) == 1
        # Evidence that has set nearly all apart is the best guess for a pair that it left.
        if len(group) > 2 or 2 * len(group) >= len(leading):
            latents, loadings = frame.latents[:, group], frame.loadings[:, group]
            frame.change(group, principal_axes(latents, loadings, sample.context))
    return in_basis(model, estimates, np.diag(covariance).clip(1e-9), frame.basis).model, is_apart


def principal_axes(latents: NDArray, loadings: NDArray, context: Context) -> NDArray:
    """The rotation at which the sources' influences are orthogonal, as far as the context agrees.

    It diagonalises `log AᵀA` together with the lagged covariances and those of each condition. So
    a weak source is never blended with a strong one, and the context decides between equals.
    """
    values, axes = np.linalg.eigh(loadings.T @ loadings)
    log_gram = axes * np.log(np.maximum(values, 1e-12)) @ axes.T
    return joint_diagonaliser(
        np.array([AXES_WEIGHT * log_gram, *context_covariances(latents, context)])
    )


def _n_leading(frame: _Frame) -> int:
    """All, if even the weakest is sharply measured. A tail that fades into the noise is left."""
    variances = (frame.loadings**2).sum(axis=0)
    if frame.covariance[-1, -1] < SHARP and len(variances) <= 4 * FEW:
        return len(variances)
    return max(min(FEW, len(variances)), int((variances > FAINT * variances[0]).sum()))


def _separated(
    group: NDArray, kinds: list[Kind], frame: _Frame, spent: Kind | None = None
) -> list[NDArray]:
    """The parts of a group that no evidence can split. The kind that made a part cannot."""
    for kind in (kind for kind in kinds if kind != spent and len(group) > 1):
        basis, is_apart = kind(group)
        count, labels = connected_components(~is_apart, directed=False)
        if count > 1:
            frame.change(group, basis)
            parts = (group[labels == label] for label in range(count))
            return [leaf for part in parts for leaf in _separated(part, kinds, frame, kind)]
    return [group]


@dataclass
class _Evidence:
    frame: _Frame
    model: LatentModel
    context: Context
    effort: Effort

    @property
    def kinds(self) -> list[Kind]:
        """A few zeros can be luck, so they yield to the other kinds."""
        context = [self.by_context] if self.context.is_evidence else []
        return [partial(self.by_sparsity, per_source=2), *context, self.by_shape, self.by_sparsity]

    def by_sparsity(self, group: NDArray, per_source: int = 0) -> tuple[NDArray, NDArray]:
        """Independent sources still correlate a little in a sample, and slow ones the most.

        No right angles then give all their zeros. So the basis may lean as far as chance allows,
        if it has a further zero for each correlation.
        """
        loadings, least_spare = self.frame.loadings[:, group], max(per_source * len(group), 3)
        moments = second_moments(loadings[None])
        rotation = sparsest(self.model, moments, None, self.effort)
        if has_markers(np.abs(loadings @ rotation)).mean() > 1 / 2:
            return rotation, np.ones(rotation.shape, bool)
        n_rows = float(np.median(effective_sample_size(self.frame.latents[:, group])))
        is_apart = apart_by_exact_zeros(loadings @ rotation, n_rows, least_spare)
        if len(group) <= FEW:
            steps = [partial(soft_entries, softness=epsilon) for epsilon in SOFTNESS[1:]]
            basis = descended(moments, rotation, steps)
            correlations = np.linalg.pinv(basis.T @ basis)[np.triu_indices(len(group), 1)]
            is_freed = apart_by_exact_zeros(
                loadings @ basis, len(self.frame.latents), least_spare + len(correlations)
            )
            is_chance = abs(correlations).max() < min(CHANCE / np.sqrt(n_rows), WEAK)
            if is_chance and is_freed.sum() >= max(is_apart.sum(), 1):
                return basis, is_freed
        return rotation, is_apart

    def by_context(self, group: NDArray) -> tuple[NDArray, NDArray]:
        latents = self.frame.latents[:, group]
        within = self.context.centred(latents.T, np.ones(len(latents))).T
        covariance, posterior = np.cov(within.T), self.frame.covariance[np.ix_(group, group)]
        whitening, root = (
            np.linalg.inv(square_root(covariance)),
            square_root(covariance + posterior),
        )
        rotation = autoregressive_rotation(within @ whitening, self.context)
        # The noise has the same share of an estimate as the posterior has of the prior.
        noise = rotation.T @ np.linalg.solve(root, np.linalg.solve(root, posterior).T) @ rotation
        sources = within @ whitening @ rotation
        is_apart = context_contrasts(sources, noise, self.context) > self.settings.decisive_context
        return root @ rotation, self._if_independent(sources, is_apart)

    def by_shape(self, group: NDArray) -> tuple[NDArray, NDArray]:
        latents = self.frame.latents[:, group]
        white = latents @ np.linalg.inv(square_root(np.cov(latents.T)))
        rotation = most_independent(white)
        is_apart = shape_contrasts(sources := white @ rotation) > self.settings.decisive_shape
        return rotation, self._if_independent(sources, is_apart)

    @property
    def settings(self) -> Settings:
        return self.effort.settings

    def _if_independent(self, sources: NDArray, is_apart: NDArray) -> NDArray:
        shared = total_correlation(self.context.within_conditions(sources))
        return is_apart & (shared < self.settings.most_total_correlation)
