"""What healthy rows look like: each source's range, and how surprising such a row can be."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from nlica.errors import InputError
from nlica.model.latent import LatentModel
from nlica.preparation.columns import Columns
from nlica.stats.samples import effective_sample_size
from nlica.uses.surprise import Scales, surprise_of

SCORES = np.linspace(-3.1, 3.1, 63)  # normal scores, from one row in a thousand on either side
FAR = 0.95  # the quantile at which a slow source's range is allowed for


@dataclass(frozen=True, eq=False)
class Baseline:
    """Learned from the fitted rows, which are taken to be healthy.

    Attributes:
        quantiles: Of each source, at `SCORES`.
        reach: Each source's scale below and above 0. It is more than 1 for a spiky source, and for
            a slow one, of whose range the rows have shown only a part.
        noise_factors: The same allowance for each variable's noise, which may be slow too.
        levels: Each row's `Surprise.level`.
        held_out: Those of the held-out rows, in their order.
        is_assumed: Whether no rows were at hand, so that these are the model's own.
    """

    quantiles: Float[NDArray, "score latent"]
    reach: Float[NDArray, "2 latent"]
    noise_factors: Float[NDArray, " fitted"]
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
        reach = np.maximum(quantiles[[0, -1]] / SCORES[[0, -1], None], 1)
        inliers = np.where(columns.is_outlying_cell(rows), np.nan, rows)
        plain = np.ones(len(columns.fitted))
        surprise = surprise_of(inliers, latents, columns, model, Scales(reach, plain))
        levels, errors = surprise.level.astype(np.float32), surprise.excess[:, columns.fitted]
        # Held-out rows lie between fitted ones, and so stray less than later rows will.
        more_reach, noise_factors = (
            _next_score(values, FAR) / ndtri(FAR)
            for values in (latents, errors / columns.scale[columns.fitted])
        )
        return cls(
            quantiles, reach * more_reach, noise_factors, np.sort(levels), levels[is_held_out]
        )

    @property
    def scales(self) -> Scales:
        return Scales(self.reach, self.noise_factors)

    def limit(self, false_alarms: float) -> float:
        """The level that so large a share of new healthy rows would pass.

        Few held-out rows give it by their mean and spread. Many show a heavy tail by themselves,
        and it is never lighter than that of the rows that were trained on.
        """
        if isinstance(false_alarms, bool) or not (
            isinstance(false_alarms, Real) and 0 < false_alarms < 1
        ):
            raise InputError(
                f"false_alarms must be a share between 0 and 1, such as 0.01, not {false_alarms!r}."
            )
        held_out, share = self.held_out.astype(float), 1 - false_alarms
        deviation = np.sqrt(held_out.var() + 1 / len(held_out))
        by_moments = held_out.mean() + deviation * _next_score(held_out[:, None], share)[0]
        return float(max(by_moments, np.quantile(held_out, share), np.quantile(self.levels, share)))


def _next_score(values: NDArray, share: float) -> NDArray:
    """Student's quantile for one more value of each column, in the column's standard deviations."""
    # A mean gains only half as much from a slow series as its shape does.
    count = np.maximum(1 / (2 / effective_sample_size(values) - 1 / len(values)), 3)
    return stdtrit(count - 1, share) * np.sqrt((count + 1) / (count - 1))
