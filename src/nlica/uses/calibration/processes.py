"""Regression from a few rows: an average of Gaussian processes, each on one view of the predictors.

    k(a, b) = (1 + r + r²/3) exp(−r) + 0.1 u·v + 10,  u = scales a,  v = scales b,  r = √5 |u − v|

A linear kernel lacks the first term, and gives ridge regression. Each kernel is tried with each
level of noise, and the amplitude is integrated out. The pair is weighted by its score,

    score = ½ log evidence − ½ n log(mean absolute leave-one-out error)

The evidence alone assumes that a target follows the directions in which the predictors vary most,
and takes one that follows a faint direction for noise. The errors alone are erratic among so few
rows. Leaving rows out has a closed form (Rasmussen and Williams 2006, section 5.4.2).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

NOISES = np.geomspace(1e-7, 10, 14)  # variances, against the kernel's
SLOPE, OFFSET = 0.1, 10.0
FIRST_FAMILY_ODDS = 3.0  # against each of the others
TEMPER = 0.25  # a power on each family's weight, since none of them is true
MOST_KERNELS, NEGLIGIBLE = 24, 1e-3
SHORTLIST_ROWS = 100
PAIRED_ROWS = 50  # among more, leaving one row out hardly moves the others' errors
BLOCK_CELLS = 1_000_000


class Kernel(NamedTuple):
    scales: Float[NDArray, " input"]
    is_linear: bool = False


Family = list[Kernel]


class HeldOut(NamedTuple):
    """Each row's error, and the variance that was predicted for it, by a fit without that row."""

    errors: NDArray
    variances: NDArray

    @property
    def mean_square(self) -> float:
        return float(np.mean(self.errors**2))

    @property
    def overconfidence(self) -> float:
        """The factor, if above 1, by which the variances were too small."""
        return max(float(np.mean(self.errors**2 / self.variances)), 1.0)


