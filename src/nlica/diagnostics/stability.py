"""How far refits, trained on other rows, find the same sources."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.stats.samples import normal_scores, rank_correlations, standardised

RECURS = 0.9  # a correlation with a refit, from which a source is said to come back


@dataclass(frozen=True, eq=False)
class Stability:
    """Each refit, with its sources in the order of the kept ones.

    Attributes:
        alone: Each kept source's correlation with its match, (refit, source); 0 with none.
        together: Its correlation with the best blend of that fit's sources.
        influence: (refit, variable, source).
    """

    alone: NDArray
    together: NDArray
    influence: NDArray

    @property
    def typical(self) -> NDArray:
        """The median correlation with its matches, since a start may fail; 0 with no refit."""
        return np.median(self.alone, axis=0) if len(self.alone) else np.zeros(self.alone.shape[1])

    @classmethod
    def of(
        cls, table: NDArray, sources: NDArray, refits: list[LatentModel], share: float
    ) -> "Stability":
        """Of refits that were trained on that `share` of the kept fit's rows.

        A fit to half the rows differs from the whole's by about the whole's own error. A fit to
        more differs by less, whatever the error, so its shortfall from 1 is scaled up to match.
        """
        alone, together = np.zeros((2, len(refits), sources.shape[1]))
        influence = np.zeros((len(refits), table.shape[1], sources.shape[1]))
        scores = standardised(normal_scores(sources))
        for index, refit in enumerate(refits):
            found = map_estimate(refit, table)
            # Ranks ignore a curve. But most of them are noise, where a source is rare spikes.
            plain = standardised(sources).T @ standardised(found) / len(found)
            correlations = np.maximum(np.abs(rank_correlations(sources, found)), np.abs(plain))
            kept, matches = linear_sum_assignment(-correlations)
            alone[index, kept] = correlations[kept, matches]
            influence[index][:, kept] = refit.influence(found)[:, matches]
            refit_scores = standardised(normal_scores(found))
            together[index] = (refit_scores @ np.linalg.lstsq(refit_scores, scores)[0]).std(axis=0)
        power = max(share / (1 - share), 1)
        return cls(alone**power, np.maximum(alone, together) ** power, influence)
