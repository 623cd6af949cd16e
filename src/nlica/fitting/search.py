"""The whole fit of a sparse mixing: several starts, the choice among them, and a polish."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from nlica.errors import FitError
from nlica.fitting.anchored import anchored_mixing
from nlica.fitting.candidates import Candidate, best_of, earns_its_place
from nlica.fitting.chunks import CHUNK_STEPS
from nlica.fitting.counting import count_sources, unrelated_fits
from nlica.fitting.curvature import curvature
from nlica.fitting.found import HELD_OUT_ROWS, HELD_OUT_SHARE, START_ROWS, Effort, Found
from nlica.fitting.linear import fit_linear, linear_search
from nlica.fitting.mixing import influence
from nlica.fitting.progress import Progress
from nlica.fitting.recipes import Recipe, charted_start, direct_start, polish
from nlica.fitting.sample import Sample
from nlica.fitting.separation import Separation, separate
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD

LEAST_NONLINEAR_ROWS = 200
LEAST_CURVATURE = 0.01
SETTLING_CHUNKS = 5
LINEAR_EFFORT = Effort(n_steps=300, n_starts=4, n_jobs=None)


def search(
    sample: Sample,
    n_sources: int | None,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> Found:
    """The linear mixing, or the best nonlinear one if that earns its place.

    With `n_sources` None, held-out rows choose it.
    """
    if len(sample) < LEAST_NONLINEAR_ROWS or curvature(sample, rng) < LEAST_CURVATURE:
        found = linear_search(sample, n_sources, LINEAR_EFFORT, rng, progress)
        return replace(found, has_settled=True)
    held_out, train = sample.split(HELD_OUT_SHARE, rng)
    held_out = held_out.at_most(HELD_OUT_ROWS, rng)
    evidence = count_sources(train, held_out, effort, rng, progress) if n_sources is None else None
    count = n_sources or (evidence and evidence.chosen) or 1

    candidates = _run_starts(train, held_out, count, effort, rng, progress)
    best = best_of(candidates)
    has_settled = _has_settled(best.losses, sample.n_variables)
    straight, _ = fit_linear(train, train, count, replace(LINEAR_EFFORT, n_starts=1), rng, progress)
    linear = Candidate.tried_on(held_out, straight.mixing, [])
    unrelated = float(unrelated_fits(held_out).mean())
    fits = {"unrelated": unrelated, "linear": linear.fit, "nonlinear": best.fit}
    if not earns_its_place(best, linear):
        found = linear_search(sample, count, LINEAR_EFFORT, rng, progress)
        return replace(found, held_out_fits=fits, evidence=evidence, has_settled=has_settled)

    progress.begin("Polishing", int(0.58 * effort.n_steps))
    others = [candidate for candidate in candidates if candidate is not best]
    (final, losses), rivals = Parallel(effort.n_jobs, prefer="threads")(
        [
            delayed(_finish)(best, sample, effort.n_steps, rng.spawn(1)[0], progress),
            delayed(_separate_each)(others, sample, rng.spawn(1)[0], progress),
        ]
    )
    return Found(final, rivals, fits, evidence, losses, len(losses) * CHUNK_STEPS, has_settled)


def _finish(
    best: Candidate, sample: Sample, budget: int, rng: np.random.Generator, progress: Progress
) -> tuple[Separation, list[float]]:
    polished = polish(best.mixing, sample, budget, rng, progress)
    final = separate(polished.mixing, sample, rng)
    if final.unmixed.any():
        allowed = final.influence > SUPPORT_THRESHOLD / 2
        allowed[:, final.unmixed] |= allowed[:, final.unmixed].any(axis=1, keepdims=True)
        if sample.known is not None:
            allowed = np.where(np.isnan(sample.known), allowed, sample.known == 1)
        mixing = anchored_mixing(sample, final.sources, allowed, budget // 3, rng, progress)
        sources = mixing.infer(sample.table).sources
        strengths = influence(mixing.decoder, sources)
        final = replace(final, mixing=mixing, sources=sources, influence=strengths)
    return final, best.losses + polished.losses


def _separate_each(
    candidates: list[Candidate], sample: Sample, rng: np.random.Generator, progress: Progress
) -> list[Separation]:
    separations = []
    for candidate in candidates:
        progress.advance(0)
        separations.append(separate(candidate.mixing, sample, rng))
    return separations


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
        start = recipe(train.resampled(START_ROWS, rng), n_sources, n_steps, rng, progress)
    except FitError:
        return None
    return Candidate.tried_on(held_out, start.mixing, start.losses)
