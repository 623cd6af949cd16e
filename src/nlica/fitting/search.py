"""The whole fit of a sparse mixing: several starts, the choice among them, and a polish."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from nlica.errors import FitError
from nlica.fitting.candidates import Candidate, best_of, earns_its_place
from nlica.fitting.chunks import CHUNK_STEPS
from nlica.fitting.factors import factor_analysis, linear_mixing
from nlica.fitting.mixing import Mixing
from nlica.fitting.progress import Progress
from nlica.fitting.recipes import charted_start, direct_start, polish
from nlica.fitting.sample import Sample
from nlica.fitting.starts import Start
from nlica.jacobian.rotation import second_moments, sparse_rotation

HELD_OUT_SHARE = 0.1
HELD_OUT_ROWS = 1024
START_ROWS = 4096
POLISH_ROWS = 16_384
LEAST_NONLINEAR_ROWS = 200
SETTLING_CHUNKS = 5

Recipe = Callable[[Sample, int, int, np.random.Generator, Progress], Start]


@dataclass(frozen=True)
class Effort:
    n_steps: int
    n_starts: int
    n_jobs: int | None


LINEAR_EFFORT = Effort(n_steps=300, n_starts=6, n_jobs=None)


@dataclass(frozen=True)
class Found:
    mixing: Mixing
    losses: list[float]
    n_steps: int
    has_settled: bool


def linear_search(
    sample: Sample, n_sources: int, effort: Effort, rng: np.random.Generator, progress: Progress
) -> Found:
    """The sparsest linear mixing: factor analysis, then a rotation."""
    sample = sample.at_most(POLISH_ROWS, rng)
    loadings, noise, n_steps = factor_analysis(sample, n_sources, effort.n_steps)
    rotation = sparse_rotation(second_moments(loadings[None]), rng, n_starts=effort.n_starts)
    mixing = linear_mixing(loadings @ rotation, noise)
    loss = -float(mixing.infer(sample.table).log_likelihood.mean())
    return Found(mixing, [loss], n_steps, has_settled=n_steps < effort.n_steps)


def search(
    sample: Sample, n_sources: int, effort: Effort, rng: np.random.Generator, progress: Progress
) -> Found:
    """The linear mixing, or the best nonlinear one if that earns its place."""
    held_out, train = sample.split(HELD_OUT_SHARE, rng)
    held_out = held_out.at_most(HELD_OUT_ROWS, rng)
    sample = sample.at_most(POLISH_ROWS, rng)
    has_settled = True
    if len(sample) >= LEAST_NONLINEAR_ROWS:
        linear = linear_search(train, n_sources, LINEAR_EFFORT, rng, progress).mixing
        best = best_of(_run_starts(train, held_out, n_sources, effort, rng, progress))
        has_settled = _has_settled(best.losses, sample.n_variables)
        if earns_its_place(best, Candidate.tried_on(held_out, linear, [])):
            progress.begin("Polishing", int(0.58 * effort.n_steps))
            polished = polish(best.mixing, sample, effort.n_steps, rng, progress)
            losses = best.losses + polished.losses
            return Found(polished.mixing, losses, len(losses) * CHUNK_STEPS, has_settled)
    found = linear_search(sample, n_sources, LINEAR_EFFORT, rng, progress)
    return replace(found, has_settled=has_settled)


def _has_settled(losses: list[float], n_variables: int) -> bool:
    """Whether the loss ends level. The noise floors fall to the last, so some fall is normal."""
    if len(losses) < 4 * SETTLING_CHUNKS:
        return False
    before, after = np.reshape(losses[-2 * SETTLING_CHUNKS :], (2, -1)).mean(axis=1)
    return bool(before - after < 0.15 * n_variables)


def _run_starts(
    train: Sample,
    held_out: Sample,
    n_sources: int,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Candidate]:
    recipes = _recipes(train.n_variables, n_sources, effort.n_starts)
    progress.begin("Fitting", int(1.3 * effort.n_steps) * len(recipes))
    outcomes = Parallel(effort.n_jobs, prefer="threads")(
        delayed(_try)(recipe, train, held_out, n_sources, effort.n_steps, own_rng, progress)
        for recipe, own_rng in zip(recipes, rng.spawn(len(recipes)), strict=True)
    )
    candidates = [outcome for outcome in outcomes if outcome is not None]
    if not candidates:
        raise FitError("The fit diverged: no start kept its loss a finite number.")
    return candidates


def _recipes(n_variables: int, n_sources: int, n_starts: int) -> list[Recipe]:
    turns: list[Recipe] = [direct_start]
    if n_variables >= 1.5 * n_sources:
        turns = [charted_start] * 3 + turns
    elif n_variables > n_sources:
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
        start = recipe(train.at_most(START_ROWS, rng), n_sources, n_steps, rng, progress)
    except FitError:
        return None
    return Candidate.tried_on(held_out, start.mixing, start.losses)
