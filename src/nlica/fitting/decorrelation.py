"""Restoring independence where the sparsest answer has given it up.

With many variables to a source, the penalty can outbid independence for a smaller support. It
does so when one source drives all that the others drive: they take over its effect between them.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from nlica.fitting.mixing import jacobians
from nlica.fitting.overlap import groups
from nlica.fitting.statistics import mutual_information, negentropy, standardised
from nlica.maps.decoder import Decoder

MOST_CORRELATION = 0.2
LINKING_CORRELATION = 0.04
LINKING_INFORMATION = 0.03
LEAST_LINEAR_SHARE = 0.35
MOST_ROWS = 4096
SIGN_ROWS = 256
REVERSAL_PRICE = 10.0  # nats, for a source whose effects cancel altogether
ANGLES = (0.2, 0.1, 0.05, 0.025)
MOST_SWEEPS = 8
MOST_DESCENTS = 9
PAIR_BUDGET = 120  # over all descents, so that a large group gets only one
LEAST_GAIN = 0.002  # nats: below it, chance would steer


def independent_basis(
    decoder: Decoder, sources: NDArray, sharp: NDArray, rng: np.random.Generator
) -> NDArray:
    """The basis, `s = basis @ t`, of nearby independent sources among the `sharp` ones.

    The covariance's square root is the least change that makes them uncorrelated. That leaves a
    rotation open, which sparsity has just shown that it cannot settle.
    """
    basis = np.eye(sources.shape[1])
    for group in _correlated_groups(sources, sharp):
        values, axes = np.linalg.eigh(np.cov(sources[:, group].T))
        root = axes * np.sqrt(np.maximum(values, 1e-3)) @ axes.T
        white = _thinned(sources, MOST_ROWS)[:, group] @ np.linalg.inv(root)
        slopes = jacobians(decoder, _thinned(sources, SIGN_ROWS))[:, :, group] @ root
        n_descents = np.clip(2 * PAIR_BUDGET // len(group) ** 2, 1, MOST_DESCENTS)
        descents = [_descend(white, slopes, ANGLES[k % 3 :], rng) for k in range(n_descents)]
        basis[np.ix_(group, group)] = root @ min(descents, key=lambda descent: descent[0])[1]
    return basis


def _correlated_groups(sources: NDArray, sharp: NDArray) -> list[NDArray]:
    """Each holds a clearly correlated pair, and every source that is linked to it at all.

    Where correlation is only a small part of a pair's dependence, no linear change will mend it.
    """
    scores, chance = standardised(sources), len(sources) ** -0.5
    sizes = np.abs(scores.T @ scores / len(scores)) * (1 - np.eye(scores.shape[1]))
    information = mutual_information(sources)
    is_free = (sizes < LINKING_CORRELATION + 2 * chance) & (information < LINKING_INFORMATION)
    is_linear = -np.log1p(-np.minimum(sizes**2, 0.99)) / 2 > LEAST_LINEAR_SHARE * information
    is_correlated = (sizes > MOST_CORRELATION + chance) & is_linear
    return [one for one in groups(is_free, sharp) if is_correlated[np.ix_(one, one)].any()]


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
