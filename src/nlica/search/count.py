"""The number of sources. Each must raise the score, however strong the others are."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nlica.errors import FitError
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.evidence import with_context
from nlica.search.factors import count_factors
from nlica.search.laplace import DIVERGED
from nlica.search.linear import fit_linear
from nlica.search.plan import PLAN
from nlica.search.score import Scored, best_of
from nlica.search.starts import START_SHARE, Way, bent, spare_chart
from nlica.search.training import Fit
from nlica.stats.samples import some_of

FULL = 0.7  # of the variables, from which a local dimension suggests a square mixing
OUT_OF_USE = 0.9  # a posterior variance
NEIGHBOURS = 10
MOST_GAIN = 0.5  # nats a row, on average, from sources that the covariance does not show


class Pruned(NamedTuple):
    """A fit with its spare sources switched off, and the score of the others."""

    part: int
    fit: Fit
    scored: Scored


def linear_counts(train: Sample, held_out: Sample, effort: Effort, to_beat: float) -> list[Scored]:
    """From just under the count that the covariance shows, upwards while more sources pay."""
    most = min(train.n_variables, PLAN.most_sources)
    count, tried = max(count_factors(train, held_out) - 1, 1), []
    while True:
        tried.append(with_context(fit_linear(train, held_out, count, effort), train, held_out))
        is_hopeless = tried[-1].score + MOST_GAIN * (most - count) < to_beat
        if count == most or is_hopeless or best_of(tried) not in tried[-PLAN.patience :]:
            return tried
        count = min(count + 1 + count // 5 * (len(tried) > 1), most)


def curved_counts(parts: list[Sample], held_out: Sample, effort: Effort) -> list[Pruned]:
    """Chart with more sources than are likely, and switch them off until the score gives way."""
    most = min(held_out.n_variables, PLAN.most_sources)
    dimension = _local_dimension(parts[0])
    width = min(int(1.4 * dimension) + 2, most)
    # Noise inflates the local dimension. Factor analysis cannot count past half the variables.
    if 3 * (n_factors := count_factors(parts[0], held_out)) < held_out.n_variables:
        width = min(width, n_factors + 3)
    # A chart lets go of sources that it has no variables to spare for.
    ways = [spare_chart, bent if dimension > FULL * held_out.n_variables else spare_chart]
    tried: list[Pruned] = []
    while True:
        tasks = [partial(_pruned, way, parts, k, held_out, width) for k, way in enumerate(ways)]
        for pruned in effort.in_parallel("Counting the sources", START_SHARE, tasks):
            tried += pruned
        if not tried:
            raise FitError(DIVERGED)
        if best_of(one.scored for one in tried).mixing.n_sources < width or width == most:
            return tried
        width = min(width + max(width // 2, 2), most)


def _pruned(
    way: Way, parts: list[Sample], part: int, held_out: Sample, width: int, effort: Effort
) -> list[Pruned]:
    tried: list[Pruned] = []
    try:
        fit = way(parts[part], held_out, width, effort).surest_first()
        for count in range(width, 0, -1):
            if count == width or fit.doubts[count] < OUT_OF_USE:
                fit = fit.trained(PLAN.prune, effort, count).rotated(effort).surest_first()
            mixing, sources = fit.mixing.turned(np.eye(width, count)), fit.scored.sources[:, :count]
            # Under so much noise a source shows about half of its gain, so it pays half the price.
            scored = Scored(
                mixing, sources, fit.scored.fit, fit.scored.fit - PLAN.source_price * count / 2
            )
            tried.append(Pruned(part, fit, scored))
            scores = np.array([one.scored.score for one in tried])
            if (
                scores.argmax() < len(scores) - PLAN.patience
                and scores.max() - scored.score > PLAN.true_loss
            ):
                break
    except FitError:
        pass  # the counts so far still stand, beside the other part's
    return tried


def _local_dimension(sample: Sample) -> float:
    """From how fast a row's neighbours multiply with distance (Levina and Bickel 2004)."""
    distances = cdist(some_of(sample.filled, 500), sample.filled)
    nearest = np.sort(distances, axis=1)[:, 1 : NEIGHBOURS + 1] + 1e-6
    return 1 / max(float(np.log(nearest[:, -1:] / nearest[:, :-1]).mean()), 1e-3)
