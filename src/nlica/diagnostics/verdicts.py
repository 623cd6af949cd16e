"""A verdict for each source, with its reason."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.recurrence import Recurrence
from nlica.jacobian.rotation import second_moments
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import jacobians
from nlica.search.overlap import blend_linearly, groups, told_apart
from nlica.search.separation import Separation

LEAST_ROWS = 100
RECURS = 0.93  # the rank correlation with its match in another start
GROUP_RECURS = 0.9
MOST_STANDARD_ERROR = 0.38  # at which an estimate correlates 0.92 with the source
MOST_INFORMATION = 0.1  # nats shared with another source


class Verdict(NamedTuple):
    word: str
    reason: str


@dataclass(frozen=True, eq=False)
class Facts:
    """All that the verdicts rest on."""

    names: list[str]
    fit: Separation
    recurrence: Recurrence
    standard_errors: NDArray
    information: NDArray  # mutual, between each two sources
    known: NDArray | None

    @property
    def n_driven(self) -> NDArray:
        return (self.fit.influence > SUPPORT_THRESHOLD).sum(axis=0)

    def listed(self, sources: NDArray) -> str:
        *others, last = (self.names[source] for source in sources)
        return f"{', '.join(others)} and {last}" if others else last


def judge(facts: Facts) -> tuple[list[Verdict], list[NDArray]]:
    """The verdicts, and the groups of ambiguous sources."""
    faults = [_fault(facts, source) for source in range(len(facts.names))]
    verdicts = [Verdict("unreliable", fault) if fault else None for fault in faults]
    is_apart = _is_apart(facts)
    ambiguous = []
    for group in groups(is_apart, np.flatnonzero(facts.n_driven >= 2)):
        stable = np.array([source for source in group if not faults[source]], int)
        for source in stable:
            verdicts[source] = Verdict("ambiguous", _ambiguity(facts, source, group))
        ambiguous += [group] if len(stable) else []
    return [verdict or _on_its_own(facts, k) for k, verdict in enumerate(verdicts)], ambiguous


def _fault(facts: Facts, source: int) -> str:
    """Why a source cannot be trusted even as part of a group; empty if it can."""
    if len(facts.fit.sources) < LEAST_ROWS:
        return f"With fewer than {LEAST_ROWS} rows, it cannot be told from chance."
    if facts.n_driven[source] < 2:
        driven = "only one variable" if facts.n_driven[source] else "no variable noticeably"
        return f"It drives {driven}, so it cannot be told from noise."
    if facts.known is not None:
        stated = facts.fit.influence[facts.known[:, source] == 1, source]
        if 2 * (stated > SUPPORT_THRESHOLD).sum() < len(stated):
            return "It barely moves most of the variables that the support gives it."
    if (error := facts.standard_errors[source]) > MOST_STANDARD_ERROR:
        return f"The data do not pin it down: its standard error is {error:.0%} of its spread."
    if not len(facts.recurrence.alone):
        return "There was no second start, so nothing shows that it recurs."
    if facts.recurrence.together[:, source].max() < GROUP_RECURS:
        return _does_not_recur(facts, source)
    return ""


def _is_apart(facts: Facts) -> NDArray:
    fit = facts.fit
    is_linear = blend_linearly(second_moments(jacobians(fit.mixing.decoder, fit.sources)))
    is_apart = told_apart(fit.influence, len(fit.sources), is_linear=is_linear)
    if facts.known is not None:  # zeros that were given cannot be luck
        alone = (fit.influence > SUPPORT_THRESHOLD).T.astype(int) @ (facts.known == 0)
        is_apart |= (alone > 0) & (alone.T > 0)
    is_apart &= ~np.outer(fit.decorrelated, fit.decorrelated)
    return is_apart | fit.by_shape | fit.by_shape[:, None]


def _ambiguity(facts: Facts, source: int, group: NDArray) -> str:
    others = facts.listed(group[group != source])
    if facts.fit.decorrelated[source]:
        cause = "the sparsest answer leaves them dependent, and an independent one is not sparse"
    else:
        cause = "they drive too many of the same variables, and their shapes do not separate them"
    return f"It recurs, but may be a blend with {others}: {cause}."


def _on_its_own(facts: Facts, source: int) -> Verdict:
    recurs = facts.recurrence.alone[:, source] >= RECURS
    if not recurs.any():
        return Verdict("unreliable", _does_not_recur(facts, source))
    if len(partners := np.flatnonzero(facts.information[source] > MOST_INFORMATION)):
        return Verdict("unreliable", f"It is not independent of {facts.listed(partners)}.")
    if len(facts.names) == 1:
        apart = "there is no other source to confuse it with"
    elif facts.fit.by_shape[source]:
        apart = "its clearly non-Gaussian shape sets it apart"
    else:
        apart = "the variables that it drives set it apart"
    starts = (
        f"{recurs.sum()} of {len(recurs)} other starts" if len(recurs) > 1 else "a second start"
    )
    return Verdict(
        "reliable",
        f"It drives {facts.n_driven[source]} variables, recurs in {starts}, and {apart}.",
    )


def _does_not_recur(facts: Facts, source: int) -> str:
    nearest = facts.recurrence.alone[:, source].max()
    return f"It does not recur: its nearest match in another start correlates {nearest:.2f}."
