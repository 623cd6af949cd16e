"""The objective, and the one way to compare two models by it. Its unit is nats a row.

objective = mean log p(x | context) over held-out rows
            − 0.0005 · entries − 0.1 · latent variables − 0.05 · flows + 2 Σⱼ log min(ρⱼ / 0.97, 1)

`entries` is a soft count of the mixing Jacobian's support. `ρⱼ` is how well a refit recovers
source `j` of a nonlinear model. Such a model can take many forms that fit alike, so it must pay
for what it cannot reproduce.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from nlica.inference.posterior import Posterior, infer, log_likelihood_given
from nlica.inference.restarts import RESTARTS
from nlica.jacobian.sparsity import sized, soft_count
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.stats.samples import rank_correlations

RESAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Scored:
    """A model, with each held-out row's latent variables and log-likelihood."""

    model: LatentModel
    latents: NDArray
    log_likelihoods: NDArray
    penalty: float

    @property
    def log_likelihood(self) -> float:
        return float(self.log_likelihoods.mean())

    @property
    def score(self) -> float:
        return float(np.nan_to_num(self.log_likelihood - self.penalty, nan=-np.inf))


@dataclass(frozen=True)
class Objective:
    """The weights of the penalties.

    Attributes:
        outlier_share: Of the rows, whose variables may be unrelated. So a few cannot decide.
        recovered: The correlation that sampling error alone leaves between a fit and a refit.
        risk: The share of resamples of the held-out blocks on which a model may lose to one of a
            simpler kind, and still be preferred.
    """

    entry_weight: float = 0.0005
    latent_weight: float = 0.1
    flow_weight: float = 0.05
    softness: float = 0.05
    outlier_share: float = 1e-3
    recovered: float = 0.97
    risk: float = 0.05

    def evaluate(self, model: LatentModel, held_out: Sample, hint: NDArray | None = None) -> Scored:
        """Of a model without dynamics. With a `hint`, every row has had its restarts already."""
        posterior = infer(model, held_out.table, hint, RESTARTS * (hint is None))
        return self._scored(model, held_out, posterior.latents, posterior.log_likelihood)

    def evaluate_given_context(
        self, model: LatentModel, split: Split, posterior: Posterior
    ) -> Scored:
        """From the posterior of all the rows, since any may be the past of a held-out one."""
        sample, rows = split.sample, split.is_held_out
        given = log_likelihood_given(sample.context, model, sample.table, posterior)
        return self._scored(model, split.held_out, posterior.latents[rows], given[rows])

    def of_leading(self, scored: Scored, count: int) -> Scored:
        """That of its first latent variables, when the others are switched off."""
        model = scored.model.rotated(np.eye(scored.model.n_latents, count))
        latents = scored.latents[:, :count]
        return Scored(model, latents, scored.log_likelihoods, self._penalty(model, latents))

    def given_refits(self, scored: Scored, refits: list[NDArray]) -> Scored:
        """With the penalty for instability, by the refit whose latent variables match best."""
        penalties = []
        for latents in refits:
            correlations = abs(
                rank_correlations(scored.latents[:, : scored.model.n_sources], latents)
            )
            matched = correlations[linear_sum_assignment(-correlations)]
            penalties.append(-2 * np.log((matched / self.recovered).clip(1e-6, 1)).sum())
        return replace(scored, penalty=scored.penalty + min(penalties, default=0))

    def beats(self, challenger: Scored, holder: Scored) -> bool:
        """Whether it scores higher and, if it is of a more flexible kind, not merely by luck.

        A curve can learn a slow log's few states by heart, and then fails on a block with a new
        one. So it must win in nearly all bootstrap resamples of the held-out blocks.
        """
        if _flexibility(challenger.model) <= _flexibility(holder.model):
            return challenger.score > holder.score
        differences = challenger.log_likelihoods - holder.log_likelihoods
        blocks = np.array_split(differences, min(Split.N_HELD_OUT_BLOCKS, len(differences)))
        gains = np.array([block.mean() for block in blocks])
        resampled = np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(axis=1)
        luck = gains.mean() - np.quantile(resampled, self.risk)
        return bool(challenger.score - luck > holder.score)

    def best(self, candidates: Iterable[Scored]) -> Scored:
        """Each must beat the best of those that are simpler."""
        in_order = sorted(candidates, key=lambda scored: _flexibility(scored.model))
        return reduce(lambda best, new: new if self.beats(new, best) else best, in_order)

    def entries(self, influence: NDArray) -> np.floating:
        return soft_count(sized(influence), self.softness).sum()

    def _scored(
        self, model: LatentModel, held_out: Sample, latents: NDArray, log_likelihoods: NDArray
    ) -> Scored:
        as_outlier = np.log(self.outlier_share) + unrelated_log_likelihoods(held_out)
        robust = np.logaddexp(np.log1p(-self.outlier_share) + log_likelihoods, as_outlier)
        return Scored(model, latents, robust, self._penalty(model, latents))

    def _penalty(self, model: LatentModel, latents: NDArray) -> float:
        entries = self.entries(model.influence(latents))
        penalty = self.entry_weight * entries + self.latent_weight * model.n_latents
        return float(penalty + self.flow_weight * bool(model.prior.flow))


def unrelated_log_likelihoods(sample: Sample) -> NDArray:
    """Each row's, if the standardised variables shared nothing."""
    squares = np.where(sample.is_censored, np.nan, sample.table.astype(float) ** 2)
    return -np.nansum(squares + np.log(2 * np.pi), axis=1) / 2 - sample.is_censored.sum(axis=1)


def _flexibility(model: LatentModel) -> int:
    if model.is_linear:
        return int(model.n_shared > 0)
    return 2
