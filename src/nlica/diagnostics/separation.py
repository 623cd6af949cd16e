"""Which kinds of evidence tell each two sources apart. Each result is (source, source)."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.facts import Facts
from nlica.identifiability.twins import find_twins
from nlica.jacobian.overlap import (
    blend_linearly,
    has_markers,
    have_independent_influences,
    told_apart,
)
from nlica.jacobian.rotation import second_moments
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.stats.paces import differ_by_condition, differ_in_pace

CLEAN_ZERO = 0.02  # an influence

Separation = dict[str, NDArray]  # by the kind of evidence


def separation_of(facts: Facts) -> Separation:
    blends_linearly = blend_linearly(second_moments(facts.jacobians))
    n_rows = float(np.median(facts.effective_rows))
    # These two tests take every row, so they allow for the error of the unobserved ones too.
    variances = np.maximum(facts.posterior.variances, 0).mean(axis=0, dtype=float)
    estimates = facts.posterior.latents, variances, facts.sample.context
    # A linear mixing can always be rotated to right angles, so only a bent one shows them.
    jacobians = facts.jacobians * facts.sample.units[:, None]
    if_independent = {
        "shape": facts.is_shaped | facts.is_shaped[:, None],
        "pace": differ_in_pace(*estimates),
        "conditions": differ_by_condition(*estimates),
        "influences": have_independent_influences(jacobians, n_rows) & ~blends_linearly,
    }
    others = {kind: is_apart & ~facts.is_correlated for kind, is_apart in if_independent.items()}
    return {"sparsity": apart_by_sparsity(facts, blends_linearly, n_rows), **others}


def apart_by_sparsity(facts: Facts, blends_linearly: NDArray, n_rows: float) -> NDArray:
    drives = facts.strengths > SUPPORT_THRESHOLD
    is_apart = told_apart(facts.strengths, n_rows, is_linear=blends_linearly)
    is_apart &= ~_have_twin(drives, blends_linearly)
    if facts.is_curved_square and facts.strengths[~drives].max(initial=0) > CLEAN_ZERO:
        is_apart &= ~(drives.T @ drives) | np.eye(drives.shape[1], dtype=bool)
    is_apart |= np.outer(is_marked := has_markers(facts.influence), is_marked)
    if facts.sample.known is not None:  # zeros that were given cannot be luck
        alone = drives.T.astype(int) @ (facts.sample.known == 0)
        is_apart |= (alone > 0) & (alone.T > 0)
    return is_apart


def kinds_of_evidence(separation: Separation, source: int) -> list[str]:
    """Those that each set a source apart from all the others or, with none, that together do."""
    reach = {kind: np.delete(is_apart[source], source) for kind, is_apart in separation.items()}
    partly = [kind for kind, is_apart in reach.items() if is_apart.any()]
    return [kind for kind in partly if reach[kind].all()] or partly


def _have_twin(drives: NDArray, blends_linearly: NDArray) -> NDArray:
    """Whether a mixing that blends them is as sparse, and fits as well."""
    have_twin = np.zeros(blends_linearly.shape, bool)
    for sources, kind, is_square in find_twins(drives):
        group = np.ix_(sources, sources)
        have_twin[group] |= blends_linearly[group].all() or (is_square and kind == "triangle")
    return have_twin & ~np.eye(len(have_twin), dtype=bool)
