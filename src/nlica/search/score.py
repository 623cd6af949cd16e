"""The one score, which decides among starts and jumps, between linear and curved, and the count.

score = mean log p(x) over held-out rows − entry_price · entries − source_price · sources
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.sparsity import sized, soft_count
from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.plan import PLAN


@dataclass(frozen=True, eq=False)
class Scored:
    """A mixing, with what it makes of the held-out rows.

    Attributes:
        fit: The mean log-likelihood.
        losses: The training loss on the way to it, which took `n_steps`.
    """

    mixing: Mixing
    sources: NDArray
    fit: float
    score: float
    losses: tuple[float, ...] = ()
    n_steps: int = 0

    @classmethod
    def on(cls, held_out: Sample, mixing: Mixing) -> "Scored":
        posterior = mixing.infer(held_out.table)
        # A row may be a stray, whose variables are unrelated. So a few lost rows cannot decide.
        strays = np.log(PLAN.stray_share) + unrelated_fits(held_out)
        fit = np.logaddexp(np.log1p(-PLAN.stray_share) + posterior.log_likelihood, strays).mean()
        return cls.priced(mixing, posterior.sources, float(fit))

    @classmethod
    def priced(cls, mixing: Mixing, sources: NDArray, fit: float) -> "Scored":
        entries = soft_count(sized(mixing.influence(sources)), PLAN.softness).sum()
        price = PLAN.entry_price * entries + PLAN.source_price * mixing.n_sources
        return cls(mixing, sources, fit, float(np.nan_to_num(fit - price, nan=-np.inf)))


def best_of(candidates: Iterable[Scored]) -> Scored:
    return max(candidates, key=lambda candidate: candidate.score)


def unrelated_fits(sample: Sample) -> NDArray:
    """Each row's log-likelihood if the standardised variables shared nothing."""
    return -np.nansum(sample.table.astype(float) ** 2 + np.log(2 * np.pi), axis=1) / 2
