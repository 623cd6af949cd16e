"""The pairs of correlated sources, as the command line and the report list them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

NOTICEABLE = 0.005  # less would be written as 0.00


def correlated_pairs(names: Sequence[str], correlation: Any) -> list[tuple[str, str, float]]:
    """The closest first, from a matrix or its rows."""
    places = combinations(range(len(names)), 2)
    pairs = [(names[one], names[other], float(correlation[one][other])) for one, other in places]
    noticeable = [pair for pair in pairs if abs(pair[2]) >= NOTICEABLE]
    return sorted(noticeable, key=lambda pair: -abs(pair[2]))
