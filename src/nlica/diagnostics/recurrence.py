"""How far other starts, trained on other rows, find the same sources."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from nlica.search.separation import Separation
from nlica.stats.samples import normal_scores, rank_correlations, standardised


@dataclass(frozen=True, eq=False)
class Recurrence:
    """Each other start, with its sources in the order of the kept ones.

    Attributes:
        alone: Each kept source's correlation with its match, (start, source).
        together: Its correlation with the best blend of that start's sources.
        influence: (start, variable, source).
    """

    alone: NDArray
    together: NDArray
    influence: NDArray

    @classmethod
    def of(cls, best: Separation, rivals: list[Separation]) -> "Recurrence":
        n_variables, n_sources = best.influence.shape
        alone, together = np.zeros((2, len(rivals), n_sources))
        influence = np.zeros((len(rivals), n_variables, n_sources))
        own = standardised(normal_scores(best.sources))
        for index, rival in enumerate(rivals):
            other = standardised(normal_scores(rival.sources))
            correlations = np.abs(rank_correlations(best.sources, rival.sources))
            rows, order = linear_sum_assignment(-correlations)
            alone[index], influence[index] = correlations[rows, order], rival.influence[:, order]
            together[index] = (other @ np.linalg.lstsq(other, own)[0]).std(axis=0)
        return cls(alone, np.maximum(alone, together), influence)
