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
from nlica.uses.surprise import Scales, Surprise, surprise_of

SCORES = np.linspace(-3.1, 3.1, 63)  # normal scores, from one row in a thousand on either side
HORIZON = 3.0  # times the age, so that a trend which goes on adds little to a row's surprise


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
    ) -> tuple["Baseline", Surprise]:
        """With the surprise of those rows."""
        quantiles = np.quantile(latents.astype(float), ndtr(SCORES), axis=0)
        inliers = np.where(columns.is_outlying_cell(rows), np.nan, rows)
        plain = Scales(_reach(quantiles), np.ones(len(columns.fitted)))
        errors = surprise_of(inliers, latents, columns, model, plain).scores[:, columns.fitted]
        jumps = _reach(np.quantile(errors, ndtr(SCORES[[0, -1]]), axis=0)).max(axis=0)
        seen, n_slow = Scales(plain.sources, jumps), Drift.of(latents).n_slow
        drifts = Drift.of(latents, n_slow - 1), Drift.of(errors, n_slow)
        surprise = surprise_of(
            inliers, latents, columns, model, _drifted(seen, *drifts, latents, 0)
        )
        levels = surprise.level.astype(np.float32)
        # Held-out rows lie between fitted ones, and so stray less than later rows will.
        widened = seen.sources * widening(latents), jumps * widening(errors)
        return cls(quantiles, *widened, *drifts, np.sort(levels), levels[is_held_out]), surprise

    def scales(self, latents: NDArray, age: NDArray | float = 0.0) -> Scales:
        """For rows with these latent variables, and of that `age`, as `Drift` counts it."""
        seen = Scales(self.reach, self.noise_factors)
        return _drifted(seen, self.latent_drift, self.noise_drift, latents, age)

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


def _drifted(
    scales: Scales, of_latents: Drift, of_noise: Drift, latents: NDArray, age: NDArray | float
) -> Scales:
    age, total = HORIZON * np.maximum(age, 1), (latents**2).sum(axis=1, keepdims=True)
    sources = scales.sources[:, None] ** 2 + of_latents.variance(age, total - latents**2)
    return Scales(np.sqrt(sources), np.sqrt(scales.noise**2 + of_noise.variance(age, total)))