@dataclass(frozen=True, eq=False)
class Regression:
    """It holds the rows that it was fitted to, and so is never saved."""

    predictors: Float[NDArray, "row input"]
    targets: Float[NDArray, " row"]
    kernels: list[Kernel]
    weights: Float[NDArray, "kernel noise"]

    @classmethod
    def of(
        cls, predictors: NDArray, targets: NDArray, families: list[Family]
    ) -> tuple["Regression", HeldOut]:
        """The regression over these families of kernels, and its leave-one-out errors."""
        sizes = np.array([len(family) for family in families])
        if len(predictors) > SHORTLIST_ROWS:
            rows = np.random.default_rng(0).permutation(len(predictors))[:SHORTLIST_ROWS]
            most = MOST_KERNELS // len(families)
            families = [_best(predictors[rows], targets[rows], family, most) for family in families]
        kernels = [kernel for family in families for kernel in family]
        starts = np.cumsum([len(family) for family in families[:-1]])
        trials = (_Process(predictors, targets, kernel).leave_one_out() for kernel in kernels)
        scores, scores_without, errors, variances = map(np.array, zip(*trials, strict=True))
        weights = _weights(np.split(scores, starts), sizes)
        # A row that is left out has no say in the weights either.
        shares = _weights(np.split(scores_without, starts), sizes)
        kept = np.argsort(-weights.sum(axis=1))[:MOST_KERNELS]
        kept = kept[weights[kept].sum(axis=1) > NEGLIGIBLE]
        kernels, weights = [kernels[place] for place in kept], weights[kept] / weights[kept].sum()
        regression = cls(predictors, targets, kernels, weights)
        return regression, _pooled(shares, errors, variances, targets.std())

    def __call__(self, predictors: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and the variance of each new row's target."""
        first, second = np.zeros((2, len(predictors)))
        size = max(BLOCK_CELLS // len(self.predictors), 1)
        for kernel, weights in zip(self.kernels, self.weights, strict=True):
            process = _Process(self.predictors, self.targets, kernel)
            for rows in (np.s_[start : start + size] for start in range(0, len(predictors), size)):
                means, variances = process(predictors[rows])
                first[rows] += weights @ means
                second[rows] += weights @ (variances + means**2)
        variance = np.maximum(second - first**2, np.finfo(float).eps) * self.targets.var()
        return self.targets.mean() + self.targets.std() * first, variance


def _best(predictors: NDArray, targets: NDArray, family: Family, most: int) -> Family:
    scores = [logsumexp(_Process(predictors, targets, k).leave_one_out()[0]) for k in family]
    return [family[place] for place in np.argsort(scores)[::-1][:most]]


def _weights(scores: list[NDArray], sizes: NDArray) -> NDArray:
    """`p(kernel, noise | family) p(family)`, where `p(family) ∝ odds · mean(exp score) ^ TEMPER`.

    Each family's scores are (kernel, noise, …), and `sizes` counts its kernels in all.
    """
    totals = [logsumexp(part, axis=(0, 1)) for part in scores]
    logits = TEMPER * np.array([t - np.log(size) for t, size in zip(totals, sizes, strict=True)])
    logits[0] += np.log(FIRST_FAMILY_ODDS)
    families = zip(softmax(logits, axis=0), scores, totals, strict=True)
    return np.concatenate([share * np.exp(part - total) for share, part, total in families])


def _score(log_evidence: NDArray, total_error: NDArray, count: int) -> NDArray:
    return (log_evidence - count * np.log(total_error / count + 1e-12)) / 2


def _pooled(shares: NDArray, errors: NDArray, variances: NDArray, unit: float) -> HeldOut:
    """The mean and the variance of a mixture over (kernel, noise), for each row."""
    error = (shares * errors).sum(axis=(0, 1))
    variance = (shares * (variances + (errors - error) ** 2)).sum(axis=(0, 1))
    return HeldOut(error * unit, variance * unit**2)


class _Process:
    """One kernel at every level of noise, for standardised targets. Results are (noise, …)."""

    def __init__(self, predictors: NDArray, targets: NDArray, kernel: Kernel) -> None:
        self.scales, self.is_linear = kernel
        self.points = self._points(predictors)
        values, self.axes = np.linalg.eigh(self._kernel(self.points))
        self.precisions = 1 / (np.maximum(values, 0) + NOISES[:, None])
        projected = (targets - targets.mean()) / max(targets.std(), 1e-300) @ self.axes
        self.solved = projected * self.precisions
        self.squares = self.solved @ projected + 1e-12
        self.log_volume = np.log(self.precisions).sum(axis=1) / 2
        self.log_evidence = self.log_volume - (len(predictors) - 1) / 2 * np.log(self.squares)

    def __call__(self, predictors: NDArray) -> tuple[NDArray, NDArray]:
        points = self._points(predictors)
        overlaps = self.axes.T @ self._kernel(points).T
        prior = (0 if self.is_linear else 1) + SLOPE * (points**2).sum(axis=1) + OFFSET
        left = np.maximum(prior - self.precisions @ overlaps**2, 0) + NOISES[:, None]
        return self.solved @ overlaps, left * self.squares[:, None] / (len(self.points) - 3)

    def leave_one_out(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The score; and without each row, that, and the row's error and its variance."""
        count, diagonal = len(self.points) - 1, self.precisions @ self.axes.T**2
        errors = self.solved @ self.axes.T / diagonal
        squares = np.maximum(self.squares[:, None] - errors**2 * diagonal, 1e-12)
        rest = self.log_volume[:, None] - np.log(diagonal) / 2 - (count - 1) / 2 * np.log(squares)
        score = _score(self.log_evidence, np.abs(errors).sum(axis=1), count + 1)
        score_without = _score(rest, self._total_errors_without(errors), count)
        return score, score_without, errors, squares / (count - 3) / diagonal

    def _total_errors_without(self, errors: NDArray) -> Float[NDArray, "noise row"]:
        """For each row i, the sum of the other rows' absolute errors, were i left out too.

        With `A` the inverse covariance and `Bᵢⱼ = Aᵢⱼ / Aⱼⱼ`, row j's is
        `(eⱼ − Bᵢⱼ eᵢ) / (1 − Bᵢⱼ Bⱼᵢ)`. For j = i, the numerator is 0.
        """
        if len(self.points) > PAIRED_ROWS:
            return np.abs(errors).sum(axis=1, keepdims=True) - np.abs(errors)
        inverse = self.axes * self.precisions[:, None] @ self.axes.T
        ratios = inverse / np.einsum("njj->nj", inverse)[:, None]
        moved = np.abs(errors[:, None] - ratios * errors[:, :, None])
        return (moved / np.maximum(1 - ratios * ratios.mT, np.finfo(float).eps)).sum(axis=2)

    def _points(self, predictors: NDArray) -> NDArray:
        return predictors[:, self.scales > 0] * self.scales[self.scales > 0]

    def _kernel(self, points: NDArray) -> NDArray:
        products = points @ self.points.T
        if self.is_linear:
            return SLOPE * products + OFFSET
        squares = (points**2).sum(axis=1)[:, None] + (self.points**2).sum(axis=1) - 2 * products
        distances = np.sqrt(5 * np.maximum(squares, 0))
        matern = (1 + distances + distances**2 / 3) * np.exp(-distances)
        return matern + SLOPE * products + OFFSET
