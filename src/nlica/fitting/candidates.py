"""Fitted mixings, and the choice among them, which looks at held-out rows and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.fitting.mixing import Mixing, influence
from nlica.fitting.posterior import Posterior
from nlica.fitting.sample import Sample
from nlica.fitting.starts import entry_price
from nlica.jacobian.sparsity import soft_count

WORST_SHARE = 0.01  # of the rows count as no worse than the others: a few strays must not decide
SOFTNESS = 0.05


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
    def n_entries(self) -> float:
        return float(soft_count(self.influence, SOFTNESS).sum())


def merits(candidates: Sequence[Candidate]) -> NDArray:
    """Each candidate's fit, less the price of its support."""
    n_variables = len(candidates[0].mixing.decoder.offset)
    price = entry_price(-max(candidate.fit for candidate in candidates), n_variables)
    return np.array([candidate.fit - price * candidate.n_entries for candidate in candidates])


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    return candidates[int(merits(candidates).argmax())]


def earns_its_place(nonlinear: Candidate, linear: Candidate) -> bool:
    """Whether it fits held-out rows better than chance and a slight bend in each variable would."""
    gains = nonlinear.row_fits - linear.row_fits
    n_variables = len(linear.mixing.decoder.offset)
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 0.02 * n_variables)
