"""Which sources a fitted support tells apart, and the groups that it leaves together."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import erf
from scipy.stats import beta, binom

from nlica.jacobian.sparsity import SUPPORT_THRESHOLD

ABSENT = 0.06  # an influence between this and the support's threshold proves nothing either way
CHANCE = 0.05
LEANING = 0.3
NOISY, LEADING = 0.8, 0.6  # the sources' share of a variable's variance, and one source's of that
RIGHT_ANGLE = 0.1  # a median cosine
MOST_WANDERING = 0.08  # of a gradient's direction, in radians


def told_apart(strengths: NDArray, n_rows: float, *, is_linear: NDArray | bool) -> NDArray:
    """For each two sources, whether each drives a variable that the other leaves alone.

    `is_linear` is said of the whole mixing, or of each pair.
    """
    drives = (strengths > SUPPORT_THRESHOLD).astype(float)
    alone = drives.T @ (strengths < ABSENT)
    is_apart = (alone > 0) & (alone.T > 0)
    if np.any(is_linear):  # a rotation can always put one zero in a dense pair, and luck adds more
        zeros, leanings = _chance_of_zeros(strengths, n_rows), _chance_of_leanings(strengths)
        is_luck = (np.minimum(zeros, leanings) >= CHANCE) & (drives.T @ drives > 0)
        is_apart &= ~(is_luck & is_linear)
    return is_apart | np.eye(len(is_apart), dtype=bool)


def apart_by_exact_zeros(loadings: NDArray, n_rows: float, least_spare: int = 3) -> NDArray:
    """For each two sources of a linear mixing, whether zeros that are no accident tell them apart.

    The sparsest rotation of a dense mixing has many small loadings too, but of every size. So far
    more must lie within sampling error of 0 than just beyond it. A rotation can also make one zero
    for each pair of sources, which proves nothing, so there must be `least_spare` more, and
    more among many variables. Sources that share no variable at all need no such count.
    """
    n_sources = loadings.shape[1]
    sizes = np.abs(loadings) / np.maximum(np.linalg.norm(loadings, axis=0), 1e-12)
    norms = np.linalg.norm(sizes, axis=1)
    sizes = (sizes / np.maximum(norms, 1e-12)[:, None])[norms > norms.max() / 10]
    zero = np.clip(2.5 / np.sqrt(n_rows), 0.02, 0.15)
    is_zero, is_small = sizes < zero, abs(sizes / zero - 2.5) < 1
    n_spare = is_zero.sum() - n_sources * (n_sources - 1) / 2
    alone = (~is_zero).T.astype(int) @ is_zero
    is_clear = n_spare >= 5 * is_small.sum() + max(least_spare, len(sizes) / 3)
    share_none = (~is_zero).T.astype(int) @ ~is_zero == 0
    return (alone + alone.T > 1) & (is_clear | share_none)


def has_markers(strengths: NDArray) -> NDArray:
    """Whether each source leads three noisy variables, where more are led than luck would have it.

    A questionnaire's items have no exact zeros, but nearly all of them follow one source mostly.
    """
    squares = strengths[(strengths**2).sum(axis=1) < NOISY] ** 2
    n_variables, n_sources = squares.shape
    is_marker = squares > LEADING * squares.sum(axis=1, keepdims=True)
    is_marker &= squares > (2 * SUPPORT_THRESHOLD) ** 2
    luck = n_sources * beta.sf(LEADING, 1 / 2, max(n_sources - 1, 1) / 2)
    spent = 2 * n_sources  # the markers that a rotation can make
    chance = binom.sf(is_marker.sum() - spent - 1, max(n_variables - spent, 0), min(luck, 1))
    return (is_marker.sum(axis=0) >= 3) & (chance < CHANCE)


def blend_linearly(moments: Float[NDArray, "variable source source"]) -> NDArray:
    """For each two sources, whether each variable that they share follows one fixed blend of them.

    A saturating sensor does. A rotation can then make zeros by luck, as in a linear mixing.
    """
    squares = np.einsum("ijj->ij", moments)
    is_driven = squares > SUPPORT_THRESHOLD**2
    is_shared = is_driven[:, :, None] & is_driven[:, None]
    areas = squares[:, :, None] * squares[:, None] - moments**2
    lengths = (squares[:, :, None] + squares[:, None]) ** 2
    return (areas * is_shared).sum(axis=0) <= MOST_WANDERING**2 * (lengths * is_shared).sum(axis=0)


def have_independent_influences(jacobians: NDArray, n_rows: float) -> NDArray:
    """For each two sources, whether their columns stay orthogonal, and differ in size.

    With equal lengths, any rotation of the two would be orthogonal as well (Proposition 3).
    """
    gram = jacobians.mT @ jacobians
    squares = np.einsum("rjj->rj", gram) + 1e-12
    cosines = np.sqrt(np.median(gram**2 / squares[:, :, None] / squares[:, None], axis=0))
    sizes = np.log(squares).mean(axis=0)
    return (cosines < RIGHT_ANGLE) & (abs(sizes - sizes[:, None]) > 10 / np.sqrt(n_rows))


def _chance_of_zeros(strengths: NDArray, n_rows: float) -> NDArray:
    """That each pair of dense columns would have so many loadings within sampling error of 0."""
    zero = np.clip(3 / np.sqrt(n_rows), 0.02, ABSENT)
    drives = (strengths > SUPPORT_THRESHOLD).astype(float)
    spread = np.sqrt((strengths**2).mean(axis=1, keepdims=True)) + 1e-9
    luck = (drives * erf(zero / (spread * np.sqrt(2)))).sum(axis=0)
    union = drives.sum(axis=0)[:, None] + drives.sum(axis=0) - drives.T @ drives
    hits = drives.T @ (strengths < zero)
    return _chance(hits + hits.T, union, (luck[:, None] + luck) / np.maximum(union, 1))


def _chance_of_leanings(strengths: NDArray) -> NDArray:
    """That so many of their variables would lean this far towards one of the two."""
    drives = strengths > 2 * SUPPORT_THRESHOLD
    scaled = strengths / np.maximum(np.sqrt((strengths**2).mean(axis=0)), 1e-9)
    is_either = drives[:, :, None] | drives[:, None]
    hits = (drives[:, :, None] & (scaled[:, None] < LEANING * scaled[:, :, None])).sum(axis=0)
    return _chance(hits + hits.T, is_either.sum(axis=0), np.arctan(LEANING) / (np.pi / 4))


def _chance(hits: NDArray, n_variables: NDArray, luck: NDArray | float) -> NDArray:
    """The rotation may have spent its freedom on any one of the variables."""
    trials = np.maximum(n_variables, 1)
    return trials * binom.sf(hits - 2, trials - 1, np.minimum(luck, 0.5))


def groups(is_apart: NDArray, members: NDArray) -> list[NDArray]:
    """The sets of two or more `members` that are linked by not being told apart."""
    if not len(members):
        return []
    count, labels = connected_components(~is_apart[np.ix_(members, members)], directed=False)
    found = [members[labels == label] for label in range(count)]
    return [group for group in found if len(group) > 1]
