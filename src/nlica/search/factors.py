"""Maximum-likelihood factor analysis: the linear model, up to a rotation."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from nlica.preparation.low_rank import leading_axes
from nlica.preparation.sample import Sample
from nlica.selection.sources import STRONG
from nlica.stats.samples import effective_sample_size, is_shaped

NOISE_WEIGHT = 1e-3  # where the data leave the noise open, as with m = n, take the least
WEAKEST_FACTOR = 1e-4
ITERATIONS, QUICK = 100, 33  # for a fit, and for a count
SETTLED = 1e-3  # the mean change in the logarithm of a wide table's noise
PRIVATE_RATIO = 10.0  # of a variable's noise variance to the lower quartile


class Factors(NamedTuple):
    loadings: NDArray  # (variable, factor)
    level: NDArray
    n_iterations: int


def factor_analysis(sample: Sample, n_factors: int, max_iter: int = ITERATIONS) -> Factors:
    """Only the noise `Ψ` is searched for (Jöreskog 1967).

    With `λ` and `U` the leading eigenvalues and eigenvectors of `Ψ^-½ S Ψ^-½`, the best loadings
    are `Ψ^½ U √(λ − 1)`.
    """
    if sample.is_wide:
        return _wide_factor_analysis(sample, n_factors, max_iter)
    covariance = sample.covariance
    is_short = n_factors < len(sample) < sample.n_variables / 2
    root = (sample.completed - sample.mean) / np.sqrt(len(sample)) if is_short else None

    def loadings_and_cost(log_noise: NDArray) -> tuple[NDArray, float]:
        noise = np.exp(log_noise)
        if root is None:
            values, vectors = np.linalg.eigh(covariance / np.outer(noise, noise))
            values, vectors = values[::-1], vectors[:, ::-1]
        else:  # the same, from the side that is shorter
            vectors, singular, _ = np.linalg.svd((root / noise).T, full_matrices=False)
            values = singular**2
        kept = np.maximum(values[:n_factors], 1 + WEAKEST_FACTOR)
        loadings = noise[:, None] * vectors[:, :n_factors] * np.sqrt(kept - 1)
        explained = (values[:n_factors] * (1 - 1 / kept) - np.log(kept)).sum()
        trace = (np.diag(covariance) / noise**2).sum()
        return loadings, (trace - explained) / 2 + (1 + NOISE_WEIGHT) * log_noise.sum()

    def cost_and_gradient(log_noise: NDArray) -> tuple[float, NDArray]:
        loadings, cost = loadings_and_cost(log_noise)
        left = np.diag(covariance) - (loadings**2).sum(axis=1)
        return cost, 1 + NOISE_WEIGHT - left / np.exp(2 * log_noise)

    floors = np.log(sample.noise_floors.astype(float))
    unique = 1 / np.diag(np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance))))
    start = np.maximum(np.log(unique * (1.001 - n_factors / len(unique))) / 2, floors)
    bounds = [(floor, max(floor, 1)) for floor in floors]
    options = {"maxiter": max_iter, "ftol": 1e-7}
    best = minimize(cost_and_gradient, start, jac=True, bounds=bounds, options=options)
    return Factors(loadings_and_cost(best.x)[0], np.exp(best.x), max(best.nit, 1))


def _wide_factor_analysis(sample: Sample, n_factors: int, max_iter: int) -> Factors:
    """The loadings and the noise in turn. With many variables to a factor, that soon settles."""
    centred, variances = (sample.completed - sample.mean).astype(np.float32), sample.variances
    seen = np.maximum(1 - np.isnan(sample.table).mean(axis=0), 1 / len(sample))
    level, axes, n_iterations = np.maximum(np.sqrt(variances), sample.noise_floors), None, 0
    while n_iterations < max_iter:
        n_iterations += 1
        values, axes = leading_axes(centred / level.astype(np.float32), n_factors, axes)
        sizes = np.sqrt(np.maximum(values[:n_factors] - 1, WEAKEST_FACTOR))
        loadings = level[:, None] * axes[:, :n_factors] * sizes
        left = np.maximum(variances - (loadings**2).sum(axis=1), 0) / seen  # a guess has no noise
        before, level = level, np.maximum(np.sqrt(left), sample.noise_floors)
        if abs(np.log(level / before)).mean() < SETTLED:
            break
    missing = n_factors - loadings.shape[1]  # with fewer rows than factors
    return Factors(np.pad(loadings, ((0, 0), (0, missing))), level, n_iterations)


def _misfit(sample: Sample, loadings: NDArray, level: NDArray) -> tuple[float, NDArray, NDArray]:
    """`½ tr(PS) − ½ log det P`, and its gradients in the logarithm of the noise and in `L`.

    By Woodbury's identity, the precision is `P = Ψ⁻¹ − BWᵀ`, where `W = Ψ⁻¹L` and
    `B = W(I + LᵀW)⁻¹`. The gradients are `Ψ diag(P − PSP)` and `B − PSB`.
    """
    noise = level**2
    weighted = loadings / noise[:, None]
    inner = np.eye(loadings.shape[1]) + loadings.T @ weighted
    unmixing = np.linalg.solve(inner, weighted.T).T
    moved, ratios = sample.covariance_times(unmixing), sample.variances / noise
    trace = ratios.sum() - (weighted * moved).sum()
    cost = (trace + np.log(noise).sum() + np.linalg.slogdet(inner)[1]) / 2
    back = weighted @ (unmixing.T @ moved)
    by_noise = (
        1 - ratios + (weighted * (2 * moved - noise[:, None] * (unmixing + back))).sum(axis=1)
    )
    return cost, by_noise, unmixing - moved / noise[:, None] + back


def gaussian_log_likelihood(factors: Factors, sample: Sample) -> float:
    """The rows' mean, but for a constant."""
    return -_misfit(sample, factors.loadings, factors.level)[0]


