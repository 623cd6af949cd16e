"""From a search's result to its diagnostics."""

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.effects import directions, explained_shares
from nlica.diagnostics.record import Diagnostics
from nlica.diagnostics.recurrence import Recurrence
from nlica.diagnostics.verdicts import MOST_INFORMATION, Facts, Verdict, judge
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import JACOBIAN_ROWS, jacobians
from nlica.preparation.sample import Sample
from nlica.search.found import Found
from nlica.stats.samples import mutual_information

NOTHING_SHARED = "The variables share nothing: no source fits held-out rows better than none."


def diagnose(
    found: Found,
    sample: Sample,
    names: list[str],
    expansion: NDArray,
    support: NDArray,
    notes: list[str],
    rng: np.random.Generator,
) -> Diagnostics:
    """`expansion` gives each of the table's variables in terms of the fitted ones."""
    best, evidence = found.best, found.evidence
    rows = rng.permutation(len(sample))[: 2 * JACOBIAN_ROWS]
    posterior = best.mixing.infer(sample.table[rows], hint=best.sources[rows])
    errors = np.sqrt(posterior.variances.mean(axis=0, dtype=float))
    recurrence = Recurrence.of(best, found.rivals)
    facts = Facts(names, best, recurrence, errors, mutual_information(best.sources), sample.known)
    verdicts, groups = judge(facts)
    warnings = _dependence_warnings(facts)
    if _share_nothing(found):
        verdicts, groups = [Verdict("unreliable", NOTHING_SHARED)] * len(names), []
        warnings = [NOTHING_SHARED]
    in_rivals = (np.abs(expansion) @ recurrence.influence > SUPPORT_THRESHOLD).sum(axis=0)
    decoder = best.mixing.decoder
    return Diagnostics(
        verdicts=[verdict.word for verdict in verdicts],
        reasons=[verdict.reason for verdict in verdicts],
        groups=[[names[source] for source in group] for group in groups],
        stability=recurrence.alone,
        standard_errors=errors,
        support_frequency=(in_rivals + support) / (len(found.rivals) + 1),
        explained=explained_shares(decoder, best.sources[rows], expansion, rng),
        directions=directions(expansion @ jacobians(decoder, best.sources), support),
        is_linear=best.mixing.is_linear,
        held_out_fit=found.held_out_fits,
        counts=evidence.counts if evidence else np.zeros(0, int),
        count_fits=evidence.fits if evidence else np.zeros(0),
        warnings=warnings,
        notes=notes,
    )


def _share_nothing(found: Found) -> bool:
    return found.evidence is not None and found.evidence.chosen == 0


def _dependence_warnings(facts: Facts) -> list[str]:
    pairs = np.argwhere(np.triu(facts.information > MOST_INFORMATION))
    if not len(pairs):
        return []
    listed = "; ".join(facts.listed(pair) for pair in pairs[:5]) + ("; …" if len(pairs) > 5 else "")
    return [
        f"Dependence is left among the sources ({listed}). The true causes may not be "
        "independent, or there may be fewer of them."
    ]
