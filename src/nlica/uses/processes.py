"""Regression from a few rows: an average of Gaussian processes, each on its own view of the inputs.

    k(a, b) = (1 + r + r²/3) exp(−r) + 0.1 u·v + 10,  u = scales a,  v = scales b,  r = √5 |u − v|

Each kernel is tried with each level of noise, and the amplitude is integrated out. Leaving a row
out has a closed form (Rasmussen and Williams 2006, section 5.4.2).
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

NOISES = np.geomspace(1e-7, 10, 14)  # variances, against the kernel's
SLOPE, OFFSET = 0.1, 10.0
TEMPER = 0.7  # a power on each likelihood, since none of the kernels is true
MOST_KERNELS, NEGLIGIBLE = 24, 1e-3
SHORTLIST_ROWS = 100
BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Regression:
    """`stretch` widens the standard errors, if rows that were left out showed them too narrow."""

    inputs: Float[NDArray, "row input"]
    targets: Float[NDArray, " row"]
    scales: Float[NDArray, "kernel input"]
    weights: Float[NDArray, "kernel noise"]
    stretch: float

    @classmethod
    def of(
        cls, inputs: NDArray, targets: NDArray, scales: NDArray, priors: NDArray
    ) -> tuple["Regression", NDArray]:
        """The regression, and its error on each row when that row is left out."""
        if len(inputs) > SHORTLIST_ROWS and len(scales) > MOST_KERNELS:
            rows = np.random.default_rng(0).permutation(len(inputs))[:SHORTLIST_ROWS]
            fits = np.array([_Process(inputs[rows], targets[rows], own).fit for own in scales])
            kept = np.argsort(-logsumexp(TEMPER * fits, axis=1) - np.log(priors))[:MOST_KERNELS]
            scales, priors = scales[kept], priors[kept]
        trials = (_Process(inputs, targets, own).tried() for own in scales)
        fits, fits_without, errors, variances = map(np.array, zip(*trials, strict=True))
        weights = softmax(TEMPER * fits + np.log(priors)[:, None])
        # A row that is left out has no say in the weights either.
        shares = softmax(TEMPER * fits_without + np.log(priors)[:, None, None], axis=(0, 1))
        error = (shares * errors).sum(axis=(0, 1))
        variance = (shares * (variances + (errors - error) ** 2)).sum(axis=(0, 1))
        stretch = max(float(np.sqrt((error**2 / variance).mean())), 1.0)
        kept = np.argsort(-weights.sum(axis=1))[:MOST_KERNELS]
        kept = kept[weights[kept].sum(axis=1) > NEGLIGIBLE]
        weights = weights[kept] / weights[kept].sum()
        return cls(inputs, targets, scales[kept], weights, stretch), error * targets.std()

    def __call__(self, inputs: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and the variance of each new row's target."""
        first, second = np.zeros((2, len(inputs)))
        size = max(BLOCK_CELLS // len(self.inputs), 1)
        for scales, weights in zip(self.scales, self.weights, strict=True):
            process = _Process(self.inputs, self.targets, scales)
            for rows in (np.s_[start : start + size] for start in range(0, len(inputs), size)):
                means, variances = process(inputs[rows])
                first[rows] += weights @ means
                second[rows] += weights @ (variances + means**2)
        variance = np.maximum(second - first**2, 0) * self.stretch**2 * self.targets.var()
        return self.targets.mean() + self.targets.std() * first, variance


class _Process:
    """One kernel at every level of noise, for standardised targets. Results are (noise, …)."""

    def __init__(self, inputs: NDArray, targets: NDArray, scales: NDArray) -> None:
        self.scales, self.points = scales, (inputs * scales)[:, scales > 0]
        values, self.axes = np.linalg.eigh(self._kernel(self.points))
        self.precisions = 1 / (np.maximum(values, 0) + NOISES[:, None])
        projected = (targets - targets.mean()) / max(targets.std(), 1e-300) @ self.axes
        self.solved = projected * self.precisions
        self.squares = self.solved @ projected + 1e-12
        self.log_volume = np.log(self.precisions).sum(axis=1) / 2
        self.fit = self.log_volume - (len(inputs) - 1) / 2 * np.log(self.squares)

    def __call__(self, inputs: NDArray) -> tuple[NDArray, NDArray]:
        points = (inputs * self.scales)[:, self.scales > 0]
        overlaps = self.axes.T @ self._kernel(points).T
        own = 1 + SLOPE * (points**2).sum(axis=1) + OFFSET
        left = np.maximum(own - self.precisions @ overlaps**2, 0) + NOISES[:, None]
        return self.solved @ overlaps, left * self.squares[:, None] / (len(self.points) - 3)

    def tried(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The log-likelihood; and without each row, that, and the row's error and its variance."""
        count, diagonal = len(self.points) - 1, self.precisions @ self.axes.T**2
        errors = self.solved @ self.axes.T / diagonal
        squares = np.maximum(self.squares[:, None] - errors**2 * diagonal, 1e-12)
        fits = self.log_volume[:, None] - np.log(diagonal) / 2 - (count - 1) / 2 * np.log(squares)
        return self.fit, fits, errors, squares / (count - 3) / diagonal

    def _kernel(self, points: NDArray) -> NDArray:
        distances = np.sqrt(5) * cdist(points, self.points)
        matern = (1 + distances + distances**2 / 3) * np.exp(-distances)
        return matern + SLOPE * points @ self.points.T + OFFSET
