"""The one score, which decides among starts and jumps, between linear and curved, and the count.

score = mean log p(x) over held-out rows − entry_price · entries − source_price · sources
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.sparsity import sized, soft_count
from nlica.model.mixing import Mixing
from nlica.model.posterior import Posterior
from nlica.model.tries import RETRIES
from nlica.preparation.sample import BLOCKS, Sample
from nlica.search.plan import PLAN

REDRAWS = 2000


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
    def on(cls, held_out: Sample, mixing: Mixing, hint: NDArray | None = None) -> "Scored":
        """With a `hint`, every row has had its second tries already."""
        posterior = mixing.infer(held_out.table, hint, RETRIES * (hint is None))
        return cls.priced(mixing, posterior.sources, float(_row_fits(held_out, posterior).mean()))

    @classmethod
    def priced(cls, mixing: Mixing, sources: NDArray, fit: float) -> "Scored":
        entries = soft_count(sized(mixing.influence(sources)), PLAN.softness).sum()
        price = PLAN.entry_price * entries + PLAN.source_price * mixing.n_sources
        return cls(mixing, sources, fit, float(np.nan_to_num(fit - price, nan=-np.inf)))


def best_of(candidates: Iterable[Scored]) -> Scored:
    return max(candidates, key=lambda candidate: candidate.score)


def clearly_beats(bold: Scored, plain: Scored, held_out: Sample) -> bool:
    """Whether it would also score higher if luck had held out other blocks.

    A curve can learn a slow log's few states by heart, and then fails on the block with a new one.
    """
    first, second = (_row_fits(held_out, one.mixing.infer(held_out.table)) for one in (bold, plain))
    count = min(round(PLAN.held_out_share * BLOCKS), len(held_out))
    gains = np.array([block.mean() for block in np.array_split(first - second, count)])
    redrawn = np.random.default_rng(0).choice(gains, (REDRAWS, count)).mean(axis=1)
    return bold.score - (gains.mean() - np.quantile(redrawn, PLAN.bad_luck)) > plain.score


def _row_fits(held_out: Sample, posterior: Posterior) -> NDArray:
    """A row may be a stray, whose variables are unrelated. So a few lost rows cannot decide."""
    strays = np.log(PLAN.stray_share) + unrelated_fits(held_out)
    return np.logaddexp(np.log1p(-PLAN.stray_share) + posterior.log_likelihood, strays)


def unrelated_fits(sample: Sample) -> NDArray:
    """Each row's log-likelihood if the standardised variables shared nothing."""
    return -np.nansum(sample.table.astype(float) ** 2 + np.log(2 * np.pi), axis=1) / 2