def with_private_factors(
    factors: Factors, sample: Sample, most: int, scale: NDArray | float = 1.0
) -> Factors:
    """The same distribution, with a factor for each variable whose noise is no noise at all.

    A cause that one variable alone measures passes for that variable's noise. It shows by being
    strong, far above the others' noise, and not Gaussian or not white. The sample's variables come
    in units of `scale`.
    """
    usual = np.quantile((factors.level * scale) ** 2, 1 / 4)
    variances = (factors.level**2 - sample.noise_floors**2) * scale**2  # a rare flag has none
    largest = np.argsort(-variances)
    is_private = variances[largest] > max(STRONG * len(variances), PRIVATE_RATIO * usual)
    private = largest[is_private]
    whitened = factors.loadings / factors.level[:, None]
    inner = np.eye(whitened.shape[1]) + whitened.T @ whitened
    latents = sample.completed @ np.linalg.solve(inner, whitened.T / factors.level).T
    values = sample.completed[:, private] - latents @ factors.loadings[private].T
    private = private[is_shaped(values) | (effective_sample_size(values) < len(values) / 2)]
    private = private[: max(most - factors.loadings.shape[1], 0)]
    level = factors.level.copy()
    level[private] = np.sqrt(usual / scale**2 + sample.noise_floors**2)[private]
    loadings = np.sqrt(factors.level**2 - level**2)[:, None] * (
        np.arange(len(level))[:, None] == private
    )
    return factors._replace(loadings=np.c_[factors.loadings, loadings], level=level)


def constrained_factors(sample: Sample, start: Factors, allowed: NDArray, max_iter: int) -> Factors:
    """The likeliest factors near `start` whose loadings are zero where not `allowed`."""
    n_variables = sample.n_variables

    def unpacked(flat: NDArray) -> tuple[NDArray, NDArray]:
        return flat[n_variables:].reshape(allowed.shape) * allowed, np.exp(flat[:n_variables])

    def cost_and_gradient(flat: NDArray) -> tuple[float, NDArray]:
        cost, by_noise, by_loadings = _misfit(sample, *unpacked(flat))
        return cost, np.r_[by_noise, (by_loadings * allowed).ravel()]

    bounds = [(floor, 1) for floor in np.log(sample.noise_floors)] + [(None, None)] * allowed.size
    flat = np.r_[np.log(start.level), start.loadings.ravel()]
    best = minimize(cost_and_gradient, flat, jac=True, bounds=bounds, options={"maxiter": max_iter})
    return Factors(*unpacked(best.x), start.n_iterations)


def count_factors(train: Sample, held_out: Sample, weight: float, most: int) -> Factors:
    """The Gaussian factors that score best on held-out rows if each costs that `weight`."""
    factors = cache(lambda count: factor_analysis(train, count, QUICK))

    def score(count: int) -> float:
        return gaussian_log_likelihood(factors(count), held_out) - weight * count

    return factors(best_count(score, 0, 0, min(most, train.n_variables, len(train) - 1)))


def best_count(score: Callable[[int], float], start: int, least: int, most: int) -> int:
    """A count that scores higher than the one below it and the two above.

    The step doubles while that pays, and then halves, in both directions.
    """
    score, best, step = cache(score), start, 1
    while True:
        nearby = [step] if step > 2 else [1, 2]
        counts = [best] + [min(max(best + move, least), most) for move in nearby]
        if (better := max(counts, key=score)) > best:
            best, step = better, 2 * step
        elif score(lower := max(best - step, least)) > score(best):
            best = lower
        elif step > 1:
            step //= 2
        else:
            return best
