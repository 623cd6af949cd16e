"""How the inputs change what the sources and the noise do: a factor analysis that follows them.

    errors = exp(Σₖ termₖ gₖ) · ((Λ₀ + Σₖ termₖ Λₖ) factors + noise)

The factors need only span the sources. Divided by that gain, and less `(Λ − Λ₀) factors`, a row is
as at the average inputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

from nlica.stats.products import times
from nlica.stats.samples import some_of

MOST_FACTORS = 8
LEAST_SHARE = 0.02  # of the variance, for a factor
LEAST_NOISE = 0.1  # with less, the curves of a nonlinear mixing would rule the fit
SPARSITY = 0.5  # times the root of the number of rows, on each variable's change with each term
GAIN_SPARSITY = 2.0  # the same, on its gain
ROWS_PER_TERM = 150
FREEDOM = 8.0  # of Student's t, so that a few far rows do not rule it either
MOST_ROWS, MOST_STEPS = 2000, 200
N_BLOCKS = 24
LEAST_GAIN, SURE = 0.02, 2.5  # nats a held-out row, and standard errors over its blocks


class Solved(NamedTuple):
    """Of each row.

    Attributes:
        corrected: Its errors, as at the average inputs.
        energy: Its `−log p`, but for a constant.
        log_determinant: That of the correction.
    """

    corrected: Float[NDArray, "row variable"]
    energy: Float[NDArray, " row"]
    log_determinant: Float[NDArray, " row"]


@dataclass(frozen=True, eq=False)
class Factors:
    """Of the variables' errors from the inputs' average effects. The first term is a constant.

    Attributes:
        loadings: In units of the noise. Where the inputs only add to the variables, Λ₀ alone.
        log_gains: For each term after the first; or for none.
        noise: In the variables' own units.
    """

    loadings: Float[NDArray, "scaling variable factor"]
    log_gains: Float[NDArray, "gain variable"]
    noise: Float[NDArray, " variable"]

    @classmethod
    def of(cls, terms: NDArray, errors: NDArray) -> "Factors":
        """From complete, standardised errors. It follows the terms only if held-out blocks gain."""
        terms, errors = some_of(terms, MOST_ROWS), some_of(errors, MOST_ROWS)
        terms = terms[:, : 2 + len(terms) // ROWS_PER_TERM]
        count = max(min(MOST_FACTORS, errors.shape[1] // 2, len(errors) // 10), 1)
        _, sizes, axes = randomized_svd(errors / np.sqrt(len(errors)), count, random_state=0)
        is_kept = sizes**2 >= min(LEAST_SHARE * errors.shape[1], sizes[0] ** 2)
        loadings = (axes.T * sizes)[:, is_kept]
        noise = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0) + LEAST_NOISE**2)
        errors, start = errors / noise, loadings / noise[:, None]

        does_vary = terms.shape[1] > 1 and _pays(terms, errors, start)
        return cls(*_trained(terms if does_vary else terms[:, :1], errors, start), noise)

    @property
    def does_vary(self) -> bool:
        return bool(len(self.log_gains))

    def solved(self, terms: NDArray, errors: NDArray, is_wild: NDArray | bool = False) -> Solved:
        """A wild cell has no say, or it would spread to the rest of its row."""
        log_gains, loadings = self._at(terms)
        errors = errors / np.exp(log_gains)
        factors, precisions, seen, values = self._posterior(loadings, errors, is_wild)
        misfit = ((values - times(seen, factors)) ** 2).sum(axis=1) + (factors**2).sum(axis=1)
        log_precision = np.linalg.slogdet(precisions)[1]
        overlaps = np.eye(factors.shape[1]) + seen.mT @ self.loadings[0]
        is_seen = ~np.isnan(errors)
        stretch = (log_gains * is_seen).sum(axis=1)
        return Solved(
            errors - times(loadings - self.loadings[0], factors) * self.noise,
            _energy(misfit, seen.any(axis=2).sum(axis=1)) + log_precision / 2 + stretch,
            np.linalg.slogdet(overlaps)[1] - log_precision - stretch,
        )

    def restored(self, terms: NDArray, corrected: NDArray, is_wild: NDArray) -> NDArray:
        """The errors at these terms, from those at the average inputs."""
        log_gains, loadings = self._at(terms)
        factors = self._posterior(self.loadings[:1], corrected, is_wild)[0]
        changes = times(loadings - self.loadings[0], factors) * self.noise
        return (corrected + changes) * np.exp(log_gains)

    def _at(self, terms: NDArray) -> tuple[NDArray, NDArray]:
        log_gains = terms[:, 1 : 1 + len(self.log_gains)] @ self.log_gains
        return log_gains, np.tensordot(terms[:, : len(self.loadings)], self.loadings, 1)

    def _posterior(
        self, loadings: NDArray, errors: NDArray, is_wild: NDArray | bool
    ) -> tuple[NDArray, ...]:
        is_heard = ~(np.isnan(errors) | is_wild)
        seen, values = loadings * is_heard[:, :, None], np.where(is_heard, errors / self.noise, 0)
        precisions = np.eye(loadings.shape[2]) + seen.mT @ seen
        factors = np.linalg.solve(precisions, seen.mT @ values[:, :, None])[:, :, 0]
        return factors, precisions, seen, values


def _pays(terms: NDArray, errors: NDArray, start: NDArray) -> bool:
    """Whether held-out blocks are likelier if the loadings and the gains follow the terms."""
    blocks = np.arange(len(errors)) * N_BLOCKS // len(errors)
    is_held_out, gains = blocks % 3 == 1, np.zeros(len(errors))
    for sign, used in ((1, terms[:, :1]), (-1, terms)):
        trained = _trained(used[~is_held_out], errors[~is_held_out], start)
        gains += sign * Factors(*trained, np.ones(len(start))).solved(terms, errors).energy
    by_block = [gains[blocks == block].mean() for block in set(blocks[is_held_out])]
    chance = SURE * np.std(by_block) / np.sqrt(len(by_block) - 1)
    return bool(np.mean(by_block) > max(LEAST_GAIN, chance))


def _trained(terms: NDArray, errors: NDArray, start: NDArray) -> tuple[NDArray, NDArray]:
    """The likeliest loadings and gains in unit noise, under a group lasso on their changes."""
    n_rows, (n_variables, count) = len(terms), start.shape
    units = np.maximum(np.sqrt((terms**2).mean(axis=0)), 0.05)
    terms, n_terms, weight = terms / units, len(units), np.sqrt(n_rows)
    pairs = (terms[:, :, None] * terms[:, None]).reshape(n_rows, -1)
    first = np.pad(start[:, None], ((0, 0), (0, n_terms - 1), (0, 0)))

    def parts_of(flat: NDArray) -> tuple[NDArray, NDArray]:
        return flat[: first.size].reshape(first.shape), flat[first.size :].reshape(-1, n_variables)

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        parts, gains = parts_of(flat)
        loadings, log_gains = parts.reshape(n_variables, -1), (terms[:, 1:] @ gains).clip(-9, 9)
        values = errors * np.exp(-log_gains)
        grams = (loadings.T @ loadings).reshape(n_terms, count, n_terms, count).swapaxes(1, 2)
        precisions = (pairs @ grams.reshape(n_terms**2, -1)).reshape(-1, count, count) + np.eye(
            count
        )
        pulls = (terms[:, None] @ (values @ loadings).reshape(n_rows, n_terms, count))[:, 0]
        covariances = np.linalg.inv(precisions)
        factors = times(covariances, pulls)
        misfit = (values**2).sum(axis=1) - (pulls * factors).sum(axis=1)
        energy = (_energy(misfit, n_variables) + np.linalg.slogdet(precisions)[1] / 2).sum()

        trust = ((FREEDOM + n_variables) / (FREEDOM + misfit))[:, None]
        squares = covariances + (trust * factors)[:, :, None] * factors[:, None]
        moments = (pairs.T @ squares.reshape(n_rows, -1)).reshape(n_terms, n_terms, count, count)
        causes = (terms[:, :, None] * factors[:, None]).reshape(n_rows, -1)
        by_loading = loadings @ moments.swapaxes(1, 2).reshape(n_terms * count, -1)
        by_loading = (by_loading - (trust * values).T @ causes).reshape(first.shape)
        by_gain = terms[:, 1:].T @ (1 - trust * values * (values - causes @ loadings.T))

        changes = parts * (np.arange(n_terms) > 0)[:, None]
        sizes = np.sqrt((changes**2).sum(axis=2, keepdims=True) + 1e-3)
        heights = np.sqrt(gains**2 + 1e-4)
        energy += log_gains.sum() + weight * (
            SPARSITY * sizes.sum() + GAIN_SPARSITY * heights.sum()
        )
        by_loading += weight * SPARSITY * changes / sizes
        by_gain += weight * GAIN_SPARSITY * gains / heights
        return energy / n_rows, np.r_[by_loading.ravel(), by_gain.ravel()] / n_rows

    flat = np.r_[first.ravel(), np.zeros((n_terms - 1) * n_variables)]
    found = minimize(loss, flat, jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS})
    loadings, gains = parts_of(found.x)
    return loadings.swapaxes(0, 1) / units[:, None, None], gains / units[1:, None]


def _energy(misfit: NDArray, n_seen: NDArray | int) -> NDArray:
    return (FREEDOM + n_seen) / 2 * np.log1p(misfit / FREEDOM)
