"""Verdicts on parts that add up. They rest on zeros, and not on independence."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.sentences import listed
from nlica.diagnostics.verdicts import RECURS, Facts, Verdict, does_not_recur, in_most, of_values
from nlica.jacobian.overlap import groups

MOST_LEEWAY = 0.25  # at which a part still correlates 0.97 with itself in any other resolution
EVIDENCE = {
    "sparsity": "bands where a part is silent (sparsity)",
    "shape": "rows from which a part is nearly absent",
    "": "the room that non-negative amounts and components leave",
}
MORE_PARTS = (
    "These parts leave more than noise, so each may hold some of a further one: ask for more "
    "sources, and see whether they change."
)


def judge_parts(
    facts: Facts, leeway: NDArray, evidence: str
) -> tuple[list[Verdict], list[str], list[NDArray]]:
    """As `judge` does, from the `leeway` and `evidence` of `FoundParts`."""
    may_blend = (np.maximum(leeway, leeway.T) > MOST_LEEWAY) & (not evidence)
    ambiguous = groups(~may_blend, np.arange(len(leeway)))
    patterns = [_on_its_own(facts, part, evidence) for part in range(len(leeway))]
    for group in ambiguous:
        for part in group:
            cause = (
                ": several resolutions fit alike. Add rows that lack a part, or give the bands "
                "where one is silent as the support."
            )
            reason = ["It may be a blend with ", *listed(group[group != part]), cause]
            patterns[part] = Verdict("ambiguous", reason)
    verdicts = [of_values(*pair) for pair in zip(patterns, facts.standard_errors, strict=True)]
    return verdicts, [pattern.word for pattern in patterns], ambiguous


def _on_its_own(facts: Facts, part: int, evidence: str) -> Verdict:
    recurs, count = facts.stability.alone[:, part] >= RECURS, facts.n_driven[part]
    if count < 2:
        return Verdict("unreliable", ["It drives under two variables, as noise might."])
    if not in_most(recurs):
        return Verdict("unreliable", [does_not_recur(facts, part)])
    reason = f"It drives {count} variables, recurs in {recurs.sum()} of {len(recurs)} refits, and "
    if facts.model.n_sources == 1:
        return Verdict("reliable", [f"{reason}there is no other part to confuse it with."])
    reason += f"is set apart by {EVIDENCE[evidence]}."
    return Verdict("reliable", [reason], (evidence or "sparsity",))
