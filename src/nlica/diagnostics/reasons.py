"""Why a source has its verdict, and what would settle any doubt, in words for a stranger."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.confidence import WEIGHTS, Signs
from nlica.diagnostics.facts import Facts
from nlica.diagnostics.sentences import Sentence, listed
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD

LEAST_ROWS = 50  # the confidence was calibrated on no table much shorter
SLIGHT = 0.3  # what a doubt takes from the log-odds
SENSOR = "a sensor that only it drives"
REFERENCES = "rows with known values for calibrate"

DRIFT = " It drifts with the row number, so later rows may leave its range."


class Words(NamedTuple):
    """What sets a source apart, by the kind of evidence; why it may not be; and what to do then."""

    evidence: dict[str, str]
    blend: str
    remedy: str


OF_SOURCES = Words(
    evidence={
        "sparsity": "the variables that it drives",
        "shape": "the shape of its distribution",
        "pace": "its pace",
        "conditions": "how it changes with the conditions",
        "influences": "acting at right angles to the others in every row",
    },
    blend="other blends of them would fit the table as well",
    remedy=f"{SENSOR}, labels of runs in which they vary differently, or {REFERENCES}",
)
DOUBTS = {
    "instability": ("It comes out differently when other rows are fitted", "more rows"),
    "minority": ("It is only a part of what moves each of its variables", SENSOR),
    "dependence": (
        "It partly follows from stronger sources, so it may be their by-product",
        f"rows in which the causes vary separately, or {REFERENCES}",
    ),
}


def fault(facts: Facts, source: int) -> str:
    """Why it may be no cause at all, whatever else is seen; empty if there is no such reason."""
    if facts.is_observed[:, source].sum() < LEAST_ROWS:
        return _advised(f"In fewer than {LEAST_ROWS} rows it could be chance", "more rows")
    if facts.n_driven[source] < 2 and not facts.is_measured_directly(source):
        driven = "only one variable" if facts.n_driven[source] else "no variable noticeably"
        return _advised(f"It drives {driven}, as noise might", "another sensor that it drives")
    if facts.n_driven[source] >= 2 and facts.is_spurious(source):
        doubt = "Its variables wander slowly, and go together no more than unrelated ones can"
        return _advised(doubt, "a longer log, or one in which the cause is changed on purpose")
    if facts.sample.known is not None:
        stated = facts.strengths[facts.sample.known[:, source] == 1, source]
        if 2 * (stated > SUPPORT_THRESHOLD).sum() < len(stated):
            return "It barely moves most of the variables that the support gives it: check that."
    if not len(facts.stability.alone):
        return "No fit to other rows was made, to see if it comes back: give a larger n_init."
    return ""


def trusted(
    facts: Facts, source: int, evidence: list[str], is_rival: NDArray, words: Words
) -> Sentence:
    count = facts.n_driven[source]
    text = f"It drives {count} variables" if count > 1 else "It is what one variable measures"
    if is_rival.any():
        rivals, remedy = listed(np.flatnonzero(is_rival)), _advised("", words.remedy)
        return [f"{text} and stands out, but no test rules out a blend with ", *rivals, remedy]
    if not evidence:
        return [f"{text}, and stands alone. Causes that move them alike would pass for one."]
    kinds = " and by ".join(words.evidence[kind] for kind in evidence)
    return [f"{text}, and is set apart by {kinds}."]


def blended(is_rival: NDArray, words: Words) -> Sentence:
    rivals = listed(np.flatnonzero(is_rival))
    return ["It may be a blend with ", *rivals, _advised(f": {words.blend}", words.remedy)]


def doubted(signs: Signs, source: int) -> Sentence:
    """By the doubt that costs it most or, if all are slight, by its nearest rival."""
    costs = {name: cost[source] for name, cost in WEIGHTS.costs(signs).items()}
    if max(costs.values()) > SLIGHT:
        return [_advised(*DOUBTS[max(costs, key=costs.__getitem__)])]
    rival = WEIGHTS.contrast(signs)[source].argmin()
    named = listed(np.array([rival])) if rival < len(signs.has_fault) else ["the shared noise"]
    return ["It drives much the same variables as ", *named, _advised("", SENSOR)]


def too_noisy(error: float, *, is_log: bool) -> str:
    doubt = f"Noise blurs its value in each row, by {error:.0%} of its spread"
    in_time = ", or smooth, which draws on neighbouring rows" if is_log else ""
    return _advised(doubt, f"more variables that it drives, or more precise ones{in_time}")


def clear_group(facts: Facts, source: int) -> str:
    return f"Only the values are in doubt: its {facts.n_driven[source]} variables belong together."


def _advised(doubt: str, remedy: str) -> str:
    return f"{doubt}. To settle it, use {remedy}."
