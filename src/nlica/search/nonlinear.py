"""The best nonlinear model: its count, its starts, and the polish of the best of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.inference.posterior import map_estimate
from nlica.preparation.sample import Split
from nlica.search.candidates import Candidate, everything
from nlica.search.correlation import with_correlation
from nlica.search.count import count_by_pruning
from nlica.search.effort import Effort
from nlica.search.residual_factors import with_residual_factors
from nlica.search.run import Run, best_run
from nlica.search.shares import start_shares
from nlica.search.starts import best_start, run_starts
from nlica.search.turns import turned, turned_alike
from nlica.stats.samples import rank_correlations, some_of

HELD = 0.05  # the logarithm of a noise over its floor, below which that floor holds it up


def best_nonlinear(
    split: Split,
    n_factors: int,
    n_sources: int | None,
    effort: Effort,
    further: Callable[[], NDArray],
) -> Candidate:
    """A linear model needs `n_factors`. `further` gives rows that the sample left out."""
    held_out, objective = split.held_out, effort.settings.objective
    least_noise = effort.settings.least_noise(len(split.train))
    train = replace(split.train, noise_floors=split.train.noise_floors.clip(least_noise))
    least_rows, most_rows = effort.settings.start_rows
    shares = start_shares(train, max(effort.n_starts, 2), least_rows)
    parts = [share[some_of(np.arange(len(share)), most_rows)] for share in shares]
    count, pruned = (
        (n_sources, []) if n_sources else count_by_pruning(parts, held_out, n_factors, effort)
    )
    begun = {one.part: one.run for one in pruned if one.scored.model.n_latents >= count}
    starts = run_starts(parts, held_out, count, effort, begun)
    start = best_start(list(starts.values()))
    others = {part: run for part, run in starts.items() if run is not start}

    whole = replace(Run.of(start.model, train, held_out, effort), losses=start.losses)
    tasks = [partial(_polished, whole, further())]
    (polished,) = effort.in_parallel("Polishing", 2 * effort.settings.polish.share, tasks)
    sharpest = _sharpened(best_run([whole, polished]), split.train.noise_floors, effort)
    run, turn = turned(sharpest, split, effort.settings)
    refits = {
        part: turned_alike(other, shares[part], turn) if turn else other
        for part, other in others.items()
    }
    best = _with_shared_noise(run, _recurs(run, list(refits.values())), split, n_sources, effort)
    recovered = [refit.scored.latents for refit in refits.values()]
    if refits and best.model.n_sources > run.model.n_latents:  # to see whether the weak ones recur
        runner_up = best_run(list(refits.values()))
        part = next(part for part, refit in refits.items() if refit is runner_up)
        refits[part] = with_residual_factors(
            _polished(runner_up, further()[:0], effort), effort
        ).run

    by_count = sorted((one.scored.model.n_latents, one.scored.log_likelihood) for one in pruned)
    if pruned and best.model.n_latents > count:
        by_count = [
            (one.model.n_latents, one.scored.log_likelihood) for one in (run.candidate(split), best)
        ]
    best = replace(best, refits=[refit.model for refit in refits.values()])
    best = with_correlation(best, split, effort)
    if best.model.prior.correlation is not None:
        recovered = [map_estimate(refit, held_out.table) for refit in best.refits]
    return replace(
        best,
        scored=objective.given_refits(best.scored, recovered),
        losses=run.losses,
        n_steps=run.n_steps,
        has_converged=_has_converged(start, polished, effort),
        refit_share=len(parts[0]) / len(train),
        by_count=dict(by_count),
    )


def _polished(run: Run, further: NDArray, effort: Effort) -> Run:
    """A stage that diverges leaves the run as it was."""
    with suppress(FitError):
        run = run.polished(effort)
        if len(further):
            run = best_run([run, run.streamed(further, effort)])
    return run.at_best_proposal(effort)


def _sharpened(run: Run, true_floors: NDArray, effort: Effort) -> Run:
    """With the noise floors of a short table halved, for as long as held-out rows gain by that."""
    floors = run.sample.noise_floors
    if not ((floors > true_floors) & (run.model.noise.log_level < np.log(floors) + HELD)).any():
        return run
    lower = replace(run.sample, noise_floors=np.maximum(floors / 2, true_floors))
    sharper = _polished(replace(run, sample=lower), true_floors[:0], effort)
    return _sharpened(sharper, true_floors, effort) if best_run([run, sharper]) is sharper else run


def _recurs(run: Run, refits: list[Run]) -> NDArray:
    """Which latent variables have half their variance in common with one of a refit's."""
    if not refits:
        return everything(run.model)
    others = np.hstack([refit.scored.latents for refit in refits])
    return (rank_correlations(run.scored.latents, others) ** 2).max(axis=1) > 1 / 2


def _with_shared_noise(
    run: Run, recurs: NDArray, split: Split, n_sources: int | None, effort: Effort
) -> Candidate:
    """A latent variable that acts along a curve and `recurs` is a source, however weak.

    Factors are joined untrained, so those that held-out errors chose may cost up to `true_loss`.
    """
    alone = run.candidate(split, n_sources, recurs)
    if run.known is not None or (grown := with_residual_factors(run, effort)).run is run:
        return alone
    is_apart = np.pad(recurs, (0, grown.run.model.n_latents - len(recurs)))
    joined = grown.run.candidate(split, n_sources, is_apart)
    leeway = effort.settings.true_loss * grown.is_proven
    return joined if joined.scored.score + leeway > alone.scored.score else alone


def _has_converged(start: Run, polished: Run, effort: Effort) -> bool:
    """What the polish gains by letting the noise below its earlier floor does not count."""
    settings = effort.settings
    released = np.maximum(np.log(settings.settle.floors[1]) - polished.model.noise.log_level, 0)
    gain = polished.scored.log_likelihood - start.scored.log_likelihood - released.sum()
    n_steps = polished.n_steps - start.n_steps
    # A polish that diverged took no steps, and so says nothing.
    return not n_steps or bool(gain / len(released) < settings.unconverged_gain * n_steps)
