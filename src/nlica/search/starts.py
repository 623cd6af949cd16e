"""The three ways to a first curved mixing, and several starts, each on rows of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import kurtosis

from nlica.errors import FitError
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.chart import chart
from nlica.search.effort import Effort
from nlica.search.factors import factor_analysis
from nlica.search.laplace import DIVERGED
from nlica.search.linear import fit_linear
from nlica.search.plan import PLAN
from nlica.search.regression import mixing_of
from nlica.search.training import Fit
from nlica.stats.samples import rank_correlations

# What a linear mixing of the normal scores may leave, and still be worth a start.
MOST_STRAIGHT_NOISE = 0.5
SPIKY = 6.0  # an excess kurtosis, twice that of a Laplace distribution
MOST_SPARE = 8  # after the first stage
START_SHARE = 1.4  # of max_iter, for the progress bar

Way = Callable[[Sample, Sample, int, Effort], Fit]


def is_square(n_variables: int, n_sources: int) -> bool:
    return n_variables < PLAN.spare_variables * n_sources


def spare_chart(
    sample: Sample, held_out: Sample, width: int, effort: Effort, n_kept: int | None = None
) -> Fit:
    """Chart with more sources than are needed, until the spare ones fall out of use.

    One stage shows which are the weakest, and only `n_kept` go on from there.
    """
    mixing, sources = chart(sample, width, effort)
    fit = Fit.of(mixing, sample, held_out, sources).rotated(effort)
    for stage in PLAN.spare:
        fit = fit.trained(stage, effort).rotated(effort).narrowed(n_kept or width)
    return fit


def charted(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Fit:
    """For variables to spare. With no spare source, a chart would fold, or drop one."""
    width = min(n_sources + max(n_sources // 2, 2), sample.n_variables)
    fit = spare_chart(sample, held_out, width, effort, n_sources + MOST_SPARE)
    return _narrowed(fit, n_sources, effort)


def bent(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Fit:
    """For a square table, which leaves nothing to chart: bend a linear mixing by degrees."""
    loadings, level, _ = factor_analysis(sample, n_sources)
    line = Mixing.linear(loadings, np.maximum(level, PLAN.bend[0].floors[0]))
    mixing = replace(line, decoder=line.decoder.with_hidden_units(effort.rng))
    fit = Fit.of(mixing, sample, held_out, line.encoder(sample.filled.T).T).rotated(effort)
    for stage in PLAN.bend:
        fit = fit.trained(stage, effort).rotated(effort)
    return fit


def straightened(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Fit:
    """For sensors that mostly rise or fall: straighten each, and unmix them linearly.

    The other ways would bend such a mixing towards entries that are small only by luck. Spikes
    that add up linearly are not a sensor's curve, and stay as they are.
    """
    straight = sample.straightened()
    left = [np.linalg.norm(factor_analysis(one, n_sources).level) for one in (sample, straight)]
    if left[0] < left[1] and np.median(kurtosis(sample.filled)) > SPIKY:
        straight = sample
    # A rotation has too few parameters to overfit, and these rows outnumber the held-out ones.
    line = fit_linear(straight, straight, n_sources, effort).mixing
    sources = line.encoder(straight.filled.T).T
    allowed = np.abs(line.decoder.slopes) > SUPPORT_THRESHOLD / 2
    mixing = mixing_of(sample, sources, line.prior, allowed, PLAN.sharpen.share, effort)
    return Fit.of(mixing, sample, held_out, sources).trained(PLAN.sharpen, effort)


def run_starts(
    parts: list[Sample], held_out: Sample, n_sources: int, effort: Effort, begun: dict[int, Fit]
) -> list[Fit]:
    """The starts, the best first. Unless two agree, the better one's way makes the others.

    `begun` holds the fits that the count has made, by the part of the rows that they are of.
    """
    usual = bent if is_square(held_out.n_variables, n_sources) else charted
    level = factor_analysis(parts[0].straightened(), n_sources).level
    # With no variable to spare, a line fits any table, and says nothing of its sensors.
    is_straight = np.median(level) < MOST_STRAIGHT_NOISE and n_sources < len(level)
    ways = [usual, straightened if is_straight else usual]

    def start(way: Way, index: int, effort: Effort) -> Fit | None:
        try:
            if way is charted and index in begun:
                fit = _narrowed(begun[index], n_sources, effort)
            else:
                fit = way(parts[index], held_out, n_sources, effort)
            return fit.jumped(effort).trained(PLAN.settle, effort).jumped(effort)
        except FitError:
            return None

    tasks = [partial(start, way, index) for index, way in enumerate(ways[: effort.n_starts])]
    fits = effort.in_parallel("Fitting", START_SHARE, tasks)
    if effort.n_starts > 2 and not _agree(*fits):
        way = ways[int(np.argmax([fit.scored.score if fit else -np.inf for fit in fits]))]
        tasks = [partial(start, way, index) for index in range(2, effort.n_starts)]
        fits += effort.in_parallel("Trying more starts", START_SHARE, tasks)
    if not any(fits):
        raise FitError(DIVERGED)
    return sorted(filter(None, fits), key=lambda fit: -fit.scored.score)


def _narrowed(fit: Fit, n_sources: int, effort: Effort) -> Fit:
    fit = fit.narrowed(n_sources)
    if fit.known is not None:  # a jump keeps to the known zeros, but does not look for them
        fit = fit.rotated(effort)
    for stage in PLAN.narrow:
        fit = fit.jumped(effort).trained(stage, effort)
    return fit


def _agree(first: Fit | None, second: Fit | None) -> bool:
    if first is None or second is None:
        return False
    correlations = abs(rank_correlations(first.scored.sources, second.scored.sources))
    shortfalls = 1 - np.r_[correlations.max(axis=0), correlations.max(axis=1)]
    return bool(
        shortfalls.mean() < PLAN.disagreement[0] and shortfalls.max() < PLAN.disagreement[1]
    )
