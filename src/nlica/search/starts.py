"""Several starts of a nonlinear model, each on rows of its own."""

from functools import partial

import numpy as np

from nlica.errors import FitError
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.factors import factor_analysis
from nlica.search.initialisers import (
    Initialiser,
    from_autoencoder,
    from_factor_analysis,
    from_normal_scores,
    narrowed,
)
from nlica.search.run import Run
from nlica.search.settings import Settings
from nlica.search.training import DIVERGED
from nlica.stats.samples import rank_correlations

# What a linear model of the normal scores may leave, and still be worth a start.
MOST_MONOTONE_NOISE = 0.5
START_SHARE = 1.4  # of max_iter, for the progress bar


def is_square(n_variables: int, n_sources: int, settings: Settings) -> bool:
    return n_variables < settings.spare_variables * n_sources


def run_starts(
    parts: list[Sample], held_out: Sample, n_sources: int, effort: Effort, begun: dict[int, Run]
) -> dict[int, Run]:
    """The starts by their part of the rows. Unless two agree, the better one's way makes more.

    `begun` holds the runs that the count has made.
    """
    is_flat = is_square(held_out.n_variables, n_sources, effort.settings)
    usual = from_factor_analysis if is_flat else from_autoencoder
    level = factor_analysis(parts[0].as_normal_scores(), n_sources).level
    # With no variable to spare, a linear model fits any table, and says nothing of its sensors.
    is_monotone = np.median(level) < MOST_MONOTONE_NOISE and n_sources < len(level)
    ways = [usual, from_normal_scores if is_monotone else usual]

    def start(initialise: Initialiser, part: int, count: int, effort: Effort) -> Run | None:
        try:
            if initialise is from_autoencoder and part in begun:
                run = narrowed(begun[part], count, effort)
            else:
                run = initialise(parts[part], held_out, count, effort)
            run = run.at_best_proposal(effort).trained(effort.settings.settle, effort)
            return run.at_best_proposal(effort)
        except FitError:
            return None

    tasks = [
        partial(start, way, part, n_sources) for part, way in enumerate(ways[: effort.n_starts])
    ]
    runs = effort.in_parallel("Fitting", START_SHARE, tasks)
    if effort.n_starts > 2 and not _agree(runs[0], runs[1], effort.settings):
        first, second = (run.scored.score if run else -np.inf for run in runs)
        counts = [run.model.n_latents if run else n_sources for run in runs]
        # The normal scores' sources owe nothing to luck, so a tie between equals goes to them.
        better = int(second + effort.settings.tied_starts * (counts[0] == counts[1]) > first)
        # With fewer latent variables than that one has kept, they could not find its sources again.
        tasks = [
            partial(start, ways[better], part, counts[better]) for part in range(2, effort.n_starts)
        ]
        runs += effort.in_parallel("Trying more starts", START_SHARE, tasks)
    if not any(runs):
        raise FitError(DIVERGED)
    return {part: run for part, run in enumerate(runs) if run}


def best_start(runs: list[Run]) -> Run:
    """Each is judged with the others as its refits, so a lone one must fit far better."""
    objective = runs[0].objective
    by_score = {
        objective.given_refits(run.scored, [x.scored.latents for x in runs if x is not run]): run
        for run in runs
    }
    return by_score[objective.best(by_score)]


def _agree(first: Run | None, second: Run | None, settings: Settings) -> bool:
    if first is None or second is None:
        return False
    correlations = abs(rank_correlations(first.scored.latents, second.scored.latents))
    shortfalls = 1 - np.r_[correlations.max(axis=0), correlations.max(axis=1)]
    on_average, at_worst = settings.disagreement
    return bool(shortfalls.mean() < on_average and shortfalls.max() < at_worst)
