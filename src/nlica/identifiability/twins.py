"""Groups of sources that a rotation turns into others with a support no larger."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.csgraph import connected_components

from nlica.identifiability.pattern import Indices, Mask, shared_counts


class Twin(NamedTuple):
    """`kind` is "triangle" or "cycle".

    A group is square if it has as many variables, all to itself. Such a triangle has a twin
    however curved the mixing is.
    """

    sources: Indices
    kind: str
    is_square: bool


def find_twins(drives: Mask) -> list[Twin]:
    """Every group of these two kinds that is found. There may be twins of others."""
    shared = shared_counts(drives)
    differences = shared.diagonal() + shared.diagonal()[:, None] - 2 * shared
    pairs = np.argwhere(np.triu((differences < 2) & (shared > 0), k=1))
    groups = {tuple(group) for group in [*pairs, *_linked(shared > 0), *_cycles(drives)]}
    twins = []
    for group in map(np.array, sorted(groups)):
        is_driven = drives[:, group].any(axis=1)
        block = drives[:, group][is_driven]
        is_square = len(block) == len(group) and block.sum() == drives[is_driven].sum()
        # A rotation of k sources can always make k(k − 1)/2 zeros, in a triangle.
        if (~block).sum() <= len(group) * (len(group) - 1) // 2:
            twins.append(Twin(group, "triangle", is_square))
        elif _is_on_a_cycle(block).all():
            twins.append(Twin(group, "cycle", is_square))
    return twins


def _cycles(drives: Mask) -> list[Indices]:
    members = np.flatnonzero(_is_on_a_cycle(drives))
    return [members[group] for group in _linked(shared_counts(drives[:, members]) > 0)]


def _is_on_a_cycle(drives: Mask) -> Mask:
    """Take each source that drives just two variables as a link between them.

    Round a cycle of such links, the covariance leaves a quadratic equation for the weights, whose
    second root is a twin with the same support.
    """
    is_link = drives.sum(axis=0) == 2
    if is_link.any():
        links = drives[:, is_link][drives[:, is_link].any(axis=1)]
        directed = links * (3.0 - 2 * links.cumsum(axis=0))
        is_link[is_link] = np.linalg.norm(null_space(directed), axis=1) > 1e-6
    return is_link


def _linked(shares: Mask) -> list[Indices]:
    count, labels = connected_components(shares, directed=False)
    groups = (np.flatnonzero(labels == label) for label in range(count))
    return [group for group in groups if len(group) > 1]
