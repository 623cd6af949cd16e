"""Shape and dependence of samples, by ranks and spacings, so that outliers count for little."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import digamma, ndtri
from scipy.stats import rankdata


def some_of(rows: NDArray, most: int) -> NDArray:
    """At most so many rows, in order. Always the same, but irregular, so that no cycle aliases."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def effective_sample_size(values: NDArray) -> NDArray:
    """Each column's, as evidence of its shape or its dependence.

    Bartlett's formula, `N / (1 + 2 Σ ρₖ²)`, over the lags until the autocorrelation has died away.
    """
    return len(values) / (1 + 2 * (autocorrelations(values) ** 2).sum(axis=0))


def autocorrelations(values: NDArray) -> NDArray:
    """(lag, column), from lag 1, and 0 from the lag at which each first dies away."""
    n_rows = len(values)
    spectrum = np.abs(np.fft.rfft(standardised(values), 2 * n_rows, axis=0)) ** 2
    lagged = np.fft.irfft(spectrum, axis=0)[1:n_rows] / n_rows
    return lagged * np.logical_and.accumulate(lagged > 2 / np.sqrt(n_rows), axis=0)


def normal_scores(values: NDArray) -> NDArray:
    """Each column, changed monotonically into a standard normal one. Gaps stay."""
    ranks = rankdata(values, axis=0, nan_policy="omit")
    return ndtri(ranks / ((~np.isnan(values)).sum(axis=0) + 1))


def standardised(values: NDArray) -> NDArray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


def coarse(values: NDArray) -> NDArray:
    """In quarters of each column's spread. Most ranks of rare spikes would only order the noise."""
    values = standardised(values)
    return np.round(4 * (values - np.median(values, axis=0)))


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


def is_shaped(values: NDArray, margin: NDArray | float = 0.0) -> NDArray:
    """Whether each column is farther from a Gaussian than chance takes rows so few or slow."""
    n_effective = effective_sample_size(values)
    return negentropy(values) > margin + 0.5 / np.sqrt(len(values)) + 6 / n_effective


def is_clearly_shaped(sources: NDArray, variances: NDArray) -> NDArray:
    """By more than slight curves give, and the noise's own shape at these posterior variances."""
    return is_shaped(sources, 0.025 + variances / 6)


def mutual_information(values: NDArray) -> NDArray:
    """Between each two columns, in nats, over bins of equal counts and less what chance gives.

    Each pair is judged on the rows in which neither is NaN.
    """
    n_rows, n_columns = values.shape
    n_bins, is_seen = int(np.clip(np.sqrt(n_rows / 20), 2, 8)), ~np.isnan(values)
    ranks = rankdata(values, axis=0, method="min", nan_policy="omit")
    bins = (ranks - 1) * n_bins // is_seen.sum(axis=0).clip(min=1)
    members = (bins[..., None] == np.arange(n_bins)).reshape(n_rows, -1).astype(np.float32)
    counts = (members.T @ members).reshape(n_columns, n_bins, n_columns, n_bins)
    n_joint = counts.sum(axis=(1, 3)).clip(min=1)
    joint = counts / n_joint[:, None, :, None]
    product = joint.sum(axis=1, keepdims=True) * joint.sum(axis=3, keepdims=True)
    information = (joint * np.log((joint + 1e-12) / (product + 1e-12))).sum(axis=(1, 3))
    seen = (column[~np.isnan(column)] for column in bins.T)
    shares = [effective_sample_size(column) / len(column) if len(column) else 0 for column in seen]
    effective_rows = (n_joint * np.maximum.outer(shares, shares)).clip(min=1)
    return (information - (n_bins - 1) ** 2 / (2 * effective_rows)) * (1 - np.eye(n_columns))


def intrinsic_dimension(rows: NDArray) -> float:
    """From how fast a row's neighbours multiply with distance (Levina and Bickel 2004)."""
    distances = _log_distances(rows)
    return 1 / max(float((distances[:, -1:] - distances[:, :-1]).mean()), 1e-3)


def total_correlation(values: NDArray) -> float:
    """The information that the columns share, in nats a column. No pair need show any of it.

    Rows on a curved surface lie nearer to their neighbours than those of independent columns, and
    the logarithm of that distance is the entropy of a column (Kozachenko and Leonenko 1987).
    Shifting each column along the rows makes them independent, and keeps their paces.
    """
    values = standardised(values)
    shifts = np.random.default_rng(0).integers(len(values), size=values.shape[1])
    shifted = np.take_along_axis(values, np.arange(len(values))[:, None] - shifts, axis=0)
    apart, together = (_log_distances(some_of(rows, 1000)).mean() for rows in (shifted, values))
    return float(apart - together)


def _log_distances(rows: NDArray) -> NDArray:
    """From some of the rows to their ten nearest neighbours, in order."""
    return np.log(np.sort(cdist(some_of(rows, 500), rows), axis=1)[:, 1:11] + 1e-6)
