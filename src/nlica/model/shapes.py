"""A shape for each column: a mixture of Gaussians, be it spiky, skewed, bounded or few-valued."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.tree_util import register_dataclass
from jaxtyping import Array, Float
from numpy.typing import NDArray

from nlica.model.compiled import inner_sum
from nlica.stats.samples import is_shaped, standardised

# The components start out at even quantiles, but for these, which start wide for the tails.
FIRST_WIDE_SCALES = (1.0, 3.0)
N_LEARNED = 11
# One more is never learned. It leaves room for an event larger than any that was seen.
EVENT_WEIGHT, EVENT_SCALE = 1e-6, 30.0
LEAST_SCALE = 0.03
LEAST_CURVATURE = 0.05
NEGLIGIBLE = -60.0  # a log-density, below which arithmetic turns slow
BINS = 256
ITERATIONS = 60


@register_dataclass
@dataclass(frozen=True, eq=False)
class Shapes:
    """`p(sⱼ) = Σₖ weightsⱼₖ N(sⱼ; meansⱼₖ, scalesⱼₖ²)`. Rows lie along the last axis."""

    log_weights: Float[NDArray, "column component"]
    means: Float[NDArray, "column component"]
    scales: Float[NDArray, "column component"]

    @classmethod
    def normal(cls, n_sources: int) -> "Shapes":
        ones = np.ones((n_sources, N_LEARNED))
        return cls._with_events(ones / N_LEARNED, 0 * ones, ones)

    @classmethod
    def learned(cls, sources: NDArray, variances: NDArray) -> "Shapes":
        """The shapes of some sources, (row, source), at a variance of 1.

        A source stays Gaussian unless its shape is beyond chance. No detail is finer than its
        posterior `variances`, as the rows cannot show it and Laplace's approximation would fail.
        """
        if not (is_learned := is_shaped(sources)[:, None]).any():
            return cls.normal(len(is_learned))
        least = np.maximum(variances, LEAST_SCALE**2)[:, None, None]
        weights, means, squares = _mixtures(standardised(sources).T, least)
        return cls._with_events(
            np.where(is_learned, weights, 1 / N_LEARNED),
            np.where(is_learned, means, 0),
            np.where(is_learned, np.sqrt(squares), 1),
        )

    @classmethod
    def _with_events(cls, weights: NDArray, means: NDArray, scales: NDArray) -> "Shapes":
        arrays = np.log(weights), means, scales
        last = np.log(EVENT_WEIGHT), 0, EVENT_SCALE
        pairs = zip(arrays, last, strict=True)
        return cls(*(np.c_[x, np.full(len(x), last)].astype(np.float32) for x, last in pairs))

    def joined(self, other: "Shapes") -> "Shapes":
        return jax.tree.map(lambda *arrays: np.vstack(arrays), self, other)

    @property
    def is_gaussian(self) -> NDArray:
        return np.count_nonzero(self.means, axis=1) == 0

    def compact(self) -> "Shapes":
        """The same density, with equal components as one: most of them, if all is Gaussian."""
        pairs = np.vstack([self.means, self.scales])
        is_first = (pairs == pairs[:, :1]).all(axis=0)
        log_weights = self.log_weights.copy()
        log_weights[:, 0] = np.logaddexp.reduce(log_weights[:, is_first], axis=1)
        is_first[0] = False
        return Shapes(*(array[:, ~is_first] for array in (log_weights, self.means, self.scales)))

    def permuted(self, rotation: Float[NDArray, "source new"]) -> "Shapes":
        """Those of `sources @ rotation`, which may reorder, flip, and blend Gaussian ones."""
        order = np.abs(rotation).argmax(axis=0)
        signs = np.sign(rotation[order, np.arange(len(order))]).astype(np.float32)
        return Shapes(
            self.log_weights[order], signs[:, None] * self.means[order], self.scales[order]
        )

    def log_density(self, sources: Any) -> Float[Array, "source row"]:
        last, parts = self._parts(sources)
        return last + sources.__array_namespace__().log(inner_sum(parts))

    def entropy(self) -> Float[Array, " source"]:
        """From the points one scale to either side of each mean, which is exact for a Gaussian."""
        sides = [self.log_density(self.means + side * self.scales) for side in (-1, 1)]
        return -(math.e**self.log_weights * (sides[0] + sides[1])).sum(axis=1) / 2

    def gradient_and_curvature(self, sources: Any) -> tuple[Array, Array]:
        """The gradient of the log-density, and its downward curvature, kept positive."""
        parts = self._parts(sources)[1]
        total, precisions = inner_sum(parts), self.scales[..., None] ** -2
        gradients = (self.means[..., None] - sources[:, None]) * precisions
        gradient = inner_sum(parts * gradients) / total
        curvature = inner_sum(parts * (precisions - (gradients - gradient[:, None]) ** 2)) / total
        return gradient, curvature.clip(LEAST_CURVATURE)

    def _parts(self, sources: Any) -> tuple[Array, Array]:
        """The log-density of the last component, which reaches farthest, and each over that."""
        xp = sources.__array_namespace__()
        heights = self.log_weights - xp.log(self.scales * math.sqrt(2 * math.pi))
        scores = (sources[:, None] - self.means[..., None]) / self.scales[..., None]
        last = heights[:, -1:] - ((sources - self.means[:, -1:]) / self.scales[:, -1:]) ** 2 / 2
        logs = heights[..., None] - scores**2 / 2 - last[:, None]
        return last, xp.exp(logs.clip(NEGLIGIBLE, -NEGLIGIBLE))


def _mixtures(values: Float[NDArray, "source row"], least: NDArray) -> tuple[NDArray, ...]:
    """Weights, means and variances by EM."""
    shares, points = map(np.array, zip(*map(_binned, values), strict=True))
    shares, points = shares[:, None], points[:, None]
    n_narrow = N_LEARNED - len(FIRST_WIDE_SCALES)
    quantiles = np.quantile(values, (np.arange(n_narrow) + 0.5) / n_narrow, axis=1).T
    means = np.pad(quantiles, ((0, 0), (0, len(FIRST_WIDE_SCALES))))[..., None]
    narrow = np.ptp(quantiles, axis=1, keepdims=True) / n_narrow + 0 * quantiles
    wide = np.tile(FIRST_WIDE_SCALES, (len(values), 1))
    squares = np.c_[narrow, wide][..., None] ** 2 + least
    weights = np.full_like(means, 1 / N_LEARNED)
    powers = points ** np.arange(3)[:, None]
    for _ in range(ITERATIONS):
        heights = np.log(weights) - (np.log(squares) + means**2 / squares) / 2
        logs = np.concatenate([heights, means / squares, -1 / squares / 2], axis=2) @ powers
        parts = np.exp(logs.clip(NEGLIGIBLE, out=logs), dtype=np.float32)
        sums = parts @ (powers * shares / parts.sum(axis=1, keepdims=True)).mT
        weights, means = sums[..., :1], sums[..., 1:2] / sums[..., :1]
        squares = np.maximum(sums[..., 2:] / weights - means**2, least)
    return weights[..., 0], means[..., 0], squares[..., 0]


def _binned(values: NDArray) -> tuple[NDArray, NDArray]:
    """Each bin's share of the values, and their mean. The bins widen towards the tails."""
    warped = np.arcsinh(values)
    bins = ((warped - warped.min()) / (np.ptp(warped) + 1e-9) * (BINS - 1)).astype(int)
    counts = np.bincount(bins, minlength=BINS)
    return counts / len(values), np.bincount(bins, values, BINS) / np.maximum(counts, 1)
