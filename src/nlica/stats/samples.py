"""Shape and dependence of samples, by ranks and spacings, so that wild rows count for little."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, ndtri
from scipy.stats import rankdata


def normal_scores(values: NDArray) -> NDArray:
    """Each column, changed monotonically into a standard normal one. Gaps stay."""
    ranks = rankdata(values, axis=0, nan_policy="omit")
    return ndtri(ranks / ((~np.isnan(values)).sum(axis=0) + 1))


def standardised(values: NDArray) -> NDArray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


def rank_correlations(first: NDArray, second: NDArray) -> NDArray:
    ranks = [standardised(rankdata(values, axis=0)) for values in (first, second)]
    return ranks[0].T @ ranks[1] / len(first)


def negentropy(values: NDArray) -> NDArray:
    """How far each column is from a Gaussian, in nats: 0.18 if uniform, 0.07 if Laplace."""
    ordered = np.sort(standardised(values), axis=0)
    n_rows, step = len(values), max(int(len(values) ** 0.4), 1)
    index = np.arange(n_rows)
    low, high = np.maximum(index - step, 0), np.minimum(index + step, n_rows - 1)

    def entropy(sorted_values: NDArray) -> NDArray:
        spacings = np.maximum(sorted_values[high] - sorted_values[low], 1e-4)
        return np.log(spacings).mean(axis=0)

    # Against a Gaussian's own quantiles, the bias of the spacings at either end cancels.
    ideal = standardised(ndtri((index + 0.5) / n_rows))
    roughness = (np.log(high - low) - digamma(high - low)).mean()
    return entropy(ideal) - roughness - entropy(ordered)


def mutual_information(values: NDArray) -> NDArray:
    """Between each two columns, in nats, over bins of equal counts and less what chance gives."""
    n_rows, n_columns = values.shape
    n_bins = int(np.clip(np.sqrt(n_rows / 20), 2, 8))
    bins = (rankdata(values, axis=0, method="min") - 1) * n_bins // n_rows
    members = np.eye(n_bins, dtype=np.float32)[bins.astype(int)].reshape(n_rows, -1)
    joint, shares = members.T @ members / n_rows, members.mean(axis=0)
    terms = joint * np.log((joint + 1e-12) / (np.outer(shares, shares) + 1e-12))
    information = terms.reshape(n_columns, n_bins, n_columns, n_bins).sum(axis=(1, 3))
    return (information - (n_bins - 1) ** 2 / (2 * n_rows)) * (1 - np.eye(n_columns))
