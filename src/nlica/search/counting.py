"""The number of sources, by held-out fit."""

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from nlica.errors import FitError
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.candidates import Candidate
from nlica.search.factors import factor_analysis
from nlica.search.found import START_ROWS, Effort, Evidence
from nlica.search.laplace import Stage
from nlica.search.recipes import FAST, Recipe, direct_start, wide_start

MOST_SOURCES = 64
FACTOR_HELD_OUT_SHARE = 0.3
PATIENCE = 3
LEAST_FACTOR_GAIN = 0.005  # nats a row
# A spare source in a nonlinear mixing mends small faults of the others, and so always gains a
# little. A real one must gain this many nats a row, and this share of the average source's gain.
LEAST_GAIN = 0.05
LEAST_SHARE = 0.15
FULL = 0.7  # of the variables, from which a local dimension suggests a square mixing
# Of the local dimension. With far too many sources every fit is poor, and a fall can be chance.
LEAST_TRIED = 0.8
OUT_OF_USE = 0.9  # a posterior variance
FLOORS = (0.1, 0.1)
NEIGHBOURS = 10


def unrelated_fits(sample: Sample) -> NDArray:
    """Each row's log-likelihood if the standardised variables shared nothing."""
    return -np.nansum(sample.table.astype(float) ** 2 + np.log(2 * np.pi), axis=1) / 2


def count_factors(sample: Sample, rng: np.random.Generator, progress: Progress) -> Evidence:
    """The fewest linear sources that fit held-out rows as well as any, but for chance."""
    held_out, train = sample.split(FACTOR_HELD_OUT_SHARE, rng)
    variances = np.maximum(np.diag(train.covariance), train.noise_floors**2)
    row_fits = [_gaussian_fits(held_out, np.diag(variances))]
    chosen = 0
    while len(row_fits) <= min(chosen + PATIENCE, sample.n_variables, MOST_SOURCES):
        loadings, noise, _ = factor_analysis(train, len(row_fits))
        row_fits.append(_gaussian_fits(held_out, loadings @ loadings.T + np.diag(noise**2)))
        gains = row_fits[-1] - row_fits[chosen]
        if gains.mean() > LEAST_FACTOR_GAIN + 2 * gains.std() / np.sqrt(len(gains)):
            chosen = len(row_fits) - 1
        progress.advance(0)
    return Evidence(np.arange(len(row_fits)), np.mean(row_fits, axis=1), chosen)


def _gaussian_fits(sample: Sample, covariance: NDArray) -> NDArray:
    squares = (sample.filled @ np.linalg.inv(covariance) * sample.filled).sum(axis=1)
    return -(squares + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


def count_sources(
    train: Sample, held_out: Sample, effort: Effort, rng: np.random.Generator, progress: Progress
) -> Evidence:
    """Fit more nonlinear sources than are likely, and switch them off until the fit gives way."""
    most = min(train.n_variables, MOST_SOURCES)
    dimension = _local_dimension(train, rng)
    width = min(_likely_width(train, dimension, rng, progress), most)
    # A chart lets go of sources that it has no variables to spare for.
    recipes = [wide_start, direct_start if dimension > FULL * train.n_variables else wide_start]
    fits = {0: float(unrelated_fits(held_out).mean())}
    while True:
        progress.begin("Counting the sources", len(recipes) * int(1.3 * effort.n_steps))
        span = width, int(LEAST_TRIED * dimension)
        runs = Parallel(effort.n_jobs, prefer="threads")(
            delayed(_prune)(recipe, train, held_out, span, effort.n_steps, own_rng, progress)
            for recipe, own_rng in zip(recipes, rng.spawn(len(recipes)), strict=True)
        )
        for count, fit in (pair for run in runs for pair in run.items()):
            fits[count] = max(fit, fits.get(count, -np.inf))
        counts = np.array(sorted(fits))
        values = np.array([fits[count] for count in counts])
        chosen = _knee(counts, values)
        if chosen < width or width == most:
            return Evidence(counts, values, chosen)
        width = min(width + max(width // 2, 2), most)


def _knee(counts: NDArray, fits: NDArray) -> int:
    """The count that is best once each source has to pay its way. The first count is 0."""
    chosen = counts[fits.argmax()]
    for _ in counts:
        average = (fits[counts == chosen][0] - fits[0]) / max(chosen, 1)
        chosen = counts[(fits - max(LEAST_GAIN, LEAST_SHARE * average) * counts).argmax()]
    return int(chosen)


def _local_dimension(sample: Sample, rng: np.random.Generator) -> float:
    """From how fast a row's neighbours multiply with distance (Levina and Bickel 2004)."""
    rows = sample.at_most(START_ROWS, rng).filled
    distances = np.sort(cdist(rows[:: len(rows) // 500 + 1], rows), axis=1)[:, 1 : NEIGHBOURS + 1]
    ratios = np.log((distances[:, -1:] + 1e-6) / (distances[:, :-1] + 1e-6))
    return 1 / max(float(ratios.mean()), 1e-3)


def _likely_width(
    sample: Sample, dimension: float, rng: np.random.Generator, progress: Progress
) -> int:
    """A generous guess. Noise inflates the local dimension, and curves the linear count."""
    width = int(1.4 * dimension) + 2
    n_factors = count_factors(sample, rng, progress).chosen
    # Factor analysis cannot count past about half the variables.
    return min(width, n_factors + 3) if 3 * n_factors < sample.n_variables else width


def _prune(
    recipe: Recipe,
    train: Sample,
    held_out: Sample,
    span: tuple[int, int],
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[int, float]:
    """The held-out fit at each count of the span, and on down until it has clearly fallen."""
    width, least = span
    fits = {0: float(unrelated_fits(held_out).mean())}
    try:
        start = recipe(train.resampled(START_ROWS, rng), width, budget, rng, progress)
        for count in range(width, 0, -1):
            start.keep(width)
            if count < width and start.doubts()[count] < OUT_OF_USE:
                start.train(Stage(budget // 20, FAST, FLOORS), budget // 30, n_active=count)
                start.rotate()
            fits[count] = Candidate.tried_on(held_out, start.mixing, []).fit
            counts = np.array(sorted(fits))
            chosen = _knee(counts, np.array([fits[one] for one in counts]))
            if count <= least and chosen >= count + 2:
                break
    except FitError:
        pass  # the counts so far still stand, beside the other start's
    return fits
