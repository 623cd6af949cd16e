"""Which sources a support identifies, one by one. Nothing here assumes that they are independent.

The proof of Theorem 1 lets the estimate of a source depend only on the sources that drive all its
variables. But its assumption ii excludes blends that cancel an entry, and without independence
nothing else does. So a source is called identified only if no such blend is as sparse either.
"""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from nlica.identifiability.blends import missing_variables
from nlica.identifiability.condition import Condition, counted, listed
from nlica.identifiability.matching import displacements, match_variables, reached
from nlica.identifiability.pattern import Pattern

Verdicts = dict[Hashable, Condition]
Groups = list[tuple[Hashable, ...]]


def judge_sources(pattern: Pattern) -> tuple[Verdicts, Groups]:
    """The verdict on each source, and the groups of those that are not identified."""
    missing = missing_variables(pattern.drives)
    partners = match_variables(pattern.drives)
    is_crowded = reached(partners < 0, displacements(pattern.drives, partners))
    verdicts = {
        name: _verdict(pattern, source, missing[source], is_crowded[source])
        for source, name in enumerate(pattern.sources)
    }
    rest = np.flatnonzero([not verdict for verdict in verdicts.values()])
    count, labels = connected_components(missing[np.ix_(rest, rest)], directed=False)
    return verdicts, [pattern.name_sources(rest[labels == label]) for label in range(count)]


def _verdict(pattern: Pattern, source: int, missing: NDArray, is_crowded: bool) -> Condition:
    name, driven = pattern.sources[source], pattern.drives[pattern.drives[:, source]]
    rivals = pattern.name_sources(np.flatnonzero(missing))
    witness = {"blends_with": rivals, "n_missing": int(missing.max())}
    if not len(driven):
        return Condition(
            False,
            witness | {"n_missing": 2},
            f"{name} is not identified: it drives no variable. Measure 2 that it drives alone.",
        )
    if not rivals:
        return Condition(True, witness, f"{name} is identified.")
    hosts = pattern.name_sources(np.setdiff1d(np.flatnonzero(driven.all(axis=0)), source))
    if hosts:
        finding = f"is not identified: all that it drives also depends on {listed(hosts)}"
    elif is_crowded:
        finding = "is not identified: it is one of several sources that outnumber their variables"
    else:
        finding = (
            f"is borderline: a blend with {listed(rivals, 'or')} can be as sparse, "
            "so it needs other evidence, such as independence"
        )
    advice = (
        f"Measure {counted(missing.max(), 'more variable')} driven by {name} "
        f"but not by {listed(rivals, 'or')}."
    )
    return Condition(False if hosts or is_crowded else None, witness, f"{name} {finding}. {advice}")


def describe_sources(verdicts: Verdicts, groups: Groups) -> str:
    n_identified = sum(map(bool, verdicts.values()))
    lines = [
        f"The support alone identifies {n_identified} of {counted(len(verdicts), 'source')}, "
        "with or without independence."
    ]
    lines += map(str, verdicts.values())
    lines += [
        f"{listed(group)} are a group: they may come back as blends of each other."
        for group in groups
        if len(group) > 1
    ]
    return "\n  ".join(lines)
