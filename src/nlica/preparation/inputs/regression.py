"""What the inputs add to each variable, on average over the sources.

Least squares would also take for an effect whatever the sources happened to do meanwhile, which in
a slow log is much. But such an error moves all the variables that a source drives, in proportion,
and an input drives few. So for each group of orthonormal terms,

    estimates = effects + error,   effectⱼ ~ N(0, τⱼ),   error ~ N(0, the residuals' covariance / n)

with a `τ` for each variable (MacKay's relevance determination). The effects are the posterior mean.
"""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from nlica.preparation.sample import Sample
from nlica.stats.samples import autocorrelations, some_of

FAINTEST = 3e-3  # the spread of a term, below which the rows say too little of it
MOST_DIRECTIONS = 16
N_ROUNDS, N_SCORINGS = 60, 20
MOST_SIZE = 4.0  # times the mean size, past which an error has no more say
SCEPTICISM = 2.0  # times the error's variance, so that chance alone seldom leaves an effect


def regression_weights(
    terms: NDArray, groups: NDArray, values: NDArray
) -> Float[NDArray, "term variable"]:
    """The first term is a constant. Terms with the same number in `groups` are shrunk together."""
    blends, groups = _orthonormal(terms, groups)
    basis = terms @ blends
    values = _completed(basis, values)
    estimates = basis.T @ values / len(basis)
    errors = values - basis @ estimates
    units = np.maximum(errors.std(axis=0), 1e-9)
    errors, estimates = errors / units, estimates / units
    count = min(MOST_DIRECTIONS, errors.shape[1] - 1, len(errors) // 2) or 1
    axes = randomized_svd(errors, count, random_state=0)[2]
    leading = errors @ axes.T
    rest = errors - leading @ axes
    own = np.maximum(rest.var(axis=0) / np.maximum(1 - (axes**2).sum(axis=0), 0.05), 1e-8)
    own = np.minimum(own, leading[:, -1].var() + 1e-8)
    moving = np.c_[leading, some_of(rest.T, MOST_DIRECTIONS).T]
    for group in set(groups[1:]):
        factors = inflation(basis[:, groups == group], moving)
        factors *= SCEPTICISM / max(len(basis) - basis.shape[1], 1)
        shared = axes.T * leading.std(axis=0) * np.sqrt(factors[:count])
        estimates[groups == group] = _shrunk(
            estimates[groups == group], shared, own * np.median(factors[count:])
        )
    return blends @ estimates * units


def spread_weights(
    terms: NDArray, groups: NDArray, errors: NDArray
) -> Float[NDArray, "term variable"]:
    """The same for the logarithm of the errors' mean size, by Fisher scoring.

    An input may well scale every variable, so each group is shrunk only by what chance would give.
    """
    sizes = abs(errors) / np.maximum(abs(errors).mean(axis=0), 1e-12)
    blends, groups = _orthonormal(terms, groups)
    basis, estimates = terms @ blends, np.zeros((len(groups), sizes.shape[1]))
    for _ in range(N_SCORINGS):
        surpluses = np.minimum(sizes * np.exp(-basis @ estimates), MOST_SIZE) - 1
        estimates += 0.7 * basis.T @ surpluses / len(basis)
    for group in set(groups[1:]):
        own = groups == group
        chance = SCEPTICISM * inflation(basis[:, own], surpluses) * surpluses.var(axis=0)
        found = len(basis) * (estimates[own] ** 2).mean(axis=0)
        estimates[own] *= np.maximum(1 - chance / np.maximum(found, 1e-12), 0)
    return blends @ estimates


def inflation(terms: NDArray, errors: NDArray) -> Float[NDArray, " error"]:
    """By how many times slowness raises the variance of a slope on those terms (Bartlett 1935)."""
    terms = terms[:, :MOST_DIRECTIONS]
    of_terms, of_errors = np.split(autocorrelations(np.c_[terms, errors]), [terms.shape[1]], axis=1)
    return np.maximum(1 + 2 * of_terms.mean(axis=1) @ of_errors, 1)


def completed(errors: NDArray) -> NDArray:
    """With a linear guess in each gap, from the rest of its row."""
    if not np.isnan(errors).any():
        return errors
    centre, units = np.nanmean(errors, axis=0), np.maximum(np.nanstd(errors, axis=0), 1e-9)
    return centre + units * Sample((errors - centre) / units, np.zeros(len(units))).completed


def _orthonormal(terms: NDArray, groups: NDArray) -> tuple[Float[NDArray, "term blend"], NDArray]:
    """Blends of each group and those before it, with a mean square of 1; and their groups."""
    gram, blends, kept = terms.T @ terms / len(terms), np.empty((len(groups), 0)), []
    for group in np.unique(groups):
        new = np.eye(len(groups))[:, groups == group]
        new -= blends @ (blends.T @ gram @ new)
        squares, axes = np.linalg.eigh(new.T @ gram @ new)
        is_seen = squares > FAINTEST**2
        blends = np.c_[blends, new @ axes[:, is_seen] / np.sqrt(squares[is_seen])]
        kept += [group] * is_seen.sum()
    return blends, np.array(kept)


def _completed(basis: NDArray, values: NDArray) -> NDArray:
    """Variables that were regressed on different rows would not err alike, as a source's do.

    Where a sensor is cut off, the rows that are left are no fair sample of its sources. So a second
    regression holds the other variables' errors fixed.
    """
    is_gap, expected = np.isnan(values), np.zeros_like(values)
    if not is_gap.any():
        return values
    for column, own in enumerate(values.T):
        expected[:, column] = basis @ _slopes(basis, own)
    errors = completed(values - expected)
    errors = errors / np.maximum(errors.std(axis=0), 1e-9)
    axes = randomized_svd(errors, min(MOST_DIRECTIONS // 2, *errors.shape), random_state=0)[2]
    leading = errors @ axes.T
    for column in np.flatnonzero(is_gap.any(axis=0)).tolist():
        others = leading - np.outer(errors[:, column], axes[:, column])
        slopes = _slopes(np.c_[basis, others], values[:, column])
        expected[:, column] = basis @ slopes[: basis.shape[1]]
    return np.where(is_gap, expected + completed(values - expected), values)


def _slopes(terms: NDArray, values: NDArray) -> NDArray:
    seen = terms[is_seen := ~np.isnan(values)]
    gram = seen.T @ seen + 1e-6 * len(terms) * np.eye(terms.shape[1])
    return np.linalg.solve(gram, seen.T @ values[is_seen])


def _shrunk(estimates: NDArray, shared: NDArray, own: NDArray) -> Float[NDArray, "term variable"]:
    """The error's covariance is `shared @ shared.T + diag(own)`."""
    relevances = (estimates**2).mean(axis=0) + own
    for _ in range(N_ROUNDS):
        scaled = shared / (variances := relevances + own)[:, None]
        removed = np.linalg.solve(np.eye(shared.shape[1]) + shared.T @ scaled, scaled.T)
        pulls = estimates / variances - estimates @ scaled @ removed
        effects = pulls * relevances
        precisions = np.maximum(1 / variances - (scaled * removed.T).sum(axis=1), 1e-300)
        relevances = relevances * (pulls**2).mean(axis=0) / precisions
    return effects
