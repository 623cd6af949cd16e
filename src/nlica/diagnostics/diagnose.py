"""From a search's result to its diagnostics."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.effects import directions, explained_shares
from nlica.diagnostics.record import Diagnostics
from nlica.diagnostics.recurrence import Recurrence
from nlica.diagnostics.sentences import Sentence, listed
from nlica.diagnostics.verdicts import Facts, Verdict, judge
from nlica.jacobian.sparsity import support_of
from nlica.model.mixing import JACOBIAN_ROWS, Mixing
from nlica.model.posterior import Posterior
from nlica.preparation.columns import Columns
from nlica.preparation.sample import Sample
from nlica.search.plan import PLAN
from nlica.search.search import Found
from nlica.stats.samples import some_of

MOST_PAIRS = 5
NOTHING_SHARED = "The variables share nothing: no source explains two of them on held-out rows."


def diagnose(
    found: Found,
    mixing: Mixing,
    posterior: Posterior,
    sample: Sample,
    positions: NDArray,
    columns: Columns,
    names: list[str],
    support: NDArray,
    notes: list[Sentence],
) -> Diagnostics:
    """`mixing` is the kept one with its sources in order, and `posterior` that of the sample.

    `positions` are those of the sample's rows in the table.
    """
    rows, sources = (some_of(own, 2 * JACOBIAN_ROWS) for own in (sample.table, posterior.sources))
    recurrence = Recurrence.of(rows, sources, found.rivals, found.rival_share)
    facts = Facts(mixing, posterior, recurrence, sample, positions)
    (verdicts, patterns, groups), warnings = judge(facts), _dependence_warnings(facts)
    if (
        max(found.fits.values()) < found.fits["unrelated"] + PLAN.source_price
        or facts.n_driven.max() < 2
    ):
        verdicts, groups = [Verdict("unreliable", [NOTHING_SHARED])] * len(names), []
        patterns, warnings = ["unreliable"] * len(names), [[NOTHING_SHARED]]
    in_rivals = support_of(np.abs(columns.expansion) @ recurrence.influence).sum(axis=0)
    return Diagnostics(
        verdicts=[verdict.word for verdict in verdicts],
        reason_parts=[verdict.reason for verdict in verdicts],
        groups=[[names[source] for source in group] for group in groups],
        stability=recurrence.alone,
        standard_errors=facts.standard_errors,
        support_frequency=(in_rivals + support) / (len(found.rivals) + 1),
        explained=explained_shares(mixing, sources, columns.expansion),
        directions=directions(columns.expansion @ mixing.jacobians(sources), support),
        is_linear=mixing.is_linear,
        held_out_fit=found.fits,
        counts=np.array(list(found.count_fits), int),
        count_fits=np.array(list(found.count_fits.values()), float),
        warning_parts=warnings,
        note_parts=notes,
        pattern_verdicts=patterns,
        evidence=[list(verdict.evidence) for verdict in verdicts],
        is_ordered=sample.context.is_ordered,
        names=names,
    )


def _dependence_warnings(facts: Facts) -> list[Sentence]:
    pairs = np.argwhere(np.triu(facts.is_dependent))
    if not len(pairs):
        return []
    shown: Sentence = [part for pair in pairs[:MOST_PAIRS] for part in (*listed(pair), "; ")]
    shown = [*shown, "…"] if len(pairs) > MOST_PAIRS else shown[:-1]
    advice = "The true causes may not be independent, or there may be fewer of them."
    return [["Dependence is left among the sources (", *shown, f"). {advice}"]]
