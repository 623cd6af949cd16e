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
    group = np.flatnonzero(partners < 0)[:1]
    while True:
        driven = np.flatnonzero(drives[:, group].any(axis=1))
        grown = np.union1d(group, np.flatnonzero(np.isin(partners, driven)))
        if len(grown) == len(group):
            return group
        group = grown
