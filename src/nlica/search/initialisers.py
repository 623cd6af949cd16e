"""The ways to a first nonlinear model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import kurtosis

from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.preparation.sample import Sample
from nlica.search.autoencoder import fit_autoencoder
from nlica.search.effort import Effort
from nlica.search.factors import factor_analysis
from nlica.search.linear import likeliest_rotation, model_of
from nlica.search.regression import regressed_model
from nlica.search.run import Run
from nlica.stats.samples import intrinsic_dimension

SPIKY = 6.0  # an excess kurtosis, twice that of a Laplace distribution
MOST_SPARE = 8  # after the first stage
IN_USE = 0.01  # a share of the table's variance

# Of the training rows, the held-out rows and the number of sources.
Initialiser = Callable[[Sample, Sample, int, Effort], Run]


def overcomplete(
    sample: Sample, held_out: Sample, width: int, effort: Effort, n_kept: int | None = None
) -> Run:
    """An autoencoder with more latent variables than are needed, until the spare ones fall idle.

    One stage shows which are the weakest, and only `n_kept` go on from there.
    """
    model, latents = fit_autoencoder(sample, width, effort)
    run = Run.of(model, sample, held_out, effort, latents).sparsest(effort)
    for stage in effort.settings.spare:
        run = run.trained(stage, effort).sparsest(effort).narrowed(n_kept or width)
    return run


def from_autoencoder(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Run:
    """For variables to spare. With no spare latent variable, a map would fold, or drop a source.

    A spare one that is clearly in use stays, if the rows have a dimension for it: the sources would
    otherwise have to bend to do its work.
    """
    width = min(n_sources + max(n_sources // 2, 2), sample.n_variables)
    run = overcomplete(sample, held_out, width, effort, n_sources + MOST_SPARE)
    n_in_use = min(int((run.shares > IN_USE).sum()), int(intrinsic_dimension(sample.completed)))
    return narrowed(run, max(n_sources, n_in_use) if sample.known is None else n_sources, effort)


def narrowed(run: Run, n_latents: int, effort: Effort) -> Run:
    run = run.narrowed(n_latents)
    if run.known is not None:  # a proposal keeps to the known zeros, but does not look for them
        run = run.sparsest(effort)
    for stage in effort.settings.narrow:
        run = run.at_best_proposal(effort).trained(stage, effort)
    return run


def from_factor_analysis(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Run:
    """For a square table, whose rows lie on no surface: bend a linear model by degrees."""
    factors, stages = factor_analysis(sample, n_sources), effort.settings.bend
    linear = model_of(
        factors._replace(level=np.maximum(factors.level, stages[0].floors[0])), sample
    )
    model = replace(linear, decoder=linear.decoder.with_hidden_units(effort.rng))
    run = Run.of(model, sample, held_out, effort, linear.encoder(sample.completed.T).T)
    run = run.sparsest(effort)
    for stage in stages:
        run = run.trained(stage, effort).sparsest(effort)
    return run


def from_normal_scores(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Run:
    """For sensors that mostly rise or fall: make each Gaussian, and unmix them linearly.

    The other ways would bend such a mixing towards entries that are small only by luck. Spikes
    that add up linearly are not a sensor's curve, and stay as they are.
    """
    scores, stage = sample.as_normal_scores(), effort.settings.sharpen
    plain, factors = (factor_analysis(rows, n_sources) for rows in (sample, scores))
    is_closer = np.linalg.norm(plain.level) < np.linalg.norm(factors.level)
    if is_closer and np.median(kurtosis(sample.filled)) > SPIKY:
        scores, factors = sample, plain
    linear = likeliest_rotation(factors, scores, effort)
    latents = linear.encoder(scores.completed.T).T
    allowed = np.abs(linear.decoder.slopes) > SUPPORT_THRESHOLD / 2
    model = regressed_model(sample, latents, linear.prior, allowed, stage.share, effort)
    return Run.of(model, sample, held_out, effort, latents).trained(stage, effort)
