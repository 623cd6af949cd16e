"""A curved mixing on its way: training refines it, jumps propose, and the score decides."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.jacobian.rotation import second_moments
from nlica.model.mixing import Mixing
from nlica.model.posterior import Posterior
from nlica.preparation.sample import Sample
from nlica.search import laplace
from nlica.search.chunks import CHUNK_STEPS
from nlica.search.effort import Effort
from nlica.search.jumps import proposals, sparsest
from nlica.search.plan import PLAN, Stage
from nlica.search.regression import encoder_of
from nlica.search.score import Scored, best_of, unrelated_fits

DIVERGED = "The fit diverged: its loss is no longer a finite number."
PRESSURE = 0.06  # of what a variable gains from the model


@dataclass(frozen=True, eq=False)
class Fit:
    """A mixing, the rows that it trains on with their posteriors, and the rows that judge it."""

    mixing: Mixing
    found: Posterior
    sample: Sample
    held_out: Sample
    losses: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, mixing: Mixing, sample: Sample, held_out: Sample, hint: NDArray | None = None
    ) -> "Fit":
        return cls(mixing, mixing.infer(sample.table, hint), sample, held_out)

    @cached_property
    def scored(self) -> Scored:
        scored = Scored.on(self.held_out, self.mixing)
        return replace(scored, losses=self.losses, n_steps=CHUNK_STEPS * len(self.losses))

    @property
    def doubts(self) -> NDArray:
        """Each source's mean posterior variance, which is 1 for a source out of use."""
        return self.found.variances.mean(axis=0)

    @property
    def known(self) -> NDArray | None:
        return self.sample.known_for(self.mixing.n_sources)

    def trained(self, stage: Stage, effort: Effort, n_active: int | None = None) -> "Fit":
        """After a stage of a start. Sources past `n_active` are switched off, and keep the shapes.

        A start pays more for an entry than the score asks, to be drawn to a sparse answer. A fixed
        price would not matter on a clean table, and would erase true entries on a square one.
        """
        gain = np.median(self.found.log_likelihood - unrelated_fits(self.sample))
        price = np.clip(PRESSURE * gain / self.sample.n_variables, *PLAN.pressures)
        is_active = np.arange(self.mixing.n_sources) < (n_active or np.inf)
        fit = self._trained(stage, np.where(is_active, price, np.inf), effort)
        return fit.encoded(effort, PLAN.encoder_shares[0])

    def polished(self, effort: Effort) -> "Fit":
        """After the last stage, in which an entry pays just enough to prevent overfitting."""
        price = np.clip(PLAN.polish_pressure / len(self.sample), *PLAN.pressures)
        return self._trained(PLAN.polish, price, effort).encoded(effort)

    def encoded(self, effort: Effort, share: float = PLAN.encoder_shares[1]) -> "Fit":
        """With a fresh encoder, which calls back the rows that have strayed from the others."""
        encoder = encoder_of(self.sample, self.found.sources, share, effort)
        return self.of_mixing(replace(self.mixing, encoder=encoder), self.found.sources)

    def rotated(self, effort: Effort) -> "Fit":
        """At the sparsest rotation. With Gaussian sources, that can only raise the score."""
        moments = second_moments(self.mixing.jacobians(self.found.sources))
        return self._turned(sparsest(self.mixing, moments, self.known, effort))

    def narrowed(self, n_sources: int) -> "Fit":
        """With only the sources that the rows pin down best, and those first."""
        return self._turned(np.eye(self.mixing.n_sources)[:, np.argsort(self.doubts)[:n_sources]])

    def jumped(self, effort: Effort) -> "Fit":
        """After the jump that scores best."""
        mixings = proposals(self.mixing, self.found.sources, self.doubts, self.known, effort)
        return self.of_mixing(best_of(Scored.on(self.held_out, one) for one in mixings).mixing)

    def of_mixing(self, mixing: Mixing, hint: NDArray | None = None) -> "Fit":
        return replace(self, mixing=mixing, found=mixing.infer(self.sample.table, hint))

    def _turned(self, turn: NDArray) -> "Fit":
        return self.of_mixing(self.mixing.turned(turn), self.found.sources @ turn)

    def _trained(self, stage: Stage, price: NDArray | float, effort: Effort) -> "Fit":
        prices = np.broadcast_to(price, self.mixing.decoder.slopes.shape)
        if self.known is not None:
            prices = np.select([self.known == 0, self.known == 1], [np.inf, 0], prices)
        mixing, sources, losses = laplace.train(
            self.mixing, self.sample, self.found.sources, stage, prices, effort
        )
        if not np.isfinite(losses).all():
            raise FitError(DIVERGED)
        found = self.found._replace(sources=sources)
        return replace(self, mixing=mixing, found=found, losses=self.losses + losses)
