"""The whole fit of a sparse mixing: several starts, the choice among them, and a polish."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import influence
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.anchored import anchored_mixing
from nlica.search.candidates import Candidate, best_of, earns_its_place
from nlica.search.chunks import CHUNK_STEPS
from nlica.search.counting import count_sources, unrelated_fits
from nlica.search.curvature import curvature
from nlica.search.found import HELD_OUT_ROWS, HELD_OUT_SHARE, Effort, Found
from nlica.search.linear import fit_linear, linear_search
from nlica.search.recipes import polish
from nlica.search.restarts import run_starts
from nlica.search.separation import Separation, separate
from nlica.search.wide import representatives, widened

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
    chosen = representatives(sample, n_sources)
    narrow = sample.of_variables(chosen)
    if len(sample) < LEAST_NONLINEAR_ROWS or curvature(narrow, rng) < LEAST_CURVATURE:
        found = linear_search(sample, n_sources, LINEAR_EFFORT, rng, progress)
        return replace(found, has_settled=True)
    found = _compare(narrow, n_sources, effort, rng, progress)
    if len(chosen) == sample.n_variables:
        return found
    if found.best.mixing.is_linear:
        linear = linear_search(sample, found.best.mixing.n_sources, LINEAR_EFFORT, rng, progress)
        return replace(found, best=linear.best, rivals=linear.rivals)
    return _widen(found, sample, effort, rng, progress)


def _widen(
    found: Found, sample: Sample, effort: Effort, rng: np.random.Generator, progress: Progress
) -> Found:
    fits = [found.best, *found.rivals]
    steps = [effort.n_steps // 2] + [effort.n_steps // 12] * len(found.rivals)
    progress.begin("Adding the other variables", int(1.5 * sum(steps)))
    best, *rivals = Parallel(effort.n_jobs, prefer="threads")(
        delayed(widened)(fit, sample, n_steps, own_rng, progress)
        for fit, n_steps, own_rng in zip(fits, steps, rng.spawn(len(fits)), strict=True)
    )
    best = replace(best, sources=best.mixing.infer(sample.table).sources)
    return replace(found, best=best, rivals=rivals)


def _compare(
    sample: Sample,
    n_sources: int | None,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> Found:
    held_out, train = sample.split(HELD_OUT_SHARE, rng)
    held_out = held_out.at_most(HELD_OUT_ROWS, rng)
    evidence = count_sources(train, held_out, effort, rng, progress) if n_sources is None else None
    count = n_sources or (evidence and evidence.chosen) or 1

    candidates = run_starts(train, held_out, count, effort, rng, progress)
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
