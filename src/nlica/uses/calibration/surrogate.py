"""A regression's mean and variance over a fixed basis, so that its rows need not be kept.

With `z = predictors − centre`, and random Fourier features `φⱼ = cos(ωⱼ·z + bⱼ)`:

    mean     = offset + slopes·z + Σ cⱼ φⱼ
    variance = (floor + growth·z²) exp(Σ dⱼ φⱼ)

Each `ωⱼ` is a fixed Gaussian draw, times a radius and the scales of one of the regression's views.
The coefficients are fitted by ridge regression to its answers at made-up rows, the probes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from nlica.uses.calibration.processes import MOST_KERNELS, Regression
from nlica.uses.calibration.views import predictors_of

LEAST_FEATURES, MOST_FEATURES, FEATURES_PER_ROW = 512, 1536, 8
# In radians per standard deviation. Along a single predictor, the same rows resolve finer detail.
LEAST_RADIUS, MOST_RADIUS, MOST_RADIUS_ALONE = 0.2, 5.0, 40.0
PROBES_PER_FEATURE, NEIGHBOURS = 2, 6  # of each of the two kinds
PENALTY = 0.01
SLOPE_PRIOR = 30.0  # wide, since a faint direction of the table needs a steep slope
BLOCK_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class Basis:
    """Feature `j` belongs to view `j` modulo their number. Each view has length 1."""

    centre: Float[NDArray, " input"]
    views: Float[NDArray, "view input"]
    radii: Float[NDArray, " feature"]

    @classmethod
    def of(cls, regression: Regression) -> "Basis":
        size = np.clip(FEATURES_PER_ROW * len(regression.predictors), LEAST_FEATURES, MOST_FEATURES)
        counts = np.ceil(MOST_KERNELS * regression.weights.sum(axis=1)).astype(int)
        views = np.repeat([kernel.scales for kernel in regression.kernels], counts, axis=0)
        views = views / np.linalg.norm(views, axis=1, keepdims=True)
        most = np.where((views > 0).sum(axis=1) == 1, MOST_RADIUS_ALONE, MOST_RADIUS)
        radii = LEAST_RADIUS * (np.resize(most, size) / LEAST_RADIUS) ** np.linspace(0, 1, size)
        return cls(regression.predictors.mean(axis=0), views, radii)

    @cached_property
    def waves(self) -> tuple[NDArray, NDArray]:
        """`ω`, (input, feature), and `b`. NumPy never changes the streams of `RandomState`."""
        rng, size = np.random.RandomState(0), len(self.radii)
        scales = self.views[np.arange(size) % len(self.views)].T * self.radii
        shifts, frequencies = (
            rng.uniform(0, 2 * np.pi, size),
            scales * rng.normal(size=scales.shape),
        )
        return frequencies, shifts

    def __call__(
        self, predictors: NDArray, wave: np.ufunc = np.cos
    ) -> Float[NDArray, "row feature"]:
        frequencies, shifts = self.waves
        phases = (predictors - self.centre) @ frequencies + shifts
        # A cosine is many times as fast in single precision.
        return wave(phases, dtype=np.float32).astype(float)

    def sums(self, predictors: NDArray, weights: NDArray, wave: np.ufunc = np.cos) -> NDArray:
        """The features times the weights, (feature, …), in blocks that stay in the cache."""
        blocks = np.array_split(predictors, 1 + len(predictors) * len(self.radii) // BLOCK_CELLS)
        return np.concatenate([self(block, wave) @ weights for block in blocks])


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The terms of the module's equations. `weights` holds `c` and `d`."""

    centre: Float[NDArray, " input"]
    views: Float[NDArray, "view input"]
    radii: Float[NDArray, " feature"]
    offset: float
    slopes: Float[NDArray, " input"]
    floor: float
    growth: Float[NDArray, " input"]
    weights: Float[NDArray, "feature 2"]

    @classmethod
    def of(
        cls, regression: Regression, inflation: float, typical: NDArray, quantiles: NDArray
    ) -> "Surrogate":
        """With the variances times `inflation`, and most exact near the `typical` predictors."""
        basis, unit = Basis.of(regression), regression.targets.std()
        size = len(basis.radii)
        count = PROBES_PER_FEATURE * size
        probes = _probes(regression.predictors, typical, quantiles, count)
        means, variances = regression(probes)
        means, variances = means / unit, variances * inflation / unit**2
        z, features = probes - basis.centre, basis(probes)

        # The prior of a wave's amplitude falls with its frequency, as a smooth kernel's does.
        reach = SLOPE_PRIOR * np.sqrt((basis.views**2).mean(axis=0))
        priors = np.r_[reach, 1 / basis.radii / np.sqrt(size)]
        design = np.c_[z, features] * priors
        # No probe is matched much more closely than most are, or it would mark a reference.
        precisions = 1 / (variances + np.median(variances) + np.finfo(np.float32).eps)
        mean = Ridge(PENALTY).fit(design, means, precisions)
        slopes, curve = np.split(mean.coef_ * priors * unit, [z.shape[1]])
        variances += (mean.predict(design) - means) ** 2

        # Probes between neighbouring references are better known than any new row will be.
        z, features, variances = z[count:], features[count:], variances[count:]
        terms = np.c_[np.ones(count), z**2 @ basis.views.T**2]
        rates = nnls(terms / variances[:, None], np.ones(count))[0]
        rates[0] = max(rates[0], variances.min())
        ratios = np.log(variances / (terms @ rates))
        ripple = Ridge(PENALTY * size).fit(features, ratios).coef_
        rates *= np.exp(ratios - features @ ripple).mean() * unit**2
        line = float(mean.intercept_ * unit), slopes
        envelope = float(rates[0]), rates[1:] @ basis.views**2
        return cls(basis.centre, basis.views, basis.radii, *line, *envelope, np.c_[curve, ripple])

    def __call__(self, predictors: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and the variance of each row's target."""
        z, (curve, ripple) = predictors - self.centre, self.basis.sums(predictors, self.weights).T
        return self.offset + z @ self.slopes + curve, (self.floor + z**2 @ self.growth) * np.exp(
            ripple
        )

    def gradients(self, predictors: NDArray) -> Float[NDArray, "row input"]:
        """Of the mean: `slopes − Σ cⱼ ωⱼ sin(ωⱼ·z + bⱼ)`."""
        terms = self.weights[:, :1] * self.basis.waves[0].T
        return self.slopes - self.basis.sums(predictors, terms, np.sin)

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.centre, self.views, self.radii)


def _probes(references: NDArray, typical: NDArray, quantiles: NDArray, count: int) -> NDArray:
    """So many blends of neighbouring references, then as many rows from all over."""
    rng, n_sources = np.random.default_rng(0), quantiles.shape[1]

    def steps(least: float, most: float) -> NDArray:
        return np.exp(rng.uniform(np.log(least), np.log(most), (count, 1)))

    def draw() -> NDArray:
        is_reference = rng.random((count, 1)) < 2 / 3
        return np.where(is_reference, rng.choice(references, count), rng.choice(typical, count))

    groups = rng.choice(np.argsort(cdist(references, references))[:, :NEIGHBOURS], count)
    blends = steps(0.1, 0.7) * rng.normal(size=groups.shape)
    blends += np.eye(NEIGHBOURS)[0] - blends.mean(axis=1, keepdims=True)
    near = np.einsum("pn,pni->pi", blends, references[groups])
    points = np.vstack([near, draw() + steps(0.25, 1.5) * (draw() - draw())])
    return predictors_of(
        points[:, : -2 * n_sources], points[:, -2 * n_sources : -n_sources], quantiles
    )
