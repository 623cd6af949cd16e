"""Decide the conditions that depend only on which source drives which variable."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nlica.identifiability.condition import Condition, counted, listed
from nlica.identifiability.matching import crowded_sources, match_variables
from nlica.identifiability.overlap import MAX_EXHAUSTIVE, Tally, search_groups
from nlica.identifiability.pattern import Mask, Pattern, as_pattern, shared_counts
from nlica.identifiability.sources import describe_sources, judge_sources
from nlica.identifiability.twins import Twin, find_twins

__all__ = ["check_support"]

_Names = tuple[Hashable, ...]


@dataclass(frozen=True)
class SupportConditions:
    """What a support identifies, and the conditions on it. Printing this explains them all."""

    intersection: Condition
    rank_overlap: Condition
    variability: Condition
    full_rank: Condition
    no_twin: Condition
    sources: dict[Hashable, Condition]
    groups: list[_Names]

    def __str__(self) -> str:
        conditions = [value for value in vars(self).values() if isinstance(value, Condition)]
        return "\n\n".join([describe_sources(self.sources, self.groups), *map(str, conditions)])


def check_support(support: ArrayLike | pd.DataFrame) -> SupportConditions:
    """Decide which sources a support identifies, and which of the theorems' conditions it meets.

    - `sources`: for each source by name, whether the support identifies it, even if the sources
      correlate. The answer is None if it meets Theorem 1's condition, but a blend is as sparse.
    - `groups`: the sources that are not identified, with those together that may blend.
    - `intersection` (Theorem 1, Proposition 1): no column is empty or lies inside another.
    - `rank_overlap` (Theorem 2): every group of sources drives enough variables.
    - `variability`: every two columns differ in more than one row.
    - `full_rank`: each source can be given a different variable, as an invertible map needs.
    - `no_twin`: no other linear mixing is as sparse and gives the same table.

    Each answer has `holds`, an `explanation`, and a `witness` in the support's own names.
    `rank_overlap.holds` can be None where more than 22 sources are linked by shared variables, and
    `no_twin.holds` unless rank overlap holds.

    Args:
        support: 0 and 1, or booleans, (variable, source). A data frame gives its own names.
    """
    pattern = as_pattern(support)
    rank_overlap = _rank_overlap(pattern)
    sources, groups = judge_sources(pattern)
    return SupportConditions(
        intersection=_intersection(pattern),
        rank_overlap=rank_overlap,
        variability=_variability(pattern),
        full_rank=_full_rank(pattern),
        no_twin=_no_twin(pattern, rank_overlap),
        sources=sources,
        groups=groups,
    )


def _intersection(pattern: Pattern) -> Condition:
    isolated: dict[Hashable, _Names] = {}
    nested: dict[Hashable, _Names] = {}
    for column, source in enumerate(pattern.sources):
        rows = np.flatnonzero(pattern.drives[:, column])
        hosts = [int(k) for k in np.flatnonzero(pattern.drives[rows].all(axis=0)) if k != column]
        if not rows.size:
            nested[source] = ()
        elif hosts:
            nested[source] = pattern.name_sources(hosts)
        else:
            isolated[source] = pattern.name_variables(rows[_isolating_rows(pattern.drives[rows])])
    lines = [f"The intersection condition {'fails' if nested else 'holds'}."]
    lines += [_describe_nested(*item) for item in nested.items()]
    lines += [_describe_isolated(*item) for item in isolated.items()]
    return Condition(not nested, {"isolated": isolated, "nested": nested}, "\n  ".join(lines))


def _isolating_rows(drives: Mask) -> list[int]:
    """A few rows that have only one source in common, given that all the rows do. Greedy."""
    rows: list[int] = []
    common = np.ones(drives.shape[1], dtype=bool)
    while not rows or common.sum() > 1:
        rows.append(int(drives[:, common].sum(axis=1).argmin()))
        common &= drives[rows[-1]]
    return sorted(rows)


def _describe_isolated(source: Hashable, variables: _Names) -> str:
    if len(variables) == 1:
        return f"{source} is the only source that drives {variables[0]}."
    quantifier = "both" if len(variables) == 2 else "all of"
    return f"{source} is the only source that drives {quantifier} {listed(variables)}."


def _describe_nested(source: Hashable, hosts: _Names) -> str:
    if not hosts:
        return f"{source} drives no variable: measure one that it drives alone."
    return (
        f"{source} cannot be told apart from {listed(hosts, 'or')}, which also "
        f"{'drives' if len(hosts) == 1 else 'drive'} every variable that {source} does: "
        f"measure one that depends on {source} but not on {listed(hosts, 'or')}."
    )


def _rank_overlap(pattern: Pattern) -> Condition:
    failure, undecided = search_groups(pattern.drives)
    if failure is not None:
        return _overlap_failure(pattern, failure)
    if undecided:
        sources = pattern.name_sources(np.sort(np.concatenate(undecided)))
        return Condition(
            None,
            {"undecided": sources},
            "The rank-overlap condition is undecided.\n"
            f"  No failing group was found among {listed(sources)}, but the search is complete "
            f"only up to {MAX_EXHAUSTIVE} linked sources. The condition would hold if every source "
            "drove three variables alone.",
        )
    return Condition(
        True,
        {},
        "The rank-overlap condition holds.\n"
        "  With generic coefficients, any linear blend of sources drives more variables than each "
        "of them does.",
    )


def _overlap_failure(pattern: Pattern, tally: Tally) -> Condition:
    sources, widest = pattern.name_sources(tally.group), pattern.sources[tally.widest]
    others = pattern.name_sources(tally.group[tally.group != tally.widest])
    witness = {
        "sources": sources,
        "source": widest,
        "n_driven": tally.n_driven,
        "overlap_rank": tally.overlap_rank,
        "n_driven_by_source": tally.n_widest,
    }
    return Condition(
        False,
        witness,
        "The rank-overlap condition fails.\n"
        f"  {listed(sources)} drive {counted(tally.n_driven, 'variable')} and their overlap has "
        f"rank {tally.overlap_rank}, which leaves {tally.n_driven - tally.overlap_rank}: "
        f"no more than the {tally.n_widest} of {widest} alone. To set {widest} apart in this "
        f"group, measure {counted(1 - tally.margin, 'more variable')} driven by "
        f"{listed(others, 'or')} alone.",
    )


def _variability(pattern: Pattern) -> Condition:
    shared = shared_counts(pattern.drives)
    differences = shared.diagonal() + shared.diagonal()[:, None] - 2 * shared
    alike = {}
    for pair in np.argwhere(np.triu(differences < 2, k=1)):
        rows = np.flatnonzero(pattern.drives[:, pair[0]] != pattern.drives[:, pair[1]])
        alike[pattern.name_sources(pair)] = pattern.name_variables(rows)
    lines = [f"The structural-variability condition {'fails' if alike else 'holds'}."]
    lines += [_describe_alike(*item) for item in alike.items()] or [
        "Every two sources differ in at least two variables."
    ]
    return Condition(not alike, {"alike": alike}, "\n  ".join(lines))


def _describe_alike(pair: _Names, variables: _Names) -> str:
    difference = f"differ only in {variables[0]}" if variables else "differ in no variable"
    return (
        f"{listed(pair)} {difference}: "
        f"measure {counted(2 - len(variables), 'more variable')} that just one of them drives."
    )


def _no_twin(pattern: Pattern, rank_overlap: Condition) -> Condition:
    if rank_overlap:
        return Condition(True, {}, "The support has no twin, as rank overlap holds.")
    twins = find_twins(pattern.drives)
    if not twins:
        return Condition(None, {}, "No twin was found, but only rank overlap rules one out.")
    lines = ["The support has a twin: other sources, mixed as sparsely, give the same table."]
    lines += [_describe_twin(pattern.name_sources(twin.sources), twin) for twin in twins]
    witness = {"twins": {pattern.name_sources(twin.sources): twin.kind for twin in twins}}
    return Condition(False, witness, "\n  ".join(lines))


def _describe_twin(sources: _Names, twin: Twin) -> str:
    if twin.kind == "cycle":
        return (
            f"{listed(sources)} form a cycle, which has a twin unless the mixing is clearly "
            "curved: measure a variable that just one of them drives."
        )
    when = "however curved the mixing is" if twin.is_square else "if the mixing is linear"
    return (
        f"{listed(sources)} leave so few zeros that blends of them leave as many, {when}: "
        "measure more variables that just one of them drives."
    )


def _full_rank(pattern: Pattern) -> Condition:
    crowded = crowded_sources(pattern.drives)
    if not crowded.size:
        partners = pattern.name_variables(match_variables(pattern.drives))
        return Condition(
            True,
            {"matching": dict(zip(pattern.sources, partners, strict=True))},
            "The full-rank condition holds.\n  Each source can be given a different variable.",
        )
    sources = pattern.name_sources(crowded)
    variables = pattern.name_variables(np.flatnonzero(pattern.drives[:, crowded].any(axis=1)))
    reach = f"drive only {listed(variables)}" if variables else "drives no variable"
    return Condition(
        False,
        {"sources": sources, "variables": variables},
        "The full-rank condition fails: no invertible map has this support, so none of the "
        f"theorems applies.\n  {listed(sources)} {reach}: measure another variable that depends "
        f"on {listed(sources, 'or')}.",
    )
