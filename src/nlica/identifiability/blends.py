"""Blends of sources that are as sparse as the true ones, when nothing keeps them independent.

Adding multiples of other columns to column k of a linear mixing leaves the table as it is, and
blends each of those sources with source k. With generic weights, g columns can cancel g entries.
So k's column need not grow if they drive at most g variables that k does not, and one that it does.
Such sets are read from a matching of the sources to the variables that k leaves alone
(the Dulmage-Mendelsohn decomposition), so no subsets are searched.
"""

import numpy as np
from numpy.typing import NDArray

from nlica.identifiability.matching import displacements, match_variables, reached
from nlica.identifiability.pattern import Mask, shared_counts


def missing_variables(drives: Mask) -> NDArray[np.int64]:
    """(j, k): how many more private variables keep source j from blending with k; 0, 1 or 2."""
    shares = shared_counts(drives) > 0
    missing = np.zeros(shares.shape, dtype=np.int64)
    for k, others in enumerate(~np.eye(len(shares), dtype=bool)):
        outside = drives[~drives[:, k]]
        partners = match_variables(outside)
        displaces = displacements(outside, partners)
        has_spare = np.delete(outside, partners[partners >= 0], axis=0).sum(axis=0) > 0
        is_tight = ~reached(has_spare, displaces.T)
        meets_k = reached(shares[k] & others, displaces.T)
        blends = reached(is_tight & meets_k, displaces)
        missing[:, k] = blends * (1 + reached(partners < 0, displaces))
    return missing
