"""Correlated sources, where they make the mixing clearly sparser.

A change of basis leaves a Gaussian prior's likelihood as it is, so only the support can show a
correlation. But each of its numbers can buy one zero on any table. So it must buy more exact zeros
than that or, among noisy variables, take away more of the small loadings than luck would.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.stats import f as f_distribution

from nlica.inference.posterior import Posterior, infer
from nlica.jacobian.oblique import descended, influence_in, quartimin, sparse_basis
from nlica.jacobian.overlap import has_markers
from nlica.jacobian.rotation import SOFTNESS, second_moments, sparse_rotation
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD, sized
from nlica.model.latent import JACOBIAN_ROWS, LatentModel
from nlica.model.shapes import Shapes
from nlica.preparation.sample import Split
from nlica.search.candidates import Candidate, finished
from nlica.search.effort import Effort
from nlica.search.proposals import square_root
from nlica.search.settings import Settings
from nlica.stats.samples import some_of

NOTABLE = 0.1  # a correlation, or the part of an old source in a new one
BEYOND_CHANCE = 5.0  # standard errors of a correlation
ZERO = 0.04  # an influence
ZEROS_PER_SMALL = 5  # those of a dense mixing come with as many entries that are merely small
LEAST_EIGENVALUE = 0.05  # of a correlation, below which two sources are all but one
MOST_SOURCES = 32


def with_correlation(candidate: Candidate, split: Split, effort: Effort) -> Candidate:
    """The candidate and its refits with correlated sources, if the table pays for that."""
    model, settings = candidate.model, effort.settings
    if split.sample.known is not None or not 2 <= model.n_sources <= MOST_SOURCES:
        return candidate
    frame = _Frame(model, candidate.posterior, ~split.is_held_out, model.n_sources, settings)
    basis, n_spare = frame.best_basis()
    if not n_spare:
        return candidate
    model, hint = frame.in_basis(basis)
    if not frame.is_marked:  # a noisy estimate's shape is mostly that of its variables' scales
        model = _with_shapes(model, split, hint)
    is_source = np.arange(model.n_latents) < model.n_sources
    new = finished(model, split, is_source, model.n_sources, settings.objective, hint)
    # Shapes and paces that are best told apart in the old basis may outweigh a few zeros.
    if new.scored.score + settings.zero_worth * n_spare < candidate.scored.score:
        return candidate
    rows = some_of(split.train.table, 2 * JACOBIAN_ROWS)
    refits = [_correlated(refit, rows, model.n_sources, settings) for refit in candidate.refits]
    return replace(candidate, scored=new.scored, posterior=new.posterior, refits=refits)


def _with_shapes(model: LatentModel, split: Split, hint: NDArray) -> LatentModel:
    """Learned under its Gaussian prior, since estimates under the old shapes bear their marks."""
    rows, start = split.sample.table[~split.is_held_out], hint[~split.is_held_out]
    found = infer(model.whitened(), rows, model.prior.whitened(start), 0)
    shapes = Shapes.learned(found.latents.astype(float), found.variances.clip(0, 1).mean(axis=0))
    return replace(model, prior=replace(model.prior, shapes=shapes))


def _correlated(refit: LatentModel, rows: NDArray, count: int, settings: Settings) -> LatentModel:
    """Each refit finds its own basis, or their agreement would prove nothing."""
    count = min(count, refit.n_latents)
    frame = _Frame(refit, infer(refit, rows), np.ones(len(rows), bool), count, settings)
    return frame.in_basis(frame.best_basis(is_forced=True)[0])[0]


@dataclass(frozen=True, eq=False)
class _Frame:
    """A model whose first `count` latent variables may change their basis, `old = basis @ new`."""

    model: LatentModel
    posterior: Posterior
    is_training: NDArray
    count: int
    settings: Settings

    @cached_property
    def latents(self) -> NDArray:
        return self.posterior.latents[self.is_training].astype(float)

    @cached_property
    def jacobians(self) -> NDArray:
        return self.model.sampled_jacobians(self.latents)

    @cached_property
    def errors(self) -> NDArray:
        """The mean posterior covariance: that of whole rows, scaled to the rows' own variances."""
        whitened = self.jacobians / np.exp(self.model.noise.log_level)[:, None]
        usual = np.linalg.inv(whitened.mT @ whitened + np.eye(self.model.n_latents)).mean(axis=0)
        scales = np.sqrt(self.posterior.variances.clip(0, 1).mean(axis=0) / np.diag(usual))
        return usual * np.outer(scales, scales)

    @cached_property
    def covariance(self) -> NDArray:
        return np.cov(self.latents.T) + self.errors

    @cached_property
    def moments(self) -> NDArray:
        return second_moments(self.jacobians)

    def best_basis(self, *, is_forced: bool = False) -> tuple[NDArray, int]:
        """With the zeros that it has to spare. A set of sources that earns none stays as it is."""
        basis, total = np.eye(self.model.n_latents), 0
        whole = self._proposed(np.arange(self.count))
        if self.is_marked:
            groups = [np.arange(self.count)]
        else:
            count, labels = connected_components(abs(whole[0]) > NOTABLE, directed=False)
            groups = [np.flatnonzero(labels == label) for label in range(count)]
        for group in (group for group in groups if len(group) > 1):
            block, n_spare, is_sound = whole if len(group) == self.count else self._proposed(group)
            if is_sound and (n_spare or is_forced):
                basis[np.ix_(group, group)], total = block, total + n_spare
        return basis, total

    def in_basis(self, basis: NDArray) -> tuple[LatentModel, NDArray]:
        """The model with a Gaussian prior, and all the rows' latent variables."""
        inverse, origin = np.linalg.inv(basis), self.latents.mean(axis=0)
        covariance = inverse @ self.covariance @ inverse.T
        deviations = np.sqrt(np.diag(covariance))
        basis, inverse = basis * deviations, inverse / deviations[:, None]
        labels = connected_components(basis != 0, directed=False)[1]
        correlation = covariance / np.outer(deviations, deviations) * (labels == labels[:, None])
        np.fill_diagonal(correlation, 1)
        model = self.model.reparametrised(basis, origin)
        prior = replace(model.prior, correlation=(correlation + correlation.T) / 2)
        model = replace(model, prior=prior, n_shared=self.model.n_shared)
        return model, (self.posterior.latents - origin) @ inverse.T

    @cached_property
    def is_marked(self) -> bool:
        """Whether the variables are noisy, and most follow one source, as a questionnaire's do."""
        influence = influence_in(self.moments, np.eye(self.model.n_latents, self.count))
        return self.model.is_linear and bool(has_markers(influence).mean() > 1 / 2)

    def _proposed(self, group: NDArray) -> tuple[NDArray, int, bool]:
        """A group's sparsest basis, its spare zeros, and whether its sources stay distinct."""
        root = square_root(self.covariance[np.ix_(group, group)])
        moments, now = root @ self.moments[:, group][:, :, group] @ root, np.linalg.inv(root)
        if self.is_marked:
            # Each variable counts alike (Kaiser 1958), and none has exact zeros.
            moments = moments / np.einsum("ijj->i", moments).clip(NOTABLE)[:, None, None]
            basis = descended(moments, now, [quartimin])
            is_clear = _chance_of_gain(moments, now, basis) < self.settings.correlation_chance
            least = max(NOTABLE, BEYOND_CHANCE / np.sqrt(len(self.latents)))
            n_spare = len(group) * int(
                is_clear and abs(np.triu(_correlation(basis), 1)).max() > least
            )
        else:
            rotation = sparse_rotation(moments, n_starts=1)
            basis = sparse_basis(moments, rotation, (*SOFTNESS, ZERO / 4))
            n_spare = _n_spare(moments, [now, rotation], basis)
            n_spare *= n_spare >= self.settings.least_spare_zeros
        is_sound = np.linalg.eigvalsh(_correlation(basis))[0] > LEAST_EIGENVALUE
        return root @ basis[:, linear_sum_assignment(-abs(basis))[1]], n_spare, is_sound


