"""The linear factors of what a nonlinear model leaves: weak sources, and shared noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import infer
from nlica.model.latent import LatentModel
from nlica.model.noise import Residuals
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.factors import count_factors, with_private_factors
from nlica.search.linear import sparsest_model
from nlica.search.run import Run


class Grown(NamedTuple):
    """A run, and whether held-out errors chose any of its factors, as no private one is."""

    run: Run
    is_proven: bool


def with_residual_factors(run: Run, effort: Effort) -> Grown:
    """With a further latent variable for each factor of its errors, or else the same run.

    They act linearly. Free to bend, they would blend differently wherever the strong ones stand.
    Their shapes are no evidence for a rotation, since the errors' sizes follow the strong ones too.
    """
    settings, floors = effort.settings, run.sample.noise_floors
    errors = [
        _errors(run.model, rows.table, hint, effort.rng)
        for rows, hint in ((run.sample, run.latents), (run.held_out, run.scored.latents))
    ]
    scale = np.fmax(np.sqrt(np.nanmean(errors[0] ** 2, axis=0)), floors)
    train, held_out = (Sample(table / scale, floors / scale) for table in errors)
    most = min(run.sample.n_variables, settings.most_latents) - run.model.n_latents
    most = min(most, settings.most_residual_factors)
    shared = count_factors(train, held_out, settings.objective.latent_weight, most)
    factors = with_private_factors(shared, train, most, scale)
    if not factors.loadings.size:
        return Grown(run, is_proven=False)
    linear = sparsest_model(factors, train, effort)
    hint = np.c_[run.latents, linear.encoder(train.filled.T).T]
    joined = run.with_model(run.model.joined(linear, scale), hint)
    return Grown(joined.encoded(effort, settings.encoder_shares[1]), bool(shared.loadings.size))


def _errors(model: LatentModel, table: NDArray, hint: NDArray, rng: np.random.Generator) -> NDArray:
    """The sources took up part of the noise, which would correlate the rest. So it is put back."""
    found = infer(model, table, hint, 0)
    scales = model.noise_scales(found.predicted)
    simulated = found.predicted + scales * rng.standard_normal(table.shape)
    taken = infer(model, simulated, found.latents, 0).predicted - found.predicted
    residuals = Residuals(model.noise, table.T, found.predicted.T, scales.T)
    errors = np.where(residuals.is_measured, residuals.errors, np.nan).T + taken
    bound = np.quantile(np.nan_to_num(np.abs(errors)), 0.99, axis=0)  # a lost row is no source
    return np.clip(errors, -bound, bound)
