"""What healthy rows look like: each source's range, and how surprising such a row can be."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import ndtr

from nlica.errors import InputError
from nlica.model.latent import LatentModel
from nlica.preparation.columns import Columns
from nlica.stats.forecasts import Drift, next_score, widening
from nlica.uses.surprise import Scales, surprise_of

SCORES = np.linspace(-3.1, 3.1, 63)  # normal scores, from one row in a thousand on either side
# A log with a trend is taken to be so many times as old, and at least so many of its lengths.
HORIZON = 3.0


@dataclass(frozen=True, eq=False)
class Baseline:
    """Learned from the fitted rows, which are taken to be healthy.

    Attributes:
        quantiles: Of each source, at `SCORES`.
        reach: Each source's scale below and above 0. It is more than 1 for a spiky source, and for
            a slow one, of whose range the rows have shown only a part.
        noise_factors: The same allowance for each variable's noise, which may jump or be slow too.
        latent_drift: That of the latent variables.
        noise_drift: That of each variable's `Surprise.scores`.
        levels: Each row's `Surprise.level`.
        held_out: Those of the held-out rows, in their order.
        is_assumed: Whether no rows were at hand, so that these are the model's own.
    """

    quantiles: Float[NDArray, "score latent"]
    reach: Float[NDArray, "2 latent"]
    noise_factors: Float[NDArray, " fitted"]
    latent_drift: Drift
    noise_drift: Drift
    levels: Float[NDArray, " row"]
    held_out: Float[NDArray, " held_out"]
    is_assumed: bool = False

    @classmethod
    def of(
        cls,
        rows: NDArray,
        latents: NDArray,
        is_held_out: NDArray,
        columns: Columns,
        model: LatentModel,
    ) -> "Baseline":
        quantiles = np.quantile(latents.astype(float), ndtr(SCORES), axis=0)
        plain = Scales(_reach(quantiles), np.ones(len(columns.fitted)))
        errors = surprise_of(rows, latents, columns, model, plain).scores[:, columns.fitted]
        jumps = _reach(np.quantile(errors, ndtr(SCORES[[0, -1]]), axis=0)).max(axis=0)
        seen, n_slow = Scales(plain.sources, jumps), Drift.of(latents).n_slow
        drifts = Drift.of(latents, n_slow - 1), Drift.of(errors, n_slow)
        levels = surprise_of(rows, latents, columns, model, seen).level.astype(np.float32)
        # Held-out rows lie between fitted ones, and so stray less than later rows will.
        widened = seen.sources * widening(latents), jumps * widening(errors)
        return cls(quantiles, *widened, *drifts, np.sort(levels), levels[is_held_out])

    def scales(self, latents: NDArray, age: NDArray | float = 0.0) -> Scales:
        """For rows with these latent variables, and of that `age`, as `Drift` counts it."""
        if self.latent_drift.trend.any() or self.noise_drift.trend.any():
            age = HORIZON * np.maximum(age, 1)
        total = (latents**2).sum(axis=1, keepdims=True)
        sources = self.reach[:, None] ** 2 + self.latent_drift.variance(age, total - latents**2)
        noise = self.noise_factors**2 + self.noise_drift.variance(age, total)
        return Scales(np.sqrt(sources), np.sqrt(noise))

    def limit(self, false_alarms: float) -> float:
        """The level that so large a share of new healthy rows would pass.

        Few held-out rows give it by their mean and spread. Many show a heavy tail by themselves,
        and it is never lighter than that of the rows that were trained on.
        """
        require_share(false_alarms)
        held_out, share = self.held_out.astype(float), 1 - false_alarms
        deviation = np.sqrt(held_out.var() + 1 / len(held_out))
        by_moments = held_out.mean() + deviation * next_score(held_out[:, None], share)[0]
        return float(max(by_moments, np.quantile(held_out, share), np.quantile(self.levels, share)))


def require_share(false_alarms: float) -> None:
    if isinstance(false_alarms, bool) or not (
        isinstance(false_alarms, Real) and 0 < false_alarms < 1
    ):
        raise InputError(
            f"false_alarms must be a share between 0 and 1, such as 0.01, not {false_alarms!r}."
        )


def _reach(quantiles: NDArray) -> NDArray:
    """The scale of a Gaussian whose one row in a thousand lies as far out, if that is above 1."""
    return np.maximum(quantiles[[0, -1]] / SCORES[[0, -1], None], 1)
