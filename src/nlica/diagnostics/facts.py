"""What a fit shows of each source. The confidence and the verdicts rest on nothing else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.spurious import is_spurious
from nlica.diagnostics.stability import Stability
from nlica.inference.posterior import Posterior
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD, sized
from nlica.jacobian.straightness import is_straight
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.search.correlation import NOTABLE
from nlica.stats.samples import (
    coarse,
    effective_sample_size,
    is_clearly_shaped,
    is_shaped,
    mutual_information,
    rank_correlations,
)

MOST_INFORMATION = 0.1  # nats shared with another source, without a warning
CLUSTERED = 0.5  # nats of negentropy
OWN_SHARE = 0.95
DRIFT = 0.95  # a rank correlation with the row number


@dataclass(frozen=True, eq=False)
class Facts:
    """A fitted model, its refits and its rows.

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
        return np.sqrt((self.jacobians**2).mean(axis=0))

    @property
    def strengths(self) -> NDArray:
        return sized(self.influence)

    @property
    def n_driven(self) -> NDArray:
        return (self.strengths > SUPPORT_THRESHOLD).sum(axis=0)

    @cached_property
    def jacobians(self) -> NDArray:
        return self.model.sampled_jacobians(self.posterior.latents)

    @cached_property
    def effective_rows(self) -> NDArray:
        return effective_sample_size(self.posterior.latents)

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
        return is_straight(self.jacobians)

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
    def information(self) -> NDArray:
        return self._information_among(self.within_conditions)

    def _information_among(self, sources: NDArray) -> NDArray:
        return mutual_information(np.where(self.is_observed, coarse(sources), np.nan))

    @cached_property
    def is_dependent(self) -> NDArray:
        is_dependent = self.information > MOST_INFORMATION
        if not self.is_correlated.any():
            return is_dependent
        left = self._information_among(self.decorrelated(self.within_conditions))
        return is_dependent & (left > MOST_INFORMATION)

    def decorrelated(self, sources: NDArray) -> NDArray:
        """Without the prior's correlation, which is no sign of a fault."""
        latents = np.pad(sources, ((0, 0), (0, self.model.n_shared)))
        return self.model.prior.whitened(latents)[:, : self.model.n_sources]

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

    @property
    def is_curved_square(self) -> bool:
        """With no variable to spare, many curves fit, and wrong ones are nearly as sparse."""
        return len(self.influence) == self.model.n_latents and not self.model.is_linear

    @cached_property
    def n_private(self) -> NDArray:
        """How many variables each source drives strongly, and all but alone."""
        squares = self.influence**2
        least = np.maximum(OWN_SHARE * squares.sum(axis=1, keepdims=True), 1 / 2)
        return (squares > least).sum(axis=0)
