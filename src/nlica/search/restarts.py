"""Several starts of the nonlinear fit, each on rows of its own."""

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from nlica.errors import FitError
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.candidates import Candidate
from nlica.search.factors import factor_analysis
from nlica.search.found import START_ROWS, Effort
from nlica.search.recipes import Recipe, charted_start, direct_start, straightened_start
from nlica.stats.samples import rank_correlations

AGREEMENT = 0.97  # the rank correlation of every source, at which further starts add nothing
# What a linear mixing of the normal scores may leave, and still be worth a start.
MOST_STRAIGHT_NOISE = 0.5


def run_starts(
    train: Sample,
    held_out: Sample,
    n_sources: int,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Candidate]:
    """The first two starts if they agree, or else all of them."""
    recipes = _recipes(train, n_sources, effort.n_starts)
    tasks = [
        delayed(_try)(recipe, train, held_out, n_sources, effort.n_steps, own_rng, progress)
        for recipe, own_rng in zip(recipes, rng.spawn(len(recipes)), strict=True)
    ]
    # Idle workers run the later starts in case they are needed. The result is the same.
    n_first = max(effective_n_jobs(effort.n_jobs), 2)
    outcomes: list[Candidate | None] = []
    for title, batch in (("Fitting", tasks[:n_first]), ("Trying more starts", tasks[n_first:])):
        if batch:
            progress.begin(title, int(1.3 * effort.n_steps) * len(batch))
            outcomes += Parallel(effort.n_jobs, prefer="threads")(batch)
        if _agree(*outcomes[:2]):
            del outcomes[2:]
            break
    candidates = [outcome for outcome in outcomes if outcome is not None]
    if not candidates:
        raise FitError("The fit diverged: no start kept its loss a finite number.")
    return candidates


def _agree(first: Candidate | None, second: Candidate | None = None) -> bool:
    if first is None or second is None:
        return False
    is_match = abs(rank_correlations(first.held_out.sources, second.held_out.sources)) > AGREEMENT
    return bool(is_match.any(axis=0).all() and is_match.any(axis=1).all())


def _recipes(train: Sample, n_sources: int, n_starts: int) -> list[Recipe]:
    turns: list[Recipe] = [direct_start]
    if train.n_variables >= 1.5 * n_sources:
        turns = [charted_start] * 3 + turns
        if np.median(factor_analysis(train.straightened(), n_sources).noise) < MOST_STRAIGHT_NOISE:
            turns = [charted_start, straightened_start]
    elif train.n_variables > n_sources:
        turns = turns * 3 + [charted_start]
    return [turns[index % len(turns)] for index in range(n_starts)]


def _try(
    recipe: Recipe,
    train: Sample,
    held_out: Sample,
    n_sources: int,
    n_steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Candidate | None:
    try:
        start = recipe(train.resampled(START_ROWS, rng), n_sources, n_steps, rng, progress)
    except FitError:
        return None
    return Candidate.tried_on(held_out, start.mixing, start.losses)
