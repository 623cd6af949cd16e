"""A curved mixing on its way: training refines it, jumps propose, and the score decides."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.rotation import second_moments
from nlica.model.mixing import Mixing
from nlica.model.posterior import Posterior
from nlica.model.tries import RETRIES
from nlica.preparation.sample import Sample
from nlica.search import laplace
from nlica.search.chunks import BATCH_ROWS, CHUNK_STEPS
from nlica.search.effort import Effort
from nlica.search.jumps import proposals, sparsest
from nlica.search.plan import PLAN, Stage
from nlica.search.regression import encoder_of, with_imagined_rows
from nlica.search.score import Scored, unrelated_fits
from nlica.stats.samples import some_of

GLIMPSED_ROWS = 512
PRESSURE = 0.06  # of what a variable gains from the model


@dataclass(frozen=True, eq=False)
class Fit:
    """A mixing, the rows that it trains on with their sources, and the rows that judge it."""

    mixing: Mixing
    sources: NDArray
    sample: Sample
    held_out: Sample
    losses: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, mixing: Mixing, sample: Sample, held_out: Sample, hint: NDArray | None = None
    ) -> "Fit":
        return cls(mixing, mixing.sources(sample.table, hint, 1), sample, held_out)

    @cached_property
    def scored(self) -> Scored:
        scored = Scored.on(self.held_out, self.mixing)
        return replace(scored, losses=self.losses, n_steps=CHUNK_STEPS * len(self.losses))

    @property
    def doubts(self) -> NDArray:
        """Each source's mean posterior variance, which is 1 for a source out of use."""
        return self._glimpse[1].variances.mean(axis=0)

    @property
    def known(self) -> NDArray | None:
        return self.sample.known_for(self.mixing.n_sources)

    def trained(self, stage: Stage, effort: Effort, n_active: int | None = None) -> "Fit":
        """After a stage of a start. Sources past `n_active` are switched off, and keep the shapes.

        A start pays more for an entry than the score asks, to be drawn to a sparse answer. A fixed
        price would not matter on a clean table, and would erase true entries on a square one.
        """
        rows, found = self._glimpse
        gain = np.median(found.log_likelihood - unrelated_fits(self.sample)[rows])
        price = np.clip(PRESSURE * gain / self.sample.n_variables, *PLAN.pressures)
        is_active = np.arange(self.mixing.n_sources) < (n_active or np.inf)
        fit = self._trained(stage, np.where(is_active, price, np.inf), effort)
        return fit.encoded(effort, PLAN.encoder_shares[0])

    def polished(self, effort: Effort) -> "Fit":
        """After the last stage, in which an entry pays just enough to prevent overfitting."""
        price = np.clip(PLAN.polish_pressure / len(self.sample), *PLAN.pressures)
        return self._trained(PLAN.polish, price, effort).encoded(effort)

    def streamed(self, further: NDArray, effort: Effort) -> "Fit":
        """After one pass through rows that the search has not seen."""
        share = min(len(further) / BATCH_ROWS / effort.n_steps, PLAN.stream.share)
        rows, prices = Sample(further, self.sample.noise_floors), self._prices(PLAN.pressures[0])
        stage = replace(PLAN.stream, share=share)
        mixing, _, losses = laplace.train(self.mixing, rows, None, stage, prices, effort)
        return replace(self, mixing=mixing, losses=self.losses + losses).encoded(effort)

    def encoded(self, effort: Effort, share: float = PLAN.encoder_shares[1]) -> "Fit":
        """With a fresh encoder, which calls back the rows that have strayed from the others."""
        rows = with_imagined_rows(self.mixing, self.sample.filled, self.sources, effort.rng)
        encoder = encoder_of(*rows, share, effort)
        return self.of_mixing(replace(self.mixing, encoder=encoder), self.sources, RETRIES)

    def rotated(self, effort: Effort) -> "Fit":
        """At the sparsest rotation. With Gaussian sources, that can only raise the score."""
        moments = second_moments(self.mixing.jacobians(self.sources))
        return self._turned(sparsest(self.mixing, moments, self.known, effort))

    def narrowed(self, n_sources: int) -> "Fit":
        """With at most so many sources: those that move the variables most.

        Doubts would mislead here, since a few rows near a fold inflate those of a true source.
        """
        if n_sources >= self.mixing.n_sources:
            return self
        strengths = (self.mixing.influence(self.sources) ** 2).sum(axis=0)
        kept = np.sort(np.argsort(-strengths)[:n_sources])
        return self._turned(np.eye(len(strengths))[:, kept])

    def surest_first(self) -> "Fit":
        return self._turned(np.eye(self.mixing.n_sources)[:, np.argsort(self.doubts)])

    def jumped(self, effort: Effort) -> "Fit":
        """After the jump that scores best."""
        jumps = proposals(self.mixing, self.sources, self.doubts, self.known, effort)
        scores = [
            Scored.on(self.held_out, jump.mixing, jump.carried(self.scored.sources)).score
            for jump in jumps
        ]
        best = jumps[np.argmax(scores)]
        return self.of_mixing(best.mixing, best.carried(self.sources))

    def of_mixing(self, mixing: Mixing, hint: NDArray, retries: int = 0) -> "Fit":
        return replace(
            self, mixing=mixing, sources=mixing.sources(self.sample.table, hint, retries)
        )

    @cached_property
    def _glimpse(self) -> tuple[NDArray, Posterior]:
        rows = some_of(np.arange(len(self.sample)), GLIMPSED_ROWS)
        return rows, self.mixing.infer(self.sample.table[rows], self.sources[rows], 0)

    def _turned(self, turn: NDArray) -> "Fit":
        fit = replace(self, mixing=self.mixing.turned(turn), sources=self.sources @ turn)
        return fit if len(turn) == len(turn.T) else fit.of_mixing(fit.mixing, fit.sources)

    def _prices(self, price: NDArray | float) -> NDArray:
        prices = np.broadcast_to(price, self.mixing.decoder.slopes.shape)
        if self.known is None:
            return prices
        return np.select([self.known == 0, self.known == 1], [np.inf, 0], prices)

    def _trained(self, stage: Stage, price: NDArray | float, effort: Effort) -> "Fit":
        mixing, sources, losses = laplace.train(
            self.mixing, self.sample, self.sources, stage, self._prices(price), effort
        )
        return replace(self, mixing=mixing, sources=sources, losses=self.losses + losses)
