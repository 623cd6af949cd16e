"""A nonlinear model in training. Gradient steps refine it, and proposals change its basis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import Posterior, infer, map_estimate
from nlica.inference.restarts import RESTARTS
from nlica.jacobian.rotation import second_moments
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, everything, finished
from nlica.search.chunks import BATCH_ROWS, CHUNK_STEPS
from nlica.search.effort import Effort
from nlica.search.proposals import proposals, sparsest
from nlica.search.regression import encoder_of, with_simulated_rows
from nlica.search.settings import Stage
from nlica.search.training import train
from nlica.selection.objective import Objective, Scored, unrelated_log_likelihoods
from nlica.stats.samples import some_of

PROBED_ROWS = 512
ENTRY_SHARE = 0.06  # of what a variable gains from the model


@dataclass(frozen=True, eq=False)
class Run:
    """A model, the rows that it trains on with their latent variables, and what judges it."""

    model: LatentModel
    latents: NDArray
    sample: Sample
    held_out: Sample
    objective: Objective
    losses: tuple[float, ...] = ()

    @classmethod
    def of(
        cls,
        model: LatentModel,
        sample: Sample,
        held_out: Sample,
        effort: Effort,
        hint: NDArray | None = None,
    ) -> "Run":
        latents = map_estimate(model, sample.table, hint, 1)
        return cls(model, latents, sample, held_out, effort.settings.objective)

    @cached_property
    def scored(self) -> Scored:
        return self.objective.evaluate(self.model, self.held_out)

    @property
    def n_steps(self) -> int:
        return CHUNK_STEPS * len(self.losses)

    @property
    def variances(self) -> NDArray:
        """Each latent variable's mean posterior variance, which is 1 for one out of use."""
        return self._probe[1].variances.mean(axis=0)

    @property
    def shares(self) -> NDArray:
        """About the share of the table's variance that each latent variable explains."""
        return (self.model.influence(self.latents) ** 2).mean(axis=0)

    @property
    def known(self) -> NDArray | None:
        return self.sample.known_for(self.model.n_latents)

    def trained(self, stage: Stage, effort: Effort, n_active: int | None = None) -> "Run":
        """After a stage of a start. Sources past `n_active` are switched off, and keep the shapes.

        A start weighs an entry more than the objective does, to be drawn to a sparse answer. A
        fixed weight would not matter on a clean table, and would erase entries of a square one.
        """
        rows, posterior = self._probe
        gain = np.median(posterior.log_likelihood - unrelated_log_likelihoods(self.sample[rows]))
        weight = np.clip(
            ENTRY_SHARE * gain / self.sample.n_variables, *effort.settings.entry_weights
        )
        is_active = np.arange(self.model.n_latents) < (n_active or np.inf)
        run = self._trained(stage, np.where(is_active, weight, np.inf), effort)
        return run.encoded(effort, effort.settings.encoder_shares[0])

    def polished(self, effort: Effort) -> "Run":
        """After the last stage, in which an entry weighs just enough to prevent overfitting."""
        settings = effort.settings
        weight = np.clip(settings.polish_entry_weight / len(self.sample), *settings.entry_weights)
        return self._trained(settings.polish, weight, effort).encoded(
            effort, settings.encoder_shares[1]
        )

    def streamed(self, further: NDArray, effort: Effort) -> "Run":
        """After one pass through rows that the search has not seen."""
        settings = effort.settings
        share = min(len(further) / BATCH_ROWS / effort.n_steps, settings.stream.share)
        rows, stage = (
            Sample(further, self.sample.noise_floors),
            replace(settings.stream, share=share),
        )
        weights = self._entry_weights(settings.entry_weights[0])
        model, _, losses = train(self.model, rows, None, stage, weights, effort)
        run = replace(self, model=model, losses=self.losses + losses)
        return run.encoded(effort, settings.encoder_shares[1])

    def encoded(self, effort: Effort, share: float) -> "Run":
        """With a fresh encoder, which calls back the rows that have strayed from the others."""
        rows = with_simulated_rows(self.model, self.sample.filled, self.latents, effort.rng)
        encoder = encoder_of(*rows, share, effort)
        return self.with_model(replace(self.model, encoder=encoder), self.latents, RESTARTS)

    def sparsest(self, effort: Effort) -> "Run":
        """At the sparsest rotation. With Gaussian sources, that can only raise the score."""
        moments = second_moments(self.model.sampled_jacobians(self.latents))
        return self._rotated(sparsest(self.model, moments, self.known, effort))

    def narrowed(self, count: int) -> "Run":
        """With at most so many latent variables: those that move the variables most.

        Posterior variances would mislead, since a few rows near a fold inflate a true source's.
        """
        if count >= self.model.n_latents:
            return self
        kept = np.sort(np.argsort(-self.shares)[:count])
        return self._rotated(np.eye(self.model.n_latents)[:, kept])

    def surest_first(self) -> "Run":
        return self._rotated(np.eye(self.model.n_latents)[:, np.argsort(self.variances)])

    def at_best_proposal(self, effort: Effort) -> "Run":
        proposed = proposals(self.model, self.latents, self.variances, self.known, effort)
        by_score = {
            self.objective.evaluate(
                one.model, self.held_out, one.transformed(self.scored.latents)
            ): one
            for one in proposed
        }
        best = by_score[self.objective.best(by_score)]
        return self.with_model(best.model, best.transformed(self.latents))

    def with_model(self, model: LatentModel, hint: NDArray, restarts: int = 0) -> "Run":
        latents = map_estimate(model, self.sample.table, hint, restarts)
        return replace(self, model=model, latents=latents)

    def candidate(
        self, split: Split, n_sources: int | None = None, is_apart: NDArray | None = None
    ) -> Candidate:
        """Of a run on all the training rows."""
        hint = np.empty((len(split.sample), self.model.n_latents), np.float32)
        hint[~split.is_held_out], hint[split.is_held_out] = self.latents, self.scored.latents
        is_apart = everything(self.model) if is_apart is None else is_apart
        return finished(self.model, split, is_apart, n_sources, self.objective, hint)

    @cached_property
    def _probe(self) -> tuple[NDArray, Posterior]:
        rows = some_of(np.arange(len(self.sample)), PROBED_ROWS)
        return rows, infer(self.model, self.sample.table[rows], self.latents[rows], 0)

    def _rotated(self, rotation: NDArray) -> "Run":
        run = replace(self, model=self.model.rotated(rotation), latents=self.latents @ rotation)
        return run if len(rotation) == len(rotation.T) else run.with_model(run.model, run.latents)

    def _entry_weights(self, weight: NDArray | float) -> NDArray:
        weights = np.broadcast_to(weight, self.model.decoder.slopes.shape)
        if self.known is None:
            return weights
        return np.select([self.known == 0, self.known == 1], [np.inf, 0], weights)

    def _trained(self, stage: Stage, weight: NDArray | float, effort: Effort) -> "Run":
        weights = self._entry_weights(weight)
        model, latents, losses = train(
            self.model, self.sample, self.latents, stage, weights, effort
        )
        return replace(self, model=model, latents=latents, losses=self.losses + losses)


def best_run(runs: list[Run]) -> Run:
    best = runs[0].objective.best(run.scored for run in runs)
    return next(run for run in runs if run.scored is best)
