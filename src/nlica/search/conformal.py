"""A model whose sources have independent influences everywhere (Proposition 3 of the paper).

Beyond two dimensions, every map that keeps angles is a Möbius map. That has few parameters, so it
is fitted directly. If it explains the curvature that a free network found, it takes its place.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.stats import multivariate_normal

from nlica.errors import FitError, InputError
from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.moebius.fit import MoebiusMixing, fit_moebius
from nlica.preparation.sample import Sample, Split
from nlica.progress import Progress
from nlica.search.candidates import Candidate, everything, finished
from nlica.search.effort import Effort
from nlica.search.factors import ITERATIONS
from nlica.search.regression import regressed_model
from nlica.search.shares import halves

NEARLY = 0.75


def conformal_candidate(
    linear: Candidate, nonlinear: Candidate, split: Split, effort: Effort
) -> Candidate | None:
    """One with as many sources as the `nonlinear` model, if it gains nearly what that does."""
    n_sources, objective = nonlinear.model.n_sources, effort.settings.objective
    if n_sources < 2 or split.sample.known is not None:
        return None
    with suppress(InputError, FitError):  # the first, if one variable's unit dwarfs the others'
        moebius, rows = _moebius(split.train, n_sources), _in_common_unit(split.held_out)
        log_likelihoods = moebius.log_likelihood(rows) + np.log(split.sample.units).sum()
        gaussian = multivariate_normal(
            split.train.mean, split.train.covariance, allow_singular=True
        )
        gain = np.mean(log_likelihoods - gaussian.logpdf(split.held_out.completed))
        wanted = abs(nonlinear.scored.log_likelihood - linear.scored.log_likelihood)
        if not gain > max(NEARLY * wanted, objective.flow_weight):
            return None
        parts = [split.train, *halves(split.train, 2)]
        tasks = [partial(_regressed, part, n_sources) for part in parts]
        model, *refits = effort.in_parallel("Trying orthogonal influences", 1, tasks)
        candidate = finished(model, split, everything(model), n_sources, objective)
        latents = [map_estimate(refit, split.held_out.table) for refit in refits]
        scored = objective.given_refits(candidate.scored, latents)
        return replace(
            nonlinear,
            scored=scored,
            posterior=candidate.posterior,
            refits=refits,
            refit_share=1 / 2,
        )
    return None


def _regressed(sample: Sample, n_sources: int, effort: Effort) -> LatentModel:
    """It is not trained on the likelihood, under which its sources would be free to drift."""
    latents = _moebius(sample, n_sources).inverse(_in_common_unit(sample))
    allowed = np.ones((sample.n_variables, n_sources))
    return regressed_model(sample, latents, Prior.normal(n_sources), allowed, 1 / 2, effort)


def _moebius(sample: Sample, n_sources: int) -> MoebiusMixing:
    start = np.zeros((1, n_sources))
    return fit_moebius(_in_common_unit(sample), start, ITERATIONS, 1, Progress())[0]


def _in_common_unit(sample: Sample) -> NDArray:
    """A scale for each variable would spoil the right angles."""
    return sample.completed * sample.units
