"""From each source's confidence to its verdict, and to the groups that cannot be split."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics import reasons
from nlica.diagnostics.confidence import RELIABLE, WEIGHTS, Signs
from nlica.diagnostics.facts import Facts
from nlica.diagnostics.sentences import Sentence
from nlica.diagnostics.separation import Separation, kinds_of_evidence, separation_of
from nlica.diagnostics.stability import RECURS
from nlica.jacobian.overlap import groups


class Verdict(NamedTuple):
    """`pattern` is the `word` that it would have if each row gave the sources exactly."""

    confidence: float
    word: str
    pattern: str
    reason: Sentence
    evidence: list[str]


def judge(facts: Facts) -> tuple[list[Verdict], list[NDArray]]:
    """With the groups of ambiguous sources."""
    return verdicts_of(facts, *signs_of(facts), reasons.OF_SOURCES)


def signs_of(facts: Facts) -> tuple[Signs, Separation, list[str]]:
    separation = separation_of(facts)
    faults = [reasons.fault(facts, source) for source in range(facts.model.n_sources)]
    return Signs.of(facts, separation, np.array(faults) != ""), separation, faults


def verdicts_of(
    facts: Facts, signs: Signs, separation: Separation, faults: list[str], words: reasons.Words
) -> tuple[list[Verdict], list[NDArray]]:
    patterns, confidence = WEIGHTS.pattern(signs), WEIGHTS.confidence(signs)
    is_apart = np.any(list(separation.values()), axis=0) | np.eye(len(faults), dtype=bool)
    # A blend is worth using whole only if every refit spans it.
    is_spanned = facts.stability.together.sum(axis=0) >= RECURS * len(facts.stability.together)
    may_blend = ~is_apart & ((patterns < RELIABLE) & is_spanned & ~signs.has_fault)[:, None]

    def pattern(source: int) -> tuple[str, Sentence]:
        if patterns[source] >= RELIABLE:
            evidence = kinds_of_evidence(separation, source)
            return "reliable", reasons.trusted(facts, source, evidence, ~is_apart[source], words)
        if may_blend[source].any():
            return "ambiguous", reasons.blended(may_blend[source], words)
        return "unreliable", [faults[source]] if faults[source] else reasons.doubted(signs, source)

    def verdict(source: int) -> Verdict:
        (word, reason), error = pattern(source), signs.standard_errors[source]
        reason += [reasons.DRIFT] if facts.is_drift[source] else []
        evidence = kinds_of_evidence(separation, source) if word == "reliable" else []
        chance = confidence[source] if word == "reliable" else WEIGHTS.precise(error)
        if word == "unreliable" or chance >= RELIABLE:
            return Verdict(confidence[source], word, word, reason, evidence)
        noisy = reasons.too_noisy(error, is_log=facts.sample.context.is_ordered)
        rest = [reasons.clear_group(facts, source)] if word == "reliable" else reason
        return Verdict(confidence[source], "unreliable", word, [noisy, " ", *rest], evidence)

    sources = np.arange(len(faults))
    return [verdict(k) for k in sources.tolist()], groups(~(may_blend | may_blend.T), sources)
