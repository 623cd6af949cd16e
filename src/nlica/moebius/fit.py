"""The Möbius map under which a table is most likely to be Gaussian."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from jaxtyping import Float
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.optimize import minimize

from nlica.errors import InputError
from nlica.moebius.transformation import Moebius, bend, shrinkage
from nlica.progress import Progress

# Variances below this share of the total are rounding. As a ridge, it keeps the loss finite for
# rows on a sphere, which a Möbius map can press flat.
LEAST_VARIANCE = 1e-12
# A pole on a much repeated row makes the likelihood unbounded, and explains nothing.
LEAST_SHRINKAGE = 1e-8
START_CURVATURE = 0.5


@dataclass(frozen=True, eq=False)
class MoebiusMixing:
    """`x = centre + scale · basis · moebius(source_scales · s)`, for sources of unit variance.

    All variables share the one `scale`: a scale for each would spoil the right angles.
    """

    centre: Float[NDArray, " variable"]
    scale: float
    basis: Float[NDArray, "variable source"]  # the table's leading principal directions
    leftover_variance: float  # in each direction outside the basis, after scaling
    moebius: Moebius
    source_scales: Float[NDArray, " source"]

    def __call__(self, sources: NDArray) -> NDArray:
        return self.centre + self.scale * self.moebius(self.source_scales * sources) @ self.basis.T

    def inverse(self, table: NDArray) -> NDArray:
        return self.moebius.inverse(self._scaled(table) @ self.basis) / self.source_scales

    def jacobian(self, sources: NDArray) -> NDArray:
        inner = self.moebius.jacobian(self.source_scales * sources) * self.source_scales
        return self.scale * self.basis @ inner

    def log_likelihood(self, table: NDArray) -> NDArray:
        scaled, sources = self._scaled(table), self.inverse(table)
        n_variables, n_sources = self.basis.shape
        points = scaled @ self.basis
        leftover = scaled - points @ self.basis.T
        cost = (
            0.5 * (sources**2).sum(axis=1)
            + np.log(self.source_scales).sum()
            + n_sources * np.log(shrinkage(points, -self.moebius.curvature))
            + n_variables * np.log(self.scale * np.sqrt(2 * np.pi))
        )
        if n_variables > n_sources:
            cost += 0.5 * (leftover**2).sum(axis=1) / self.leftover_variance
            cost += 0.5 * (n_variables - n_sources) * np.log(self.leftover_variance)
        return -cost

    def reordered(self, signed_permutation: NDArray) -> "MoebiusMixing":
        moebius = replace(self.moebius, rotation=self.moebius.rotation @ signed_permutation)
        source_scales = self.source_scales @ np.abs(signed_permutation)
        return replace(self, moebius=moebius, source_scales=source_scales)

    def _scaled(self, table: NDArray) -> NDArray:
        return (table - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class Descent:
    """Where one start ended. Its `curvature` straightens the table."""

    curvature: NDArray
    loss: float
    n_steps: int
    has_converged: bool


def fit_moebius(
    table: NDArray, starts: NDArray, max_steps: int, n_jobs: int | None, progress: Progress
) -> tuple[MoebiusMixing, Descent]:
    """Descend from each starting curvature, (start, source), and keep the likeliest result."""
    centre = table.mean(axis=0)
    scale = _rms_radius(table - centre)
    scaled = (table - centre) / scale
    basis, leftover_variance = _leading_directions(scaled, starts.shape[1])
    points = scaled @ basis

    progress.begin("Fitting", len(starts))
    # As an argument, Dask would keep the rows on one worker, and lose them with it.
    descend = partial(_descend, points)
    descents = Parallel(n_jobs, prefer="threads")(
        delayed(descend)(start, max_steps, progress) for start in starts
    )
    best = min(descents, key=lambda descent: descent.loss)

    straight = bend(points, best.curvature)
    variances, axes = np.linalg.eigh(_covariance(straight))
    moebius = Moebius(-best.curvature, np.ascontiguousarray(axes), straight.mean(axis=0))
    return MoebiusMixing(centre, scale, basis, leftover_variance, moebius, np.sqrt(variances)), best


def starting_curvatures(n_starts: int, n_sources: int, rng: np.random.Generator) -> NDArray:
    """No bend at all, then poles in random directions."""
    directions = rng.normal(size=(n_starts, n_sources))
    starts = START_CURVATURE * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    starts[0] = 0
    return starts


def loss_and_gradient(curvature: NDArray, points: NDArray) -> tuple[float, NDArray]:
    """`½ log det Cov(y) + n · mean(log q)`: the best Gaussian's `−log p`, less a constant."""
    n_rows, n_sources = points.shape
    shrink = shrinkage(points, curvature).clip(min=LEAST_SHRINKAGE**2)
    squares = (points**2).sum(axis=1)
    straight = (points - squares[:, None] * curvature) / shrink[:, None]
    variances, axes = np.linalg.eigh(_covariance(straight))
    loss = 0.5 * np.log(variances).sum() + n_sources * np.log(shrink).mean()

    precisions = 1 / variances + LEAST_VARIANCE * (1 / variances).sum()
    by_straight = (straight - straight.mean(axis=0)) @ (axes * precisions @ axes.T)
    by_shrink = (n_sources - (by_straight * straight).sum(axis=1)) / shrink
    gradient = 2 * (by_shrink @ squares * curvature - by_shrink @ points)
    return float(loss), (gradient - (squares / shrink) @ by_straight) / n_rows


def _descend(points: NDArray, start: NDArray, max_steps: int, progress: Progress) -> Descent:
    flat = np.zeros_like(start)
    if len(start) == 1:  # a lone source is known up to a monotone change already
        return Descent(flat, 0.0, 1, has_converged=True)
    options = {"maxiter": max_steps, "gtol": 1e-6, "ftol": 1e-12}
    found = minimize(loss_and_gradient, start, (points,), "L-BFGS-B", jac=True, options=options)
    progress.advance(1)
    n_steps = max(int(found.nit), 1)
    if not (np.isfinite(found.fun) and shrinkage(points, found.x).min() > LEAST_SHRINKAGE):
        return Descent(flat, loss_and_gradient(flat, points)[0], n_steps, has_converged=False)
    # The line search gives up at a minimum too, when rounding hides the last of the slope.
    has_converged = bool(found.success or np.abs(found.jac).max() < 1e-4)
    return Descent(found.x, float(found.fun), n_steps, has_converged)


def _rms_radius(centred: NDArray) -> float:
    largest = np.abs(centred).max()  # divided out, so that no square overflows
    return float(largest * np.sqrt(((centred / largest) ** 2).sum(axis=1).mean()))


def _leading_directions(scaled: NDArray, n_sources: int) -> tuple[NDArray, float]:
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    rank = int((variances > LEAST_VARIANCE).sum())
    if rank < n_sources:
        raise InputError(
            f"On one common scale the table varies in only {rank} directions, too few for "
            f"{n_sources} sources: lower n_components, or give the variables the same unit."
        )
    leftover = variances[:-n_sources]
    leftover_variance = max(leftover.sum() / max(len(leftover), 1), LEAST_VARIANCE)
    return np.ascontiguousarray(axes[:, -n_sources:]), float(leftover_variance)


def _covariance(points: NDArray) -> NDArray:
    centred = points - points.mean(axis=0)
    covariance = centred.T @ centred / len(points)
    return covariance + LEAST_VARIANCE * np.trace(covariance) * np.eye(len(covariance))
