"""Stochastic EM for the decoder of a log so noisy that a row alone says little of its sources.

Each round draws the sources given the whole log, and regresses the variables on that draw. The
smoother sees the decoder's mean value and slope at `mean ± deviation` of the last draw, which is
statistical linearisation: at one point, a sharp bend would make it too sure.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import scaled_errors
from nlica.inference.state_space import StateSpace
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, everything, finished
from nlica.search.effort import Effort
from nlica.search.proposals import square_root
from nlica.search.regression import regressed_decoder, regressed_model
from nlica.search.run import Run
from nlica.stats.samples import standardised

NOISY = 0.1  # the sources' mean posterior variance, from which a row alone says too little
ROUNDS = 60
PACE_LAG = 3
START_SHARE, ROUND_SHARE = 1 / 3, 1 / 30  # of max_iter
MEMORIES = (0.01, 0.999)  # the least and the most, from one row to the next
BLANKED = 1 / 4  # of the held-out cells


def best_in_time(
    nonlinear: Candidate, holder: Candidate, split: Split, n_sources: int | None, effort: Effort
) -> Candidate:
    """A curve that is trained in time, if it fills gaps better than a linear `holder`.

    It is tried where the `nonlinear` model fits better, but was too unstable to be chosen. The
    objective cannot judge it, as Laplace's approximation fails on a row alone with several modes.
    """
    sample, model, objective = split.sample, nonlinear.model, effort.settings.objective
    is_noisy = nonlinear.posterior.variances[:, : model.n_sources].mean() > NOISY
    is_missed = holder.model.is_linear and (
        nonlinear.scored.log_likelihood > holder.scored.log_likelihood
    )
    if not (sample.context.is_ordered and is_noisy and is_missed) or sample.known is not None:
        return holder
    share = START_SHARE * 3 / 2 + ROUNDS * ROUND_SHARE + effort.settings.encoder_shares[1]
    tasks = [partial(trained_in_time, split, model.n_sources)]
    (trained,) = effort.in_parallel("Training on the whole log", share, tasks)
    best = finished(trained, split, everything(trained), n_sources, objective)
    if _filling_error(best.model, split) >= _filling_error(holder.model, split):
        return holder
    return replace(nonlinear, scored=best.scored, posterior=best.posterior)


def trained_in_time(split: Split, count: int, effort: Effort) -> LatentModel:
    """From the leading axes of the lagged covariance, to which white noise adds nothing."""
    sample, context, filled = split.train, split.train.context, split.train.completed
    table = sample.table if sample.excess is None else sample.table + sample.excess
    draw = standardised(filled @ _lagged_axes(filled, 1)[:, -count:]).astype(float)
    allowed = np.ones((sample.n_variables, count))
    model = regressed_model(sample, draw, Prior.normal(count), allowed, START_SHARE, effort)
    mean, elapsed = draw, _elapsed(sample)
    for _ in range(ROUNDS):
        origin, basis = draw.mean(axis=0), _basis_by_pace(draw)
        model = model.reparametrised(basis, origin)
        mean, draw = ((latents - origin) @ np.linalg.inv(basis).T for latents in (mean, draw))
        space = StateSpace.in_white_noise(model, _time_scales(draw, context.depths > 0))
        solve = partial(space.solve, sample.table, elapsed, mean, draw, 2 * mean - draw)
        exact, drawn = solve(), solve(jitter=effort.rng.standard_normal)
        mean = (mean + exact) / 2  # whole steps would circle
        draw = mean + drawn - exact
        decoder = regressed_decoder(model.decoder, draw, table, ROUND_SHARE, effort)
        model = _with_noise_left(replace(model, decoder=decoder), draw, sample)
    run = Run(model, draw.astype(np.float32), sample, split.held_out, effort.settings.objective)
    return run.encoded(effort, effort.settings.encoder_shares[1]).model


def _basis_by_pace(latents: NDArray) -> NDArray:
    """That of latent variables which are uncorrelated, both at once and at one lag (AMUSE)."""
    root = square_root(np.cov(latents.T))
    white = (latents - latents.mean(axis=0)) @ np.linalg.inv(root)
    return root @ _lagged_axes(white, PACE_LAG)


def _lagged_axes(values: NDArray, lag: int) -> NDArray:
    """The eigenvectors of the covariance at that lag, from the least to the greatest."""
    lagged = values[lag:].T @ values[:-lag]
    return np.linalg.eigh(lagged + lagged.T)[1]


def _time_scales(latents: NDArray, has_past: NDArray) -> NDArray:
    squared_steps = (np.diff(latents, axis=0)[has_past[1:]] ** 2).sum(axis=0)
    memories = 1 - squared_steps / (2 * max(has_past.sum(), 1) * latents.var(axis=0))
    return -1 / np.log(memories.clip(*MEMORIES))


def _with_noise_left(model: LatentModel, latents: NDArray, sample: Sample) -> LatentModel:
    table = sample.table
    errors, noise = scaled_errors(model, table, model.predict(latents)), model.noise
    squares = ((errors**2).sum(axis=0) + 1) / ((~np.isnan(table)).sum(axis=0) + 1)
    level = np.maximum(np.exp(noise.log_level) * np.sqrt(squares), sample.noise_floors)
    return replace(model, noise=replace(noise, log_level=np.log(level, dtype=np.float32)))


def _filling_error(model: LatentModel, split: Split) -> float:
    """The mean absolute error in held-out cells that are blanked, the same for every model."""
    table, space = split.sample.table, StateSpace.of(model)
    assert space
    is_blanked = np.random.default_rng(0).random(table.shape) < BLANKED * split.is_held_out[:, None]
    is_blanked &= ~(np.isnan(table) | split.sample.is_censored)
    filled = space.fill(np.where(is_blanked, np.nan, table), _elapsed(split.sample))
    return float(abs(filled - table)[is_blanked].sum() / max(is_blanked.sum(), 1))


def _elapsed(sample: Sample) -> NDArray:
    return np.where(sample.context.depths > 0, 1, np.inf)
