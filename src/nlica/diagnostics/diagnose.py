"""From a search's result to its diagnostics."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.effects import directions, explained_shares
from nlica.diagnostics.facts import Facts
from nlica.diagnostics.parts import MORE_PARTS, judge_parts
from nlica.diagnostics.record import Diagnostics
from nlica.diagnostics.sentences import Sentence, listed
from nlica.diagnostics.stability import Stability
from nlica.diagnostics.verdicts import Verdict, judge
from nlica.jacobian.sparsity import support_of
from nlica.model.latent import JACOBIAN_ROWS
from nlica.preparation.columns import Columns
from nlica.preparation.sample import Sample
from nlica.search.parts.search import FoundParts
from nlica.search.search import Found
from nlica.stats.samples import some_of

MOST_ROWS, MOST_PAIRS = 2 * JACOBIAN_ROWS, 5
LEAST_GAIN = 0.1  # nats a row, over unrelated variables
NOTHING_SHARED = "The variables share nothing: no source explains two of them on held-out rows."


def diagnose(
    found: Found,
    sample: Sample,
    positions: NDArray,
    columns: Columns,
    names: list[str],
    support: NDArray,
    notes: list[Sentence],
) -> Diagnostics:
    """`positions` are those of the sample's rows in the table."""
    best, model, facts = found.best, found.best.model, facts_of(found, sample, positions)
    latents, stability = some_of(best.posterior.latents, MOST_ROWS), facts.stability
    sources = latents[:, : model.n_sources]
    verdicts, groups, warnings = _judged(found, facts)
    gain = max(found.by_kind.values()) - found.by_kind["unrelated"]
    if gain < LEAST_GAIN or facts.n_driven.max() < 2:
        verdicts = [Verdict(0.0, "unreliable", "unreliable", [NOTHING_SHARED], [])] * len(names)
        groups, warnings = [], [[NOTHING_SHARED]]
    in_refits = support_of(np.abs(columns.expansion) @ stability.influence).sum(axis=0)
    by_count = sorted(best.by_count.items())
    by_count = [(0, found.by_kind["unrelated"]), *by_count] if by_count else []
    return Diagnostics(
        confidence=np.array([verdict.confidence for verdict in verdicts]),
        verdicts=[verdict.word for verdict in verdicts],
        reason_parts=[verdict.reason for verdict in verdicts],
        groups=[[names[source] for source in group] for group in groups],
        stability=stability.alone,
        standard_errors=facts.standard_errors,
        support_frequency=(in_refits + support) / (len(best.refits) + 1),
        explained=explained_shares(model, latents, columns.expansion),
        directions=directions(columns.expansion @ model.sampled_jacobians(sources), support),
        is_linear=model.is_linear,
        held_out_fit=found.by_kind,
        counts=np.array([count for count, _ in by_count], int),
        count_fits=np.array([log_likelihood for _, log_likelihood in by_count], float),
        warning_parts=warnings,
        note_parts=notes,
        pattern_verdicts=[verdict.pattern for verdict in verdicts],
        evidence=[list(verdict.evidence) for verdict in verdicts],
        is_ordered=sample.context.is_ordered,
        names=names,
    )


def facts_of(found: Found, sample: Sample, positions: NDArray) -> Facts:
    best, posterior = found.best, found.best.posterior.leading(found.best.model.n_sources)
    rows, sources = (some_of(x, MOST_ROWS) for x in (sample.table, posterior.latents))
    stability = Stability.of(rows, sources, best.refits, best.refit_share)
    return Facts(best.model, posterior, stability, sample, positions)


def _judged(found: Found, facts: Facts) -> tuple[list[Verdict], list[NDArray], list[Sentence]]:
    """With the warnings. Amounts need not be independent, and those that sum to one never are."""
    if isinstance(found, FoundParts):
        warnings: list[Sentence] = [] if found.leaves_noise else [[MORE_PARTS]]
        return *judge_parts(facts, found.leeway, found.evidence), warnings
    return *judge(facts), _dependence_warnings(facts)


def _dependence_warnings(facts: Facts) -> list[Sentence]:
    pairs = np.argwhere(np.triu(facts.is_dependent))
    if not len(pairs):
        return []
    shown: Sentence = [part for pair in pairs[:MOST_PAIRS] for part in (*listed(pair), "; ")]
    shown = [*shown, "…"] if len(pairs) > MOST_PAIRS else shown[:-1]
    advice = "The true causes may not be independent, or there may be fewer of them."
    return [["Dependence is left among the sources (", *shown, f"). {advice}"]]
