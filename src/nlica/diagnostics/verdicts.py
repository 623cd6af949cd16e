"""A verdict for each source, with its reason, and one for the pattern of what it drives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.sentences import Sentence, listed
from nlica.diagnostics.spurious import LEAST_ROWS, is_spurious
from nlica.diagnostics.stability import Stability
from nlica.identifiability.twins import find_twins
from nlica.inference.posterior import Posterior
from nlica.jacobian.overlap import (
    blend_linearly,
    groups,
    has_markers,
    have_independent_influences,
    told_apart,
)
from nlica.jacobian.rotation import second_moments
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD, sized
from nlica.jacobian.straightness import is_straight
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.search.correlation import NOTABLE
from nlica.stats.paces import differ_by_condition, differ_in_pace
from nlica.stats.samples import (
    effective_sample_size,
    is_clearly_shaped,
    is_shaped,
    mutual_information,
    rank_correlations,
)

RECURS = 0.93  # the rank correlation with its match in another start
GROUP_RECURS = 0.9
MOST_STANDARD_ERROR = 0.38  # at which an estimate correlates 0.92 with the source
MOST_INFORMATION = 0.1  # nats shared with another source
CLUSTERED = 0.5  # nats of negentropy
CLEAN_ZERO = 0.02  # an influence
OWN_SHARE = 0.95
MUCH_WEAKER = 0.2
DRIFT = 0.95  # a rank correlation with the row number
EVIDENCE = {
    "sparsity": "the variables that it drives (sparsity)",
    "shape": "a clearly non-Gaussian shape",
    "pace": "its pace",
    "conditions": "how it changes with the conditions",
    "influences": "acting at right angles to the others in every row (independent influences)",
}


class Verdict(NamedTuple):
    word: str
    reason: Sentence
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Facts:
    """All that the verdicts rest on.

    Attributes:
        posterior: That of the sample's rows.
        positions: Where those rows stand in the table. A sorted table's are fitted out of order.
    """

    model: LatentModel
    posterior: Posterior
    stability: Stability
    sample: Sample
    positions: NDArray

    @cached_property
    def influence(self) -> NDArray:
        return self.model.influence(self.posterior.latents)

    @property
    def strengths(self) -> NDArray:
        return sized(self.influence)

    @property
    def n_driven(self) -> NDArray:
        return (self.strengths > SUPPORT_THRESHOLD).sum(axis=0)

    @property
    def is_much_weaker(self) -> NDArray:
        """For each two sources, whether the second is."""
        sizes = np.linalg.norm(self.influence, axis=0)
        return sizes < MUCH_WEAKER * sizes[:, None]

    @cached_property
    def is_observed(self) -> NDArray:
        """For each row and source, whether the gaps leave half of what a row can say of it.

        In other rows its estimate is mostly the prior's mean, and no evidence of anything.
        """
        has_gap = np.isnan(self.sample.table) @ (self.strengths > SUPPORT_THRESHOLD)
        explained = (1 - self.posterior.variances).clip(0, 1)
        return ~has_gap | (2 * explained >= explained.max(axis=0))

    @cached_property
    def standard_errors(self) -> NDArray:
        variances = np.maximum(self.posterior.variances, 0)
        return np.sqrt(variances.mean(axis=0, dtype=float, where=self.is_observed))

    @cached_property
    def is_straight(self) -> NDArray:
        return is_straight(self.model.sampled_jacobians(self.posterior.latents))

    @cached_property
    def is_shaped(self) -> NDArray:
        rows = np.arange(len(self.sample))
        return np.array([self.has_shape(source, rows) for source in range(self.model.n_sources)])

    def has_shape(self, source: int, order: NDArray) -> bool:
        """Whether its shape is evidence. A curve can give a blend any shape, short of clusters."""
        values = self.within_conditions[order[self.is_observed[order, source]], source]
        is_clear = is_clearly_shaped(values, self.standard_errors[source] ** 2)
        is_clear &= self.is_straight[source] and not self.is_curved_square
        return bool(is_clear or is_shaped(values, CLUSTERED))

    def is_measured_directly(self, source: int) -> bool:
        """By a variable of its own, in a shape that neither noise nor a wandering series has."""
        return bool(self.n_private[source]) and self.has_shape(source, self.positions.argsort())

    def is_spurious(self, source: int) -> bool:
        rows = self.positions.argsort()
        rows = rows[self.is_observed[rows, source]]
        driven = self.strengths[:, source] > SUPPORT_THRESHOLD
        table, residuals = (
            cells[np.ix_(rows, driven)] for cells in (self.sample.table, self.residuals)
        )
        values = self.posterior.latents[rows, source]
        return is_spurious(values, table, residuals, self.influence[driven, source])

    @cached_property
    def residuals(self) -> NDArray:
        return self.sample.table - self.posterior.predicted

    @cached_property
    def is_dependent(self) -> NDArray:
        observed = np.where(self.is_observed, self.within_conditions, np.nan)
        is_dependent = mutual_information(observed) > MOST_INFORMATION
        if not self.is_correlated.any():
            return is_dependent
        # What the prior's correlation accounts for is no sign of a fault.
        latents = np.pad(self.within_conditions, ((0, 0), (0, self.model.n_shared)))
        components = self.model.prior.whitened(latents)[:, : self.model.n_sources]
        left = mutual_information(np.where(self.is_observed, components, np.nan))
        return is_dependent & (left > MOST_INFORMATION)

    @cached_property
    def is_correlated(self) -> NDArray:
        """For each two sources, whether the prior has them so."""
        count, correlation = self.model.n_sources, self.model.prior.correlation
        if correlation is None:
            return np.zeros((count, count), bool)
        return abs(correlation[:count, :count] - np.eye(count)) > NOTABLE

    @cached_property
    def within_conditions(self) -> NDArray:
        return self.sample.context.within_conditions(self.posterior.latents)

    @cached_property
    def is_drift(self) -> NDArray:
        ticks, pairs = (
            self.sample.context.ticks,
            zip(self.posterior.latents.T, self.is_observed.T, strict=True),
        )
        trends = [rank_correlations(values[rows], ticks[rows]) for values, rows in pairs]
        return np.abs(trends) > DRIFT

    @cached_property
    def is_apart_by(self) -> dict[str, NDArray]:
        """For each kind of evidence and each two sources, whether it tells them apart."""
        # These two tests take every row, so they allow for the error of the unobserved ones too.
        variances = np.maximum(self.posterior.variances, 0).mean(axis=0, dtype=float)
        estimates = self.posterior.latents, variances, self.sample.context
        if_independent = {
            "shape": self.is_shaped | self.is_shaped[:, None],
            "pace": differ_in_pace(*estimates),
            "conditions": differ_by_condition(*estimates),
            "influences": self.is_apart_by_influences,
        }
        others = {kind: is_apart & ~self.is_correlated for kind, is_apart in if_independent.items()}
        return {"sparsity": self.is_sparsely_apart, **others}

    @property
    def is_apart_by_influences(self) -> NDArray:
        """A linear mixing can always be rotated to right angles, so only a bent one shows them."""
        jacobians = self.model.sampled_jacobians(self.posterior.latents)
        n_rows = float(np.median(effective_sample_size(self.posterior.latents)))
        is_apart = have_independent_influences(jacobians * self.sample.units[:, None], n_rows)
        return is_apart & ~self.blends_linearly

    @cached_property
    def is_sparsely_apart(self) -> NDArray:
        """For each two sources, whether the variables that they drive tell them apart."""
        n_rows = float(np.median(effective_sample_size(self.posterior.latents)))
        is_apart = told_apart(self.strengths, n_rows, is_linear=self.blends_linearly)
        is_apart &= ~self.has_twin
        if self.is_rough_square:
            drives = self.strengths > SUPPORT_THRESHOLD
            is_apart &= ~(drives.T @ drives) | np.eye(drives.shape[1], dtype=bool)
        is_apart |= np.outer(is_marked := has_markers(self.influence), is_marked)
        if self.sample.known is not None:  # zeros that were given cannot be luck
            alone = (self.strengths > SUPPORT_THRESHOLD).T.astype(int) @ (self.sample.known == 0)
            is_apart |= (alone > 0) & (alone.T > 0)
        return is_apart

    @property
    def is_curved_square(self) -> bool:
        """With no variable to spare, many curves fit, and wrong ones are nearly as sparse."""
        return len(self.influence) == self.model.n_latents and not self.model.is_linear

    @cached_property
    def is_rough_square(self) -> bool:
        zeros = self.strengths[self.strengths <= SUPPORT_THRESHOLD]
        return self.is_curved_square and bool(zeros.max(initial=0) > CLEAN_ZERO)

    @cached_property
    def blends_linearly(self) -> NDArray:
        return blend_linearly(second_moments(self.model.sampled_jacobians(self.posterior.latents)))

    @cached_property
    def has_twin(self) -> NDArray:
        """For each two sources, whether a mixing that blends them is as sparse and fits as well."""
        has_twin = np.zeros((self.model.n_sources,) * 2, bool)
        for sources, kind, is_square in find_twins(self.strengths > SUPPORT_THRESHOLD):
            group = np.ix_(sources, sources)
            has_twin[group] |= self.blends_linearly[group].all() or (
                is_square and kind == "triangle"
            )
        return has_twin & ~np.eye(len(has_twin), dtype=bool)

    @cached_property
    def n_private(self) -> NDArray:
        """How many variables each source drives strongly, and all but alone."""
        squares = self.influence**2
        least = np.maximum(OWN_SHARE * squares.sum(axis=1, keepdims=True), 1 / 2)
        return (squares > least).sum(axis=0)


def judge(facts: Facts) -> tuple[list[Verdict], list[str], list[NDArray]]:
    """The verdicts, those on the patterns, and the groups of ambiguous sources."""
    faults = [_fault(facts, source) for source in range(facts.model.n_sources)]
    found = [Verdict("unreliable", [fault]) if fault else None for fault in faults]
    # Three curves of one source pin it down, even if the others' variables all follow it too.
    ambiguous, is_pinned = [], (facts.n_private >= 3) & ~facts.is_straight
    is_apart = np.any(list(facts.is_apart_by.values()), axis=0)
    # A much weaker source that does not hold up is what a curve has left, and no cause.
    is_remnant = facts.is_much_weaker & np.array([bool(fault) for fault in faults])
    for group in groups(is_apart | is_remnant | is_remnant.T, np.flatnonzero(facts.n_driven >= 2)):
        stable = np.array(
            [source for source in group if not (faults[source] or is_pinned[source])], int
        )
        for source in stable:
            found[source] = Verdict("ambiguous", _ambiguity(facts, source, group))
        ambiguous += [group] if len(stable) else []
    patterns = [verdict or _on_its_own(facts, k) for k, verdict in enumerate(found)]
    verdicts = [of_values(*pair) for pair in zip(patterns, facts.standard_errors, strict=True)]
    return verdicts, [pattern.word for pattern in patterns], ambiguous


def of_values(pattern: Verdict, error: float) -> Verdict:
    if error <= MOST_STANDARD_ERROR or pattern.word == "unreliable":
        return pattern
    rough = f"the data do not pin it down: its standard error is {error:.0%} of its spread."
    if pattern.word == "reliable":
        reason = f"What it drives can be trusted, but in a single row {rough}"
        return Verdict("unreliable", [reason], pattern.evidence)
    return Verdict("unreliable", [*pattern.reason, f" In a single row, {rough}"])


def _fault(facts: Facts, source: int) -> str:
    """Why a source cannot be trusted even as part of a group; empty if it can."""
    if facts.is_observed[:, source].sum() < LEAST_ROWS:
        return f"With fewer than {LEAST_ROWS} rows, it cannot be told from chance."
    if facts.is_drift[source]:
        return "It is a drift: it only follows the row number, so later rows will leave its range."
    if facts.n_driven[source] < 2 and not facts.is_measured_directly(source):
        driven = "only one variable" if facts.n_driven[source] else "no variable noticeably"
        return f"It drives {driven}, so it cannot be told from noise."
    if facts.n_driven[source] >= 2 and facts.is_spurious(source):
        return "Its variables wander slowly, and go together no more than unrelated ones can."
    if facts.sample.known is not None:
        stated = facts.strengths[facts.sample.known[:, source] == 1, source]
        if 2 * (stated > SUPPORT_THRESHOLD).sum() < len(stated):
            return "It barely moves most of the variables that the support gives it."
    if not len(facts.stability.alone):
        return "There was no second start, so nothing shows that it recurs."
    if not in_most(facts.stability.together[:, source] >= GROUP_RECURS):
        return does_not_recur(facts, source)
    return ""


def in_most(recurs: NDArray) -> bool:
    return bool(2 * recurs.sum() > len(recurs))


def _ambiguity(facts: Facts, source: int, group: NDArray) -> Sentence:
    cause = "they drive too many of the same variables"
    if facts.is_rough_square:
        cause = "with as many sources as variables, a mixing that is nearly as sparse fits as well"
    if facts.has_twin[source, group].any():
        cause = "the sparsest mixing has a twin that is just as sparse and fits as well"
    others = listed(group[group != source])
    return [
        "It recurs, but may be a blend with ",
        *others,
        f": {cause}, and nothing else separates them.",
    ]


def _on_its_own(facts: Facts, source: int) -> Verdict:
    recurs = facts.stability.alone[:, source] >= RECURS
    if not in_most(recurs):
        return Verdict("unreliable", [does_not_recur(facts, source)])
    # Sparsity alone assumes nothing of how the sources depend on each other.
    is_in_doubt = facts.is_dependent & ~facts.is_much_weaker & ~facts.is_sparsely_apart
    partners = np.flatnonzero(is_in_doubt[source])
    if len(partners):
        return Verdict("unreliable", ["It is not independent of ", *listed(partners), "."])
    evidence = _evidence(facts, source)
    apart = f"is set apart by {' and by '.join(EVIDENCE[kind] for kind in evidence)}"
    apart = apart if evidence else "there is no other source to confuse it with"
    count = facts.n_driven[source]
    driven = f"drives {count} variables" if count > 1 else "is what one variable measures"
    starts = (
        f"{recurs.sum()} of {len(recurs)} other starts" if len(recurs) > 1 else "a second start"
    )
    return Verdict("reliable", [f"It {driven}, recurs in {starts}, and {apart}."], evidence)


def _evidence(facts: Facts, source: int) -> tuple[str, ...]:
    """The kinds that each set it apart from all the others or, with none, that together do."""
    is_other = np.arange(facts.model.n_sources) != source
    reach = {kind: is_apart[source, is_other] for kind, is_apart in facts.is_apart_by.items()}
    alone = tuple(kind for kind, apart in reach.items() if apart.all() and apart.any())
    partly = tuple(kind for kind, apart in reach.items() if apart.any())
    return alone or partly or ("sparsity",) * bool(is_other.any())


def does_not_recur(facts: Facts, source: int) -> str:
    matches = facts.stability.alone[:, source]
    if n_found := (matches >= RECURS).sum():
        return f"It recurs in only {n_found} of {len(matches)} other starts."
    return f"It does not recur: its nearest match in another start correlates {matches.max():.2f}."
