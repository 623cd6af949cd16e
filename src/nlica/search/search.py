"""The whole search: the linear mixing, the curved one if there is a sign of it, and the choice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.chunks import BATCH_ROWS
from nlica.search.count import curved_counts, linear_counts
from nlica.search.curvature import curvature
from nlica.search.effort import Effort
from nlica.search.evidence import unrelated_gain, warped, with_context
from nlica.search.linear import fit_linear, with_growing_noise
from nlica.search.plan import PLAN
from nlica.search.score import Scored, best_of, clearly_beats, unrelated_fits
from nlica.search.starts import is_square, run_starts
from nlica.search.training import Fit
from nlica.search.weak import with_weak_sources
from nlica.search.wide import representatives, widened

LINEAR_RIVALS = 4
FACTOR_STEPS = 300

# At most so many of the rows that the sample left out, standardised, in the chosen variables.
Further = Callable[[int, NDArray], NDArray]


@dataclass(frozen=True, eq=False)
class Found:
    """The kept mixing, and what is needed to judge it.

    Attributes:
        rivals: Other fits, each trained on `rival_share` of the rows that `best` was.
        fits: The log-likelihood of a held-out row under each kind of model.
        count_fits: The same with each number of sources that was tried, from 0.
    """

    best: Scored
    rivals: list[Mixing]
    rival_share: float
    fits: dict[str, float]
    count_fits: dict[int, float]
    has_settled: bool


def linear_search(sample: Sample, n_sources: int | None, effort: Effort) -> Found:
    """With `n_sources` None, the score chooses it."""
    held_out, train = divided(sample)
    return _with_rivals(_best_line(train, held_out, n_sources, effort), train, held_out, effort)


def search(sample: Sample, n_sources: int | None, effort: Effort, further: Further) -> Found:
    """The linear mixing, the curved one or the deep one, whichever scores best."""
    quick = replace(effort, n_steps=FACTOR_STEPS, n_starts=LINEAR_RIVALS)
    chosen = representatives(sample, n_sources)
    narrow = sample.of_variables(chosen)
    if len(sample) < PLAN.least_curved_rows or curvature(narrow) < PLAN.least_curvature:
        return replace(linear_search(sample, n_sources, quick), has_settled=True)
    held_out, train = divided(narrow)
    rest = partial(further, effort.steps(PLAN.stream.share) * BATCH_ROWS, chosen)
    curve = _best_curve(train, held_out, n_sources, effort, rest)
    line = _best_line(train, held_out, n_sources, quick, to_beat=curve.best.score)
    found = curve if clearly_beats(curve.best, line.best, held_out) else line
    fits = line.fits | curve.fits
    if len(chosen) < sample.n_variables:
        is_curved = found is curve
        found = (
            _widened(curve, sample, chosen, effort)
            if is_curved
            else linear_search(sample, n_sources, quick)
        )
    elif deep := _deep(line, curve, train, held_out, effort):
        found, fits = deep, fits | {"nonlinear": deep.best.fit}
    elif found is line:
        found = _with_rivals(line, train, held_out, quick)
    return replace(found, fits=fits, has_settled=curve.has_settled)


def divided(sample: Sample) -> tuple[Sample, Sample]:
    """The same rows are held out whatever the seed, so that every fit of a table has one judge."""
    return sample.split(PLAN.held_out_share, np.random.default_rng(0))


def _best_line(
    train: Sample, held_out: Sample, n_sources: int | None, effort: Effort, to_beat: float = -np.inf
) -> Found:
    effort.progress.begin("Fitting a linear mixing", None)
    counted = [] if n_sources else linear_counts(train, held_out, effort, to_beat)
    line = _line(train, held_out, n_sources, effort) if n_sources else best_of(counted)
    line = best_of([line, with_context(with_growing_noise(line, train, held_out), train, held_out)])
    unrelated = float(unrelated_fits(held_out).mean()) + unrelated_gain(train, held_out)
    fits, has_settled = {"unrelated": unrelated, "linear": line.fit}, line.n_steps < effort.n_steps
    return Found(line, [], 1 / 2, fits, _count_fits(counted, unrelated), has_settled)


def _line(train: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Scored:
    return with_context(fit_linear(train, held_out, n_sources, effort), train, held_out)


def _with_rivals(line: Found, train: Sample, held_out: Sample, effort: Effort) -> Found:
    halves, count = train.halves(LINEAR_RIVALS, effort.rng), line.best.mixing.n_sources
    tasks = [partial(_line, half, held_out, count) for half in halves]
    rivals = effort.in_parallel("Fitting halves of the rows", 0, tasks)
    return replace(line, rivals=[rival.mixing for rival in rivals])


def _best_curve(
    train: Sample,
    held_out: Sample,
    n_sources: int | None,
    effort: Effort,
    further: Callable[[], NDArray],
) -> Found:
    fewest, most = PLAN.start_rows
    count = max(effort.n_starts, 2)
    if len(train) >= 2 * fewest:
        shares = train.halves(count, effort.rng)
    else:
        shares = [train.split(1 / 4, effort.rng)[1] for _ in range(count)]
    parts = [share.at_most(most, effort.rng) for share in shares]
    pruned = [] if n_sources else curved_counts(parts, held_out, effort)
    counted, unrelated = [one.scored for one in pruned], float(unrelated_fits(held_out).mean())
    count = n_sources or best_of(counted).mixing.n_sources
    begun = {one.part: one.fit for one in pruned if one.scored.mixing.n_sources >= count}
    best, *rivals = run_starts(parts, held_out, count, effort, begun)

    # The runner-up is finished too, on its own rows, to see whether the weak sources recur.
    whole = replace(Fit.of(best.mixing, train, held_out), losses=best.losses)
    rest = further()
    finishers = [(whole, rest)] + [(rival, rest[:0]) for rival in rivals[:1] if not n_sources]
    tasks = [partial(_finished, *own, is_counted=not n_sources) for own in finishers]
    finals, *others = effort.in_parallel("Polishing", 2 * PLAN.polish.share, tasks)
    has_settled = _has_settled(best.scored, finals[0])
    finals = [with_context(one, train, held_out) for one in [*finals, best.scored]]
    final = best_of(finals)
    if final.mixing.n_sources != count:
        counted, unrelated = finals, unrelated + unrelated_gain(train, held_out)
    seconds = [*others, *([fit.scored] for fit in rivals[len(others) :])]
    by_ticks = {part.context.ticks.tobytes(): own for part, own in zip(parts, shares, strict=True)}
    own_rows = [by_ticks[fit.sample.context.ticks.tobytes()] for fit in rivals]
    return Found(
        best=final,
        rivals=[
            best_of(with_context(one, rows, held_out) for one in own).mixing
            for own, rows in zip(seconds, own_rows, strict=True)
        ],
        rival_share=len(parts[0]) / len(train),
        fits={"nonlinear": final.fit},
        count_fits=_count_fits(counted, unrelated),
        has_settled=has_settled,
    )


def _finished(fit: Fit, rest: NDArray, effort: Effort, *, is_counted: bool) -> list[Scored]:
    """The fit once polished and, if it has any, with its weak sources."""
    polished = fit.polished(effort)
    if len(rest):
        with suppress(FitError):
            streamed = polished.streamed(rest, effort)
            polished = max(polished, streamed, key=lambda one: one.scored.score)
    polished = polished.jumped(effort)
    better = max(fit, polished, key=lambda one: one.scored.score)
    grown = with_weak_sources(better, effort) if is_counted else None
    return [polished.scored] + ([grown.scored] if grown else [])


def _has_settled(start: Scored, polished: Scored) -> bool:
    """What the polish gains by letting the noise below its earlier floor does not count."""
    released = np.maximum(np.log(PLAN.settle.floors[1]) - polished.mixing.noise.log_level, 0)
    gain = (polished.fit - start.fit - released.sum()) / len(released)
    return bool(gain < PLAN.unsettled_gain * (polished.n_steps - start.n_steps))


def _count_fits(counted: list[Scored], unrelated: float) -> dict[int, float]:
    ascending = sorted((scored.mixing.n_sources, scored.fit) for scored in counted)
    return dict([(0, unrelated), *ascending]) if counted else {}


def _deep(
    line: Found, curve: Found, train: Sample, held_out: Sample, effort: Effort
) -> Found | None:
    """A fit with a flow before it, if the context can tell flows apart and this one scores best.

    A square table needs no surface, so the line serves. Where there is one, a flow that knows only
    the order bends it to the steps' own quirks, which held-out rows share.
    """
    is_flat = is_square(train.n_variables, line.best.mixing.n_sources)
    is_flat &= is_square(train.n_variables, curve.best.mixing.n_sources)
    base = line if is_flat else curve
    is_told = train.context.labels.any() or (is_flat and train.context.is_ordered)
    if not is_told or train.known is not None or base.best.mixing.n_sources < 2:
        return None
    title, share = "Trying a deep mixing", PLAN.warp.share
    (best,) = effort.in_parallel(title, share, [partial(warped, base.best, train, held_out)])
    if best.score <= max(line.best.score, curve.best.score):
        return None
    tasks = [partial(warped, base.best, half, held_out) for half in train.halves(2, effort.rng)]
    rivals = effort.in_parallel("Fitting halves of the rows", share, tasks)
    return replace(base, best=best, rivals=[one.mixing for one in rivals], rival_share=1 / 2)


def _widened(curve: Found, sample: Sample, chosen: np.ndarray, effort: Effort) -> Found:
    held_out, train = divided(sample)
    tasks = [partial(widened, curve.best.mixing, train, chosen, 1 / 2)]
    tasks += [partial(widened, rival, train, chosen, 1 / 12) for rival in curve.rivals]
    best, *rivals = effort.in_parallel("Adding the other variables", 1 / 4, tasks)
    scored = replace(
        Scored.on(held_out, best), losses=curve.best.losses, n_steps=curve.best.n_steps
    )
    return replace(curve, best=scored, rivals=rivals)
