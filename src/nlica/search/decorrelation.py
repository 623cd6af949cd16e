"""Restoring independence where the sparsest answer has given it up.

With many variables to a source, the penalty can outbid independence for a smaller support. It
does so when one source drives all that the others drive: they take over its effect between them.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ortho_group

from nlica.model.decoder import Decoder
from nlica.model.mixing import influence, jacobians
from nlica.search.overlap import groups, told_apart
from nlica.stats.samples import mutual_information, negentropy, standardised

MOST_CORRELATION = 0.2
MOST_INFORMATION = 0.1
LINKING_CORRELATION = 0.04
LINKING_INFORMATION = 0.03
MOST_BLENDING = 0.055  # nats of negentropy that a source may lose, on average
MOST_ROWS = 4096
SIGN_ROWS = 256
REVERSAL_PRICE = 10.0  # nats, for a source whose effects cancel altogether
ANGLES = (0.2, 0.1, 0.05, 0.025)
MOST_SWEEPS = 8
MOST_DESCENTS = 9
PAIR_BUDGET = 120  # over all descents, so that a large group gets only one
FAR_COST = 0.1  # nats by which a distant rotation must beat the nearby ones
LEAST_GAIN = 0.002  # nats: below it, chance would steer


def independent_basis(
    decoder: Decoder, sources: NDArray, sharp: NDArray, rng: np.random.Generator
) -> NDArray:
    """The basis, `s = basis @ t`, of independent sources among the `sharp` ones.

    The covariance's square root is the least change that makes them uncorrelated. That leaves a
    rotation open, which sparsity has just shown that it cannot settle. A result that is much nearer
    to a Gaussian has only blended the sources, and is dropped.
    """
    basis = np.eye(sources.shape[1])
    is_apart = told_apart(influence(decoder, sources), len(sources), is_linear=False)
    for group in _dependent_groups(sources, sharp, is_apart):
        values, axes = np.linalg.eigh(np.cov(sources[:, group].T))
        root = axes * np.sqrt(np.maximum(values, 1e-3)) @ axes.T
        white = _thinned(sources, MOST_ROWS)[:, group] @ np.linalg.inv(root)
        slopes = jacobians(decoder, _thinned(sources, SIGN_ROWS))[:, :, group] @ root
        n_descents = np.clip(2 * PAIR_BUDGET // len(group) ** 2, 1, MOST_DESCENTS)
        descents = [_descend(white, slopes, ANGLES[k % 3 :], rng) for k in range(n_descents)]
        for _ in range(n_descents - 1):
            far = ortho_group.rvs(len(group), random_state=rng)
            cost, turn = _descend(white @ far, slopes @ far, ANGLES, rng)
            descents.append((cost + FAR_COST, far @ turn))
        turn = min(descents, key=lambda descent: descent[0])[1]
        if (negentropy(white @ root) - negentropy(white @ turn)).mean() < MOST_BLENDING:
            basis[np.ix_(group, group)] = root @ turn
    return basis


def _dependent_groups(sources: NDArray, sharp: NDArray, is_apart: NDArray) -> list[NDArray]:
    """Each holds a clearly dependent pair, and every source that is linked to it at all.

    A pair that the support tells apart counts only if it is correlated.
    """
    scores, chance = standardised(sources), len(sources) ** -0.5
    sizes = np.abs(scores.T @ scores / len(scores)) * (1 - np.eye(scores.shape[1]))
    information = mutual_information(sources)
    is_free = (sizes < LINKING_CORRELATION + 2 * chance) & (information < LINKING_INFORMATION)
    is_correlated = sizes > MOST_CORRELATION + chance
    is_dependent = is_correlated | (information > MOST_INFORMATION) & ~is_apart
    return [one for one in groups(is_free, sharp) if is_dependent[np.ix_(one, one)].any()]


def _thinned(rows: NDArray, most: int) -> NDArray:
    return rows[:: -(-len(rows) // most)]


def _costs(white: NDArray, slopes: NDArray) -> NDArray:
    """A blend of causes is nearer to a Gaussian than they are, and its effects reverse more often.

    Either clue alone can mislead: a curved chart has false peaks of negentropy, and many rotations
    of monotone effects are monotone too.
    """
    steady = np.abs(slopes.mean(axis=0)).sum(axis=0) / np.abs(slopes).mean(axis=0).sum(axis=0)
    return REVERSAL_PRICE * (1 - steady) - negentropy(white)


def _descend(
    white: NDArray, slopes: NDArray, angles: tuple[float, ...], rng: np.random.Generator
) -> tuple[float, NDArray]:
    """Plane rotations in a random order, down to a nearby trough: its cost, and the rotation."""
    turn, costs = np.eye(white.shape[1]), _costs(white, slopes)
    pairs = np.array(list(combinations(range(len(turn)), 2)))
    for angle in angles:
        plane = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        for _ in range(MOST_SWEEPS):
            before = costs.sum()
            for pair in rng.permutation(pairs):
                for step in (plane, plane.T):
                    moved = turn[:, pair] @ step
                    new = _costs(white @ moved, slopes @ moved)
                    if new.sum() < costs[pair].sum() - LEAST_GAIN:
                        turn[:, pair], costs[pair] = moved, new
            if costs.sum() == before:
                break
    return float(costs.sum()), turn
