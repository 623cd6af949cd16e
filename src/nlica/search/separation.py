"""Independence, where sparsity falls short: in shared supports, and in correlated sources."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from nlica.jacobian.rotation import second_moments, sparse_rotation
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import Mixing, influence
from nlica.preparation.sample import Sample
from nlica.search.components import LEAST_ROWS, MOST_INFORMATION, independent_components
from nlica.search.decorrelation import independent_basis
from nlica.search.overlap import groups, told_apart
from nlica.stats.samples import mutual_information

LEAST_FLATNESS = 0.95
MOST_DOUBT = 0.2  # a posterior variance above which a source's shape is mostly noise


@dataclass(frozen=True, eq=False)
class Separation:
    """A start's sources and influence after those steps.

    Attributes:
        mixing: In a nonlinear one, the sources that are `unmixed` are still the old ones.
        unmixed: Which sources were replaced by their group's independent components.
        by_shape: Which of those are clearly not Gaussian.
        decorrelated: Which sources sparsity had left correlated with another.
    """

    mixing: Mixing
    sources: NDArray
    influence: NDArray
    unmixed: NDArray
    by_shape: NDArray
    decorrelated: NDArray

    def permuted(self, turn: NDArray) -> "Separation":
        """The same fit, after a signed permutation of its sources."""
        order = np.abs(turn).argmax(axis=0)
        flags = (own[order] for own in (self.unmixed, self.by_shape, self.decorrelated))
        mixing, sources = self.mixing.rotated(turn), self.sources @ turn
        return Separation(mixing, sources, self.influence[:, order], *flags)


def separate(mixing: Mixing, sample: Sample, rng: np.random.Generator) -> Separation:
    posterior = mixing.infer(sample.table)
    sources = posterior.sources.astype(float)
    flags = np.zeros((3, mixing.n_sources), bool)
    fit = Separation(mixing, sources, influence(mixing.decoder, sources), *flags)
    sharp = np.flatnonzero(posterior.variances.mean(axis=0) < MOST_DOUBT)
    is_fixed = np.zeros((mixing.n_sources,) * 2, bool)
    if sample.known is not None:  # a rotation must not undo the user's zeros
        is_fixed = ((sample.known == 0)[:, :, None] != (sample.known == 0)[:, None]).any(axis=0)
    is_apart = told_apart(fit.influence, len(sample), is_linear=mixing.is_linear)
    # Luck can pass for sparsity, and then shows as dependence.
    is_apart &= mutual_information(sources) < MOST_INFORMATION / 2
    tangled = groups(is_apart | is_fixed, sharp) if len(sample) >= LEAST_ROWS else []
    if mixing.is_linear:
        for group in tangled:
            fit = _rotated_to_components(fit, group, rng)
        return fit
    table = np.where(np.isnan(sample.table), posterior.fitted, sample.table)
    unmixed = fit
    for group in tangled:
        is_driven = fit.influence[:, group].max(axis=1) > SUPPORT_THRESHOLD
        effects = _effects(fit, group)[:, is_driven]
        if _is_flat(effects, len(group)):
            effects += (table - posterior.fitted)[:, is_driven]
            unmixed = _replaced_by_components(unmixed, table, effects, group, rng)
    if unmixed.unmixed.any() or sample.known is not None:
        return unmixed
    basis = independent_basis(mixing.decoder, sources, sharp, rng)
    mixing, sources = mixing.reparametrised(basis), sources @ np.linalg.inv(basis).T
    strengths = influence(mixing.decoder, sources)
    return Separation(mixing, sources, strengths, fit.unmixed, fit.by_shape, np.diag(basis) != 1)


def _rotated_to_components(fit: Separation, group: NDArray, rng: np.random.Generator) -> Separation:
    """Turn a linear mixing to its components. Among the Gaussian ones, sparsity still decides."""
    components, is_clear = independent_components(fit.sources[:, group], len(group), rng)
    if not is_clear.any():
        return fit
    own = polar(fit.sources[:, group].T @ components)[0]
    loadings = fit.mixing.decoder.slopes[:, group] @ own[:, ~is_clear]
    own[:, ~is_clear] = own[:, ~is_clear] @ sparse_rotation(second_moments(loadings[None]), rng)
    turn, by_shape = np.eye(fit.mixing.n_sources), fit.by_shape.copy()
    turn[np.ix_(group, group)], by_shape[group] = own, is_clear
    mixing = fit.mixing.rotated(turn)
    strengths = np.abs(mixing.decoder.slopes)
    return Separation(
        mixing, fit.sources @ turn, strengths, fit.unmixed, by_shape, fit.decorrelated
    )


def _replaced_by_components(
    fit: Separation, table: NDArray, effects: NDArray, group: NDArray, rng: np.random.Generator
) -> Separation:
    components, is_clear = independent_components(effects, len(group), rng)
    if not is_clear.any():
        return fit
    fit = deepcopy(fit)
    fit.sources[:, group], fit.unmixed[group], fit.by_shape[group] = components, True, is_clear
    fit.influence[:, group] = np.abs(table.T @ components / len(table))
    return fit


def _is_flat(effects: NDArray, count: int) -> bool:
    """Whether they lie near a plane. If not, linear components of them are not their causes."""
    variances = np.linalg.svd(effects - effects.mean(axis=0), compute_uv=False) ** 2
    return bool(variances[:count].sum() > LEAST_FLATNESS * variances.sum())


def _effects(fit: Separation, group: NDArray) -> NDArray:
    """The variables as they would be without noise, and with every other source at rest."""
    alone = np.zeros_like(fit.sources)
    alone[:, group] = fit.sources[:, group]
    blocks = np.array_split(alone, len(alone) // 1024 + 1)
    return np.vstack([fit.mixing.decoder(rows.T).T for rows in blocks])
