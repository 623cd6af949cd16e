"""From the errors of the inputs' average effects to the `Factors` that follow the inputs.

The gains even out each variable's spread. The likelihood would not do that, since it hardly sees a
gain that many variables share. The loadings follow only the broad terms: with more freedom, a
factor could stand for another source at each value of an input.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

from nlica.preparation.inputs.factors import FREEDOM, Factors, energy_of
from nlica.preparation.inputs.regression import spread_weights
from nlica.stats.products import times
from nlica.stats.samples import some_of

MOST_FACTORS = 8
LEAST_SHARE = 0.02  # of the variance, for a factor
LEAST_NOISE = 0.1  # with less, the curves of a nonlinear mixing would rule the fit
SPARSITY = 0.5  # times the root of the number of rows, on each variable's change with each term
ROWS_PER_GAIN, ROWS_PER_LOADING = 60, 150
MOST_ROWS, MOST_STEPS, N_NOISE_ROUNDS = 2000, 200, 2
N_BLOCKS = 24
LEAST_GAIN, SURE = 0.02, 2.5  # nats a held-out row, and standard errors over its blocks


def factors_of(terms: NDArray, n_broad: int, errors: NDArray) -> Factors:
    """From complete, standardised errors. They follow the terms only if held-out blocks gain.

    After the constant, the first `n_broad` terms are broad.
    """
    terms, errors = some_of(terms, MOST_ROWS), some_of(errors, MOST_ROWS)
    terms = terms[:, : 2 + len(terms) // ROWS_PER_GAIN]
    n_broad = min(n_broad, 1 + len(terms) // ROWS_PER_LOADING, terms.shape[1] - 1)
    left = 1 - (_principal_loadings(errors) ** 2).sum(axis=1)
    noise = np.sqrt(np.maximum(left, 0) + LEAST_NOISE**2)
    if n_broad and _pays(terms, n_broad, errors, noise):
        return _following(terms, n_broad, errors, noise)
    return _constant(errors, noise)


def _pays(terms: NDArray, n_broad: int, errors: NDArray, noise: NDArray) -> bool:
    blocks = np.arange(len(errors)) * N_BLOCKS // len(errors)
    is_seen = blocks % 3 != 1
    following = _following(terms[is_seen], n_broad, errors[is_seen], noise)
    constant = _constant(errors[is_seen], noise, following.loadings.shape[2])
    gains = constant.energies(terms, errors) - following.energies(terms, errors)
    by_block = [gains[blocks == block].mean() for block in set(blocks[~is_seen])]
    chance = SURE * np.std(by_block) / np.sqrt(len(by_block) - 1)
    return bool(np.mean(by_block) > max(LEAST_GAIN, chance))


def _principal_loadings(errors: NDArray, count: int | None = None) -> NDArray:
    """With no `count`, those that have a fair share."""
    most = count or max(min(MOST_FACTORS, errors.shape[1] // 2, len(errors) // 10), 1)
    _, sizes, axes = randomized_svd(errors / np.sqrt(len(errors)), most, random_state=0)
    least = 0 if count else min(LEAST_SHARE * errors.shape[1], sizes[0] ** 2)
    return (axes.T * sizes)[:, sizes**2 >= least]


def _constant(errors: NDArray, noise: NDArray, count: int | None = None) -> Factors:
    none = np.zeros((0, len(noise)))
    return Factors(_loadings(np.ones((len(errors), 1)), errors, noise, count), none, none, noise)


def _following(terms: NDArray, n_broad: int, errors: NDArray, noise: NDArray) -> Factors:
    groups = np.digitize(np.arange(terms.shape[1]), [1, 1 + n_broad])
    gains = spread_weights(terms, groups, errors)[1:]
    loadings = _loadings(terms[:, : 1 + n_broad], errors / np.exp(terms[:, 1:] @ gains), noise)
    factors = Factors(loadings, gains, gains, noise)
    for _ in range(N_NOISE_ROUNDS):
        uneven = spread_weights(terms, groups, factors.residuals(terms, errors))[1:]
        factors = replace(factors, log_noise_gains=factors.log_noise_gains + uneven)
    return factors


def _loadings(terms: NDArray, errors: NDArray, noise: NDArray, count: int | None = None) -> NDArray:
    """The likeliest in units of the noise, under a group lasso on their changes."""
    start, values = _principal_loadings(errors, count) / noise[:, None], errors / noise
    (n_rows, n_terms), (n_variables, count) = terms.shape, start.shape
    units = np.maximum(np.sqrt((terms**2).mean(axis=0)), 0.05)
    terms, weight = terms / units, SPARSITY * np.sqrt(n_rows)
    pairs = (terms[:, :, None] * terms[:, None]).reshape(n_rows, -1)
    first = np.pad(start[:, None], ((0, 0), (0, n_terms - 1), (0, 0)))

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        loadings = flat.reshape(n_variables, -1)
        grams = (loadings.T @ loadings).reshape(n_terms, count, n_terms, count).swapaxes(1, 2)
        precisions = (pairs @ grams.reshape(n_terms**2, -1)).reshape(-1, count, count)
        precisions += np.eye(count)
        pulls = (terms[:, None] @ (values @ loadings).reshape(n_rows, n_terms, count))[:, 0]
        covariances = np.linalg.inv(precisions)
        factors = times(covariances, pulls)
        misfit = (values**2).sum(axis=1) - (pulls * factors).sum(axis=1)
        energy = (energy_of(misfit, n_variables) + np.linalg.slogdet(precisions)[1] / 2).sum()

        trust = ((FREEDOM + n_variables) / (FREEDOM + misfit))[:, None]
        squares = covariances + (trust * factors)[:, :, None] * factors[:, None]
        moments = (pairs.T @ squares.reshape(n_rows, -1)).reshape(n_terms, n_terms, count, count)
        causes = (terms[:, :, None] * factors[:, None]).reshape(n_rows, -1)
        slopes = loadings @ moments.swapaxes(1, 2).reshape(n_terms * count, -1)
        slopes -= (trust * values).T @ causes

        changes = flat.reshape(first.shape) * (np.arange(n_terms) > 0)[:, None]
        sizes = np.sqrt((changes**2).sum(axis=2, keepdims=True) + 1e-3)
        slopes = slopes.ravel() + weight * (changes / sizes).ravel()
        return (energy + weight * sizes.sum()) / n_rows, slopes / n_rows

    options = {"maxiter": MOST_STEPS}
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(first.shape).swapaxes(0, 1) / units[:, None, None]
