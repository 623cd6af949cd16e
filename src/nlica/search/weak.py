"""Weak sources, which the starts take for noise, found in what the strong ones leave."""

import numpy as np
from numpy.typing import NDArray

from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.factors import count_factors
from nlica.search.linear import fit_linear
from nlica.search.plan import PLAN
from nlica.search.training import Fit


def with_weak_sources(fit: Fit, effort: Effort) -> Fit | None:
    """The fit with a further source for each factor of what it leaves, if there is any.

    They act linearly. Free to bend, they would blend differently wherever the strong ones stand.
    """
    mixing, most = fit.mixing, min(fit.sample.n_variables, PLAN.most_sources)
    errors = [_errors(mixing, rows.table, effort.rng) for rows in (fit.sample, fit.held_out)]
    scale = np.fmax(np.sqrt(np.nanmean(errors[0] ** 2, axis=0)), fit.sample.noise_floors)
    left, held_out = (Sample(own / scale, fit.sample.noise_floors / scale) for own in errors)
    count = min(count_factors(left, held_out), most - mixing.n_sources)
    if not count:
        return None
    weak = fit_linear(left, held_out, count, effort).mixing
    hint = np.c_[fit.sources, weak.encoder(left.filled.T).T]
    return fit.of_mixing(mixing.joined(weak, scale), hint).encoded(effort)


def _errors(mixing: Mixing, table: NDArray, rng: np.random.Generator) -> NDArray:
    """The sources took up part of the noise, which would correlate the rest. So it is put back."""
    found = mixing.infer(table)
    noise = mixing.noise(found.fitted.T).T * rng.standard_normal(table.shape)
    taken = mixing.infer(found.fitted + noise, found.sources).fitted - found.fitted
    errors = table - found.fitted + taken
    bound = np.quantile(np.nan_to_num(np.abs(errors)), 0.99, axis=0)  # a lost row is no source
    return np.clip(errors, -bound, bound)
