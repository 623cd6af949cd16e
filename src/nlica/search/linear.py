"""The best linear model: factor analysis, its rotation, and its number of latent variables."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.jacobian.guided import guided_rotation
from nlica.jacobian.rotation import second_moments
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, best_candidate, everything, finished
from nlica.search.correlation import with_correlation
from nlica.search.effort import Effort
from nlica.search.factors import (
    Factors,
    best_count,
    constrained_factors,
    factor_analysis,
    with_private_factors,
)
from nlica.search.orientation import FEW, oriented
from nlica.search.proposals import context_basis, in_basis, proposals, sparsest
from nlica.search.shares import halves
from nlica.search.short import Whole, cross_validated_count, is_short


def best_linear(
    split: Split, start: int, least: int, n_sources: int | None, effort: Effort
) -> Candidate:
    """From `start` latent variables, which the covariance shows. Shapes and paces can show more."""
    effort.progress.begin("Fitting a linear mixing", None)
    tried: dict[int, Candidate] = {}

    def score(count: int) -> float:
        tried[count] = linear_candidate(split, count, n_sources, effort)
        return tried[count].scored.score

    sample, objective, count = split.sample, effort.settings.objective, max(start, least)
    most = min(sample.n_variables, effort.settings.most_latents, len(split.train) - 1)
    if sample.known is not None or count > 2 * FEW:  # any more would only be shared noise
        score(count)
    else:
        if is_short(split):
            count = cross_validated_count(sample, count, least, most, objective.latent_weight)
            # A few rows may add to that only where the covariance cannot show any more.
            most = most if 2 * (count + 1) >= sample.n_variables else count
        # With gaps the covariance is partly a guess, and may show too many.
        fewest = least if np.isnan(sample.table).any() else count
        count = best_count(score, count, fewest, max(most, count))
        if count - 1 not in tried and count > least:  # to show what the last one gains
            score(count - 1)
    if count > least == n_sources and least not in tried:
        score(least)
    constant = best_candidate([tried[count], tried.get(least, tried[count])], objective)
    return replace(
        best_candidate([constant, _growing(constant, split, n_sources, effort)], objective),
        n_steps=constant.n_steps,
        n_factors=constant.n_factors,
        has_converged=constant.n_steps < effort.n_steps,
        by_count={}
        if n_sources
        else {one.model.n_latents: one.scored.log_likelihood for one in tried.values()},
    )


def linear_candidate(
    split: Split,
    n_latents: int,
    n_sources: int | None,
    effort: Effort,
    *,
    seeks_evidence: bool = True,
) -> Candidate:
    factors = factor_analysis(split.train, n_latents, effort.n_steps)
    if not n_sources:
        factors = with_private_factors(factors, split.train, split.sample.n_variables)
    model, is_apart = rotated_factors(
        factors, split.train, n_sources, effort, seeks_evidence=seeks_evidence
    )
    candidate = finished(model, split, is_apart, n_sources, effort.settings.objective)
    effort.progress.advance(0)
    return replace(candidate, n_steps=factors.n_iterations, n_factors=n_latents)


def concluded(linear: Candidate, split: Split, n_sources: int | None, effort: Effort) -> Candidate:
    """With its refits and any correlation. A short table's is fitted again to all the rows."""
    if is_short(split):
        split = Whole(split.sample, split.is_held_out)
        whole = linear_candidate(split, linear.n_factors, n_sources, effort)
        if linear.model.noise.growth.any():
            whole = _growing(whole, split, n_sources, effort)
        linear = replace(
            linear, scored=whole.scored, posterior=whole.posterior, judged=linear.model
        )

    def refit(half: Sample, effort: Effort) -> LatentModel:
        factors = factor_analysis(half, linear.n_factors, effort.n_steps)
        factors = with_private_factors(factors, half, linear.model.n_latents)
        return rotated_factors(factors, half, n_sources, effort)[0]

    tasks = [partial(refit, half) for half in halves(split.train, effort.settings.linear_refits)]
    linear = replace(linear, refits=effort.in_parallel("Fitting halves of the rows", 0, tasks))
    return with_correlation(linear, split, effort)


def rotated_factors(
    factors: Factors,
    sample: Sample,
    n_sources: int | None,
    effort: Effort,
    *,
    seeks_evidence: bool = True,
) -> tuple[LatentModel, NDArray]:
    """The model of those factors in its best basis, and which of its sources are set apart."""
    if (known := sample.known) is None:
        return oriented(
            model_of(factors, sample), sample, n_sources, effort, seeks_evidence=seeks_evidence
        )
    rotation = guided_rotation(second_moments(factors.loadings[None]), known)
    factors = factors._replace(loadings=factors.loadings @ rotation)
    model = likeliest_rotation(
        constrained_factors(sample, factors, known != 0, effort.n_steps), sample, effort
    )
    if sample.context.is_evidence:
        latents, variances = _moments(model, sample)
        basis = context_basis(latents, variances, sample.context, known, is_cautious=True)
        model = in_basis(model, latents, variances, basis).model
    return model, everything(model)


def likeliest_rotation(factors: Factors, sample: Sample, effort: Effort) -> LatentModel:
    """The best of the proposals on these same rows: a rotation has too little room to overfit."""
    model, objective = model_of(factors, sample), effort.settings.objective
    proposed = proposals(model, *_moments(model, sample), sample.known, effort)
    return objective.best(objective.evaluate(one.model, sample) for one in proposed).model


def sparsest_model(factors: Factors, sample: Sample, effort: Effort) -> LatentModel:
    model = model_of(factors, sample)
    rotation = sparsest(model, second_moments(factors.loadings[None]), None, effort)
    return in_basis(model, *_moments(model, sample), rotation).model


def model_of(factors: Factors, sample: Sample) -> LatentModel:
    model = LatentModel.linear(factors.loadings, factors.level)
    shift = -model.encoder.slopes @ sample.mean[:, None]
    return LatentModel(
        replace(model.decoder, offset=sample.mean),
        model.prior,
        replace(model.noise, bounds=sample.bounds),
        replace(model.encoder, offset=shift),
    )


def _moments(model: LatentModel, sample: Sample) -> tuple[NDArray, NDArray]:
    """The rows' latent variables under a Gaussian prior, and their posterior variances."""
    variances = 1 - np.diag(model.encoder.slopes @ model.decoder.slopes)
    return model.encoder(sample.completed.T).T.astype(float), variances.clip(1e-9)


def _growing(linear: Candidate, split: Split, n_sources: int | None, effort: Effort) -> Candidate:
    model = _with_growing_noise(linear.model, split.train)
    is_source = np.arange(model.n_latents) < model.n_sources
    return finished(model, split, is_source, n_sources, effort.settings.objective)


def _with_growing_noise(model: LatentModel, sample: Sample) -> LatentModel:
    """With a noise that follows the size of its errors."""
    predicted = model.decoder(model.encoder(sample.completed.T))
    sizes, variances = np.abs(sample.completed.T - predicted), predicted.var(axis=1)
    centred = predicted - predicted.mean(axis=1, keepdims=True)
    growth = (sizes * centred).mean(axis=1) / (sizes.mean(axis=1) * variances + 1e-9)
    log_level = model.noise.log_level - np.log1p(growth**2 * variances) / 2
    noise = replace(model.noise, log_level=log_level, growth=growth, floor=sample.noise_floors)
    return replace(model, noise=noise)
