"""The search for a linear mixing: factor analysis, then the sparsest rotation."""

import numpy as np
from joblib import Parallel, delayed

from nlica.jacobian.guided import guided_rotation
from nlica.jacobian.rotation import FINE_SOFTNESS, second_moments, sparse_rotation
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.candidates import Candidate
from nlica.search.counting import count_factors, unrelated_fits
from nlica.search.factors import Factors, constrained_factors, factor_analysis, linear_mixing
from nlica.search.found import FINAL_ROWS, HELD_OUT_ROWS, HELD_OUT_SHARE, Effort, Found
from nlica.search.separation import Separation, separate

RIVALS = 3
# Noisy variables, such as a questionnaire's items, also have small loadings that are not zero.
SOFTNESS_PER_NOISE = 0.3
QUIET = 0.1  # a noise below which zeros are taken to be exact


def linear_search(
    sample: Sample,
    n_sources: int | None,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> Found:
    """With `n_sources` None, held-out rows choose it."""
    progress.begin("Fitting a linear mixing", RIVALS + 2)
    evidence = count_factors(sample, rng, progress) if n_sources is None else None
    count = n_sources or (evidence and evidence.chosen) or 1
    held_out, train = sample.split(HELD_OUT_SHARE, rng)
    parts = [sample] + [train.resampled(FINAL_ROWS, rng) for _ in range(RIVALS)]
    (best, n_steps), *others = Parallel(effort.n_jobs, prefer="threads")(
        delayed(fit_linear)(part, sample, count, effort, own_rng, progress)
        for part, own_rng in zip(parts, rng.spawn(len(parts)), strict=True)
    )
    rivals = [rival for rival, _ in others]
    held_out = held_out.at_most(HELD_OUT_ROWS, rng)
    fits = {
        "unrelated": float(unrelated_fits(held_out).mean()),
        "linear": Candidate.tried_on(held_out, rivals[0].mixing, []).fit,
    }
    loss = -float(best.mixing.infer(sample.table).log_likelihood.mean())
    return Found(best, rivals, fits, evidence, [loss], n_steps, n_steps < effort.n_steps)


def fit_linear(
    train: Sample,
    shown: Sample,
    n_sources: int,
    effort: Effort,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Separation, int]:
    """A mixing of `train` with the sources of `shown`, and the iterations that it took."""
    loadings, noise, n_steps = _sparse_factors(train, n_sources, effort, rng)
    progress.advance(1)
    return separate(linear_mixing(loadings, noise), shown, rng), n_steps


def _sparse_factors(
    sample: Sample, n_sources: int, effort: Effort, rng: np.random.Generator
) -> Factors:
    factors = factor_analysis(sample, n_sources, effort.n_steps)
    moments = second_moments(factors.loadings[None])
    if sample.known is not None:
        turned = factors.loadings @ guided_rotation(moments, sample.known, rng)
        start = factors._replace(loadings=turned)
        return constrained_factors(sample, start, sample.known != 0, effort.n_steps)
    noise = float(np.median(factors.noise))
    least = SOFTNESS_PER_NOISE * noise * min(noise / QUIET, 1)
    softness = sorted({max(step, least) for step in FINE_SOFTNESS}, reverse=True)
    rotation = sparse_rotation(moments, rng, n_starts=effort.n_starts, softness=softness)
    return factors._replace(loadings=factors.loadings @ rotation)
