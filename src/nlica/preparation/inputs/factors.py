"""How the inputs change what the sources do: a factor analysis whose loadings follow them.

    errors = (Λ₀ + Σₖ termₖ Λₖ) factors + noise

The factors need only span the sources. Less `(Λ − Λ₀) factors`, a row is as at the average inputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

from nlica.stats.samples import some_of

MOST_FACTORS = 8
LEAST_SHARE = 0.02  # of the variance, for a factor
LEAST_NOISE = 0.1  # with less, the curves of a nonlinear mixing would rule the fit
SPARSITY = 0.3  # times the root of the number of rows, on each variable's change with each term
MOST_ROWS, MOST_STEPS = 2000, 200
N_BLOCKS = 24
LEAST_GAIN, SURE = 0.02, 2.5  # nats a held-out row, and standard errors over its blocks


class Solved(NamedTuple):
    """In units of the noise. `energy` is each row's `−log p`, but for a constant."""

    changes: Float[NDArray, "row variable"]
    energy: Float[NDArray, " row"]
    log_determinant: Float[NDArray, " row"]


@dataclass(frozen=True, eq=False)
class Factors:
    """Of the variables' errors from the inputs' average effects.

    Attributes:
        loadings: In units of the noise. Where the inputs only add to the variables, Λ₀ alone.
        noise: In the variables' own units.
    """

    loadings: Float[NDArray, "broad variable factor"]
    noise: Float[NDArray, " variable"]

    @classmethod
    def of(cls, terms: NDArray, errors: NDArray) -> "Factors":
        """From complete, standardised errors. The loadings vary only if held-out blocks gain."""
        terms, errors = some_of(terms, MOST_ROWS), some_of(errors, MOST_ROWS)
        count = max(min(MOST_FACTORS, errors.shape[1] // 2, len(errors) // 10), 1)
        _, sizes, axes = randomized_svd(errors / np.sqrt(len(errors)), count, random_state=0)
        is_kept = sizes**2 >= min(LEAST_SHARE * errors.shape[1], sizes[0] ** 2)
        loadings = (axes.T * sizes)[:, is_kept]
        noise = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0) + LEAST_NOISE**2)
        errors, start = errors / noise, loadings / noise[:, None]

        blocks = np.arange(len(errors)) * N_BLOCKS // len(errors)
        is_held_out, gains = blocks % 3 == 1, 0.0
        for sign, used in ((1, terms[:, :1]), (-1, terms)):
            trained = _trained(used[~is_held_out], errors[~is_held_out], start)
            gains += sign * cls(trained, 0 * noise + 1).solved(terms, errors).energy
        by_block = [np.mean(gains, where=blocks == block) for block in set(blocks[is_held_out])]
        does_vary = np.mean(by_block) > max(
            LEAST_GAIN, SURE * np.std(by_block) / np.sqrt(len(by_block) - 1)
        )
        return cls(_trained(terms if does_vary else terms[:, :1], errors, start), noise)

    @property
    def does_vary(self) -> bool:
        return len(self.loadings) > 1

    def solved(self, terms: NDArray, errors: NDArray) -> Solved:
        """What each row owes to its loadings' change, by its factors as those loadings show them.

        `log_determinant` is that of taking this out.
        """
        loadings = np.tensordot(terms[:, : len(self.loadings)], self.loadings, 1)
        factors, precisions, seen, values = self._posterior(loadings, errors)
        misfit = ((values - _times(seen, factors)) ** 2).sum(axis=1) + (factors**2).sum(axis=1)
        log_precision = np.linalg.slogdet(precisions)[1]
        overlaps = np.eye(factors.shape[1]) + seen.mT @ self.loadings[0]
        return Solved(
            _times(loadings - self.loadings[0], factors) * self.noise,
            (misfit + log_precision) / 2,
            np.linalg.slogdet(overlaps)[1] - log_precision,
        )

    def changes(self, terms: NDArray, corrected: NDArray) -> Float[NDArray, "row variable"]:
        """What these terms would add to errors that are as at the average inputs."""
        factors = self._posterior(self.loadings[:1], corrected)[0]
        return _times(np.tensordot(terms[:, 1:], self.loadings[1:], 1), factors) * self.noise

    def _posterior(self, loadings: NDArray, errors: NDArray) -> tuple[NDArray, ...]:
        seen = loadings * ~np.isnan(errors)[:, :, None]
        values = np.nan_to_num(errors / self.noise)
        precisions = np.eye(loadings.shape[2]) + seen.mT @ seen
        factors = np.linalg.solve(precisions, seen.mT @ values[:, :, None])[:, :, 0]
        return factors, precisions, seen, values


def _trained(terms: NDArray, errors: NDArray, start: NDArray) -> NDArray:
    """The likeliest loadings in unit noise, under a group lasso on their changes."""
    (n_rows, n_terms), (n_variables, count) = terms.shape, start.shape
    units = np.maximum(np.sqrt((terms**2).mean(axis=0)), 0.05)
    terms, weight = terms / units, SPARSITY * np.sqrt(n_rows)
    pairs = (terms[:, :, None] * terms[:, None]).reshape(n_rows, -1)

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        loadings = flat.reshape(n_variables, n_terms * count)
        grams = (loadings.T @ loadings).reshape(n_terms, count, n_terms, count).swapaxes(1, 2)
        precisions = np.eye(count) + (pairs @ grams.reshape(n_terms**2, -1)).reshape(
            -1, *[count] * 2
        )
        pulls = (terms[:, None] @ (errors @ loadings).reshape(n_rows, n_terms, count))[:, 0]
        covariances = np.linalg.inv(precisions)
        factors = _times(covariances, pulls)
        energy = (np.linalg.slogdet(precisions)[1].sum() - (pulls * factors).sum()) / 2

        squares = (covariances + factors[:, :, None] * factors[:, None]).reshape(n_rows, -1)
        moments = (pairs.T @ squares).reshape(n_terms, n_terms, count, count).swapaxes(1, 2)
        causes = (terms[:, :, None] * factors[:, None]).reshape(n_rows, -1)
        slopes = loadings @ moments.reshape(n_terms * count, -1) - errors.T @ causes
        changes = loadings.reshape(n_variables, n_terms, count) * (np.arange(n_terms) > 0)[:, None]
        sizes = np.sqrt((changes**2).sum(axis=2, keepdims=True) + 1e-3)
        slopes += (weight * changes / sizes).reshape(slopes.shape)
        return (energy + weight * sizes.sum()) / n_rows, slopes.ravel() / n_rows

    first = np.pad(start[:, None], ((0, 0), (0, n_terms - 1), (0, 0)))
    found = minimize(
        loss, first.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS}
    )
    return found.x.reshape(first.shape).swapaxes(0, 1) / units[:, None, None]


def _times(matrices: NDArray, vectors: NDArray) -> NDArray:
    return (matrices @ vectors[..., None])[..., 0]
