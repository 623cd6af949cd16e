"""Maximum-likelihood factor analysis: the linear mixing, up to a rotation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from nlica.preparation.sample import Sample
from nlica.search.plan import PLAN

NOISE_PRICE = 1e-3  # where the data leave the noise open, as with m = n, take the least
WEAKEST_FACTOR = 1e-4


class Factors(NamedTuple):
    loadings: NDArray  # (variable, source)
    level: NDArray
    n_iterations: int


def factor_analysis(sample: Sample, n_sources: int, max_iter: int = 100) -> Factors:
    """Given the noise, the best loadings are eigenvectors (Jöreskog 1967): only it is searched."""
    covariance = sample.covariance

    def loadings_and_cost(log_noise: NDArray) -> tuple[NDArray, float]:
        noise = np.exp(log_noise)
        values, vectors = np.linalg.eigh(covariance / np.outer(noise, noise))
        kept = np.maximum(values[::-1][:n_sources], 1 + WEAKEST_FACTOR)
        loadings = noise[:, None] * vectors[:, ::-1][:, :n_sources] * np.sqrt(kept - 1)
        explained = (values[::-1][:n_sources] * (1 - 1 / kept) - np.log(kept)).sum()
        return loadings, (values.sum() - explained) / 2 + (1 + NOISE_PRICE) * log_noise.sum()

    def cost_and_gradient(log_noise: NDArray) -> tuple[float, NDArray]:
        loadings, cost = loadings_and_cost(log_noise)
        left = np.diag(covariance) - (loadings**2).sum(axis=1)
        return cost, 1 + NOISE_PRICE - left / np.exp(2 * log_noise)

    floors = np.log(sample.noise_floors.astype(float))
    unique = 1 / np.diag(np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance))))
    start = np.maximum(np.log(unique * (1.001 - n_sources / len(unique))) / 2, floors)
    bounds = [(floor, max(floor, 1)) for floor in floors]
    options = {"maxiter": max_iter, "ftol": 1e-7}
    best = minimize(cost_and_gradient, start, jac=True, bounds=bounds, options=options)
    return Factors(loadings_and_cost(best.x)[0], np.exp(best.x), max(best.nit, 1))


def constrained_factors(sample: Sample, start: Factors, allowed: NDArray, max_iter: int) -> Factors:
    """The likeliest factors near `start` whose loadings are zero where not `allowed`."""
    n_variables = sample.n_variables

    def unpacked(flat: NDArray) -> tuple[NDArray, NDArray]:
        return flat[n_variables:].reshape(allowed.shape) * allowed, np.exp(flat[:n_variables])

    def cost_and_gradient(flat: NDArray) -> tuple[float, NDArray]:
        loadings, noise = unpacked(flat)
        precision = np.linalg.inv(loadings @ loadings.T + np.diag(noise**2))
        cost = ((precision * sample.covariance).sum() - np.linalg.slogdet(precision)[1]) / 2
        slope = precision - precision @ sample.covariance @ precision
        return cost, np.r_[np.diag(slope) * noise**2, (slope @ loadings * allowed).ravel()]

    bounds = [(floor, 1) for floor in np.log(sample.noise_floors)] + [(None, None)] * allowed.size
    flat = np.r_[np.log(start.level), start.loadings.ravel()]
    best = minimize(cost_and_gradient, flat, jac=True, bounds=bounds, options={"maxiter": max_iter})
    return Factors(*unpacked(best.x), start.n_iterations)


def count_factors(train: Sample, held_out: Sample) -> int:
    """The number of Gaussian factors that scores best, from the covariance alone."""
    most, scores = min(train.n_variables, PLAN.most_sources), [-np.inf]
    for count in range(most + 1):
        loadings, level, _ = factor_analysis(train, count)
        covariance = loadings @ loadings.T + np.diag(level**2)
        fit = np.trace(np.linalg.solve(covariance, held_out.covariance))
        scores.append(-(fit + np.linalg.slogdet(covariance)[1]) / 2 - PLAN.source_price * count)
        if len(scores) - np.argmax(scores) > PLAN.patience:
            break
    return int(np.argmax(scores)) - 1