def _correlation(basis: NDArray) -> NDArray:
    return np.linalg.pinv(basis.T @ basis)


def _n_spare(moments: NDArray, rivals: list[NDArray], basis: NDArray) -> int:
    """The exact zeros that a basis has beyond its rivals' and beyond its notable correlations.

    Where a variable's gradient turns from row to row, a zero counts for each of its dimensions.
    """
    ranks = (np.linalg.eigvalsh(moments) > SUPPORT_THRESHOLD**2).sum(axis=1)
    new, *old = (sized(influence_in(moments, each))[ranks > 0] for each in (basis, *rivals))
    if (new < ZERO).sum() < ZEROS_PER_SMALL * ((new >= ZERO) & (new < SUPPORT_THRESHOLD)).sum():
        return 0
    # An entry of a rival that is too small for the support is not worth a correlation.
    n_old = max(ranks[ranks > 0] @ (each < SUPPORT_THRESHOLD).sum(axis=1) for each in old)
    n_numbers = (np.triu(abs(_correlation(basis)), 1) > NOTABLE).sum()
    return int(max(ranks[ranks > 0] @ (new < ZERO).sum(axis=1) - n_old - n_numbers, 0))


def _chance_of_gain(moments: NDArray, rotation: NDArray, basis: NDArray) -> float:
    """That the correlations would take so much off random cross-loadings, by an F-test."""
    squares = (influence_in(moments, each) ** 2 for each in (rotation, basis))
    before, after = (each.sum() - each.max(axis=1).sum() for each in squares)
    n_numbers = len(basis) * (len(basis) - 1) / 2
    n_left = max((len(moments) - len(basis)) * (len(basis) - 1), 1)
    ratio = (before - after) / n_numbers / max(after / n_left, 1e-12)
    return float(f_distribution.sf(ratio, n_numbers, n_left))
