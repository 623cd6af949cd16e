"""Fitted mixings, and the choice among them, which looks at held-out rows and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.sparsity import soft_count
from nlica.model.mixing import Mixing, influence
from nlica.model.posterior import Posterior
from nlica.preparation.sample import Sample
from nlica.search.starts import entry_price
from nlica.stats.samples import negentropy

WORST_SHARE = 0.01  # of the rows count as no worse than the others: a few strays must not decide
SOFTNESS = 0.05
NOISE_COST = 2.0  # nats a row, for a variable that is all noise


@dataclass(frozen=True, eq=False)
class Candidate:
    """A mixing, with what it makes of the held-out rows."""

    mixing: Mixing
    held_out: Posterior
    losses: list[float]

    @classmethod
    def tried_on(cls, held_out: Sample, mixing: Mixing, losses: list[float]) -> "Candidate":
        return cls(mixing, mixing.infer(held_out.table), losses)

    @property
    def row_fits(self) -> NDArray:
        fits = self.held_out.log_likelihood.astype(float)
        return np.maximum(fits, np.quantile(fits, WORST_SHARE))

    @property
    def fit(self) -> float:
        """The held-out log-likelihood of a row."""
        return float(self.row_fits.mean())

    @property
    def influence(self) -> NDArray:
        return influence(self.mixing.decoder, self.held_out.sources)

    @property
    def unexplained(self) -> float:
        """The noise's variance, summed over the variables."""
        return float(np.exp(2 * self.mixing.decoder.log_noise).sum())

    @property
    def n_entries(self) -> float:
        return float(soft_count(self.influence, SOFTNESS).sum())


def merits(candidates: Sequence[Candidate]) -> NDArray:
    """Each candidate's fit, less the price of its support, and of what it calls noise.

    The likelihood alone would sooner spend a source on the fine structure of some variables'
    noise than on a whole variable that no other repeats.
    """
    n_variables = len(candidates[0].mixing.decoder.offset)
    price = entry_price(-max(candidate.fit for candidate in candidates), n_variables)
    costs = [price * one.n_entries + NOISE_COST * one.unexplained for one in candidates]
    return np.array([one.fit for one in candidates]) - costs


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    return candidates[int(merits(candidates).argmax())]


def earns_its_place(nonlinear: Candidate, linear: Candidate) -> bool:
    """Whether it fits held-out rows better than chance and a slight bend in each variable would.

    The linear mixing is credited with its sources' shapes, which its Gaussian prior ignores.
    """
    gains = nonlinear.row_fits - linear.row_fits
    credit = np.maximum(negentropy(linear.held_out.sources), 0).sum()
    margin = 2 * gains.std() / np.sqrt(len(gains)) + 0.02 * len(linear.mixing.decoder.offset)
    explained = NOISE_COST * (linear.unexplained - nonlinear.unexplained)
    return bool(gains.mean() + explained > credit + margin)
