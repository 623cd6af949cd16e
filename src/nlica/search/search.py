"""The whole search: the linear model, the nonlinear ones if they may help, and the choice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.model.dynamics import Dynamics
from nlica.model.shapes import Shapes
from nlica.preparation.low_rank import WIDE
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, best_candidate
from nlica.search.chunks import BATCH_ROWS
from nlica.search.conformal import conformal_candidate
from nlica.search.curvature import curvature
from nlica.search.deep import best_deep
from nlica.search.effort import Effort
from nlica.search.factors import Factors, count_factors
from nlica.search.in_time import best_in_time
from nlica.search.linear import best_linear, concluded, linear_candidate
from nlica.search.nonlinear import best_nonlinear
from nlica.search.wide import Averages, widened
from nlica.selection.objective import unrelated_log_likelihoods
from nlica.selection.sources import is_strong

LINEAR_STEPS, LINEAR_STARTS = 300, 4
MOST_GAIN = 0.5  # nats a variable, from a linear model's rotation and its further latent variables

# At most so many of the rows that the sample left out, standardised and then narrowed.
Further = Callable[[int, Callable[[NDArray], NDArray]], NDArray]


@dataclass(frozen=True, eq=False)
class Found:
    """The chosen model, and the held-out log-likelihood of each kind that was tried."""

    best: Candidate
    by_kind: dict[str, float]


def linear_search(split: Split, n_sources: int | None, effort: Effort) -> Found:
    """With `n_sources` None, the table decides it."""
    n_factors = _factors(split, n_sources, effort).loadings.shape[1]
    return _linear_search(split, n_factors, n_sources, effort)


def search(split: Split, n_sources: int | None, effort: Effort, further: Further) -> Found:
    """The linear model, the nonlinear one or the one with a flow, whichever scores best."""
    settings, sample = effort.settings, split.sample
    quick = replace(effort, n_steps=LINEAR_STEPS, n_starts=LINEAR_STARTS)
    averages = Averages.of(sample, n_sources, settings.most_searched_variables)
    is_whole = averages is None
    narrow = replace(split, sample=averages.sample(sample)) if averages else split
    factors = _factors(narrow, n_sources, effort)
    n_factors = factors.loadings.shape[1]
    n_variables = max(narrow.sample.n_variables, min(sample.n_variables, WIDE))
    if not _may_be_nonlinear(narrow.sample, factors, n_variables, effort):
        if averages:  # which may have lost a weak factor
            n_factors = _factors(split, n_sources, effort).loadings.shape[1]
        found = _linear_search(split, n_factors, n_sources, quick)
        return replace(found, best=replace(found.best, has_converged=True))

    rest = partial(
        further, effort.steps(settings.stream.share) * BATCH_ROWS, averages or np.asarray
    )
    nonlinear = best_nonlinear(narrow, n_factors, n_sources, effort, rest)
    linear = _linear_rival(narrow, n_factors, nonlinear, n_sources, quick)
    conformal = conformal_candidate(linear, nonlinear, narrow, effort)
    if conformal and settings.objective.beats(conformal.scored, linear.scored):
        nonlinear = conformal
    best = best_candidate([linear, nonlinear], settings.objective)
    if is_whole:
        best = best_deep(linear, nonlinear, best, split, n_sources, effort)
    by_kind = {
        "unrelated": _unrelated(narrow),
        "linear": linear.scored.log_likelihood,
        "nonlinear": (nonlinear if best is linear else best).scored.log_likelihood,
    }
    if is_whole:  # after `by_kind`, since the objective understates what this finds
        best = best_in_time(nonlinear, best, split, n_sources, effort)
    if best is linear and not is_whole:
        best = _linear_search(split, linear.model.n_latents, n_sources, quick).best
    elif best is linear:
        best = concluded(linear, split, n_sources, quick)
    elif averages:
        best = widened(best, narrow, split, averages, effort)
    return Found(replace(best, has_converged=nonlinear.has_converged), by_kind)


def _factors(split: Split, n_sources: int | None, effort: Effort) -> Factors:
    settings, is_known = effort.settings, split.sample.known is not None
    most = n_sources if n_sources and is_known else settings.most_latents
    return count_factors(split.train, split.held_out, settings.objective.latent_weight, most)


def _linear_search(split: Split, n_factors: int, n_sources: int | None, effort: Effort) -> Found:
    linear = best_linear(split, n_factors, n_sources or 1, n_sources, effort)
    by_kind = {"unrelated": _unrelated(split), "linear": linear.scored.log_likelihood}
    return Found(concluded(linear, split, n_sources, effort), by_kind)


def _may_be_nonlinear(sample: Sample, factors: Factors, n_variables: int, effort: Effort) -> bool:
    """Whether there is a sign of a curve, and rows enough to learn it.

    A nonlinear model must also explain the shared noise of the linear one, or it cannot beat that.
    So it needs a row for each of that noise's loadings on `n_variables`.
    """
    settings, shares = effort.settings, (factors.loadings**2).mean(axis=0)
    n_shared = np.sum(~is_strong(shares, np.median(factors.level**2))) if len(shares) else 0
    least_rows = max(settings.least_nonlinear_rows, n_shared * n_variables)
    return len(sample) >= least_rows and curvature(sample) >= settings.least_curvature


def _linear_rival(
    split: Split, n_factors: int, nonlinear: Candidate, n_sources: int | None, effort: Effort
) -> Candidate:
    """The best linear model, or only a rough one if even that is hopeless.

    A count stands if two more factors gain nothing. With few variables, the covariance has too few
    entries to show that, and a curved table's causes would pass for noise.
    """
    n_variables, more = split.sample.n_variables, n_factors + 2
    is_open = (n_variables - more) ** 2 <= n_variables + more
    least = n_sources or (min(more, n_variables, effort.settings.most_latents) if is_open else 1)
    rough = linear_candidate(split, max(n_factors, least), n_sources, effort, seeks_evidence=False)
    if rough.scored.score + MOST_GAIN * split.sample.n_variables < nonlinear.scored.score:
        return rough
    return best_linear(split, n_factors, least, n_sources, effort)


def _unrelated(split: Split) -> float:
    """The held-out log-likelihood if the variables share nothing, but may each have a context."""
    sample, log_likelihoods = split.sample, unrelated_log_likelihoods(split.sample)
    if sample.context.is_evidence:
        dynamics = Dynamics.learned(sample.filled, sample.context, ~split.is_held_out)
        normal = Shapes.normal(sample.n_variables)
        log_likelihoods += dynamics.log_ratio(sample.filled, sample.context, normal)
    return float(log_likelihoods[split.is_held_out].mean())
