"""Verdicts on parts that add up. They rest on zeros, and not on independence."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.confidence import Signs
from nlica.diagnostics.facts import Facts
from nlica.diagnostics.reasons import Words
from nlica.diagnostics.stability import RECURS
from nlica.diagnostics.verdicts import Verdict, verdicts_of

MOST_LEEWAY = 0.25  # at which a part still correlates 0.97 with itself in any other resolution
EVIDENCE = {
    "sparsity": "bands where a part is silent",
    "shape": "rows from which a part is nearly absent",
    "": "the room that non-negative amounts and components leave",
}
MORE_PARTS = (
    "These parts leave more than noise, so each may hold some of a further one: ask for more "
    "sources, and see whether they change."
)


def judge_parts(
    facts: Facts, leeway: NDArray, evidence: str
) -> tuple[list[Verdict], list[NDArray]]:
    """As `judge` does, from the `leeway` and `evidence` of `FoundParts`.

    Two parts that every resolution keeps apart differ as fully as any can, however alike they look.
    """
    is_apart = (np.maximum(leeway, leeway.T) <= MOST_LEEWAY) | bool(evidence)
    faults = [_fault(facts, part) for part in range(len(leeway))]
    kind = evidence or "sparsity"
    signs = Signs.of(facts, {kind: is_apart}, np.array(faults) != "")
    full = np.maximum(is_apart, np.eye(len(leeway)))
    signs = signs._replace(
        doubts=signs.doubts | {"dependence": np.zeros(len(leeway))},
        contrasts=dict.fromkeys(signs.contrasts, full),
    )
    remedy = "rows that lack a part, or a support that gives the bands where one is silent"
    words = Words({kind: EVIDENCE[evidence]}, "several resolutions fit alike", remedy)
    return verdicts_of(facts, signs, {kind: is_apart}, faults, words)


def _fault(facts: Facts, part: int) -> str:
    if facts.n_driven[part] < 2:
        return "It drives under two variables, as noise might: ask for fewer sources."
    if facts.stability.typical[part] < RECURS:
        return "It comes out differently when other rows are fitted. To settle it, use more rows."
    return ""
