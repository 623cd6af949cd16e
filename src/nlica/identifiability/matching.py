"""Matchings of sources to distinct variables."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from nlica.identifiability.pattern import Indices, Mask


def match_variables(drives: Mask) -> Indices:
    """In a largest matching, the variable of each source, or -1."""
    return maximum_bipartite_matching(csr_array(drives), perm_type="row")


def term_rank(drives: Mask) -> int:
    """The largest rank of a matrix with this support."""
    return int((match_variables(drives) >= 0).sum())


def crowded_sources(drives: Mask) -> Indices:
    """Sources that drive fewer variables than their number; none if the term rank is full.

    These are the ones that alternating paths reach from an unmatched source (Hall's theorem).
    """
    partners = match_variables(drives)
    first = (partners < 0) & (np.cumsum(partners < 0) == 1)
    return np.flatnonzero(reached(first, displacements(drives, partners)))


def displacements(drives: Mask, partners: Indices) -> Mask:
    """(a, b): whether source a drives the variable that is matched to source b."""
    displaces = np.zeros((len(partners),) * 2, dtype=bool)
    displaces[:, partners >= 0] = drives[partners[partners >= 0]].T
    return displaces


def reached(start: Mask, edges: Mask) -> Mask:
    """The sources of `start`, and all to which a path of (from, to) edges leads from them."""
    found, newest = start, start
    while newest.any():
        newest = edges[newest].any(axis=0) & ~found
        found = found | newest
    return found
