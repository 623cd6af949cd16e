"""How far uncorrelated sources are from independent."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, rankdata

DEGREES = 3
FALSE_ALARMS = 0.001


def rank_dependence(sources: NDArray) -> float:
    """About the largest multiple correlation of one source with the others, beyond chance.

    Each source is described by the Legendre polynomials of its ranks, which no outlier can sway.
    Under independence their correlations are uncorrelated, so their squares sum to a chi-square.
    """
    n_rows, n_sources = sources.shape
    if n_sources == 1:
        return 0.0
    ranks = 2 * (rankdata(sources, axis=0) - 0.5) / n_rows - 1
    features = np.polynomial.legendre.legvander(ranks, DEGREES)[..., 1:].reshape(n_rows, -1)
    features = features - features.mean(axis=0)
    features /= np.linalg.norm(features, axis=0).clip(min=1e-9)
    owners = np.repeat(np.arange(n_sources), DEGREES)
    explained = ((features.T @ features) ** 2).sum(axis=1, where=owners[:, None] != owners)
    chance = chi2.isf(FALSE_ALARMS / len(owners), len(owners) - DEGREES) / n_rows
    return float(np.sqrt(np.clip(explained.max() - chance, 0, 1)))
