"""How well the model, with its heavy tails, explains a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import Posterior
from nlica.model.latent import LatentModel
from nlica.model.noise import TAIL, cell_energies
from nlica.preparation.columns import Columns
from nlica.uses.surprise import FARTHEST, breaches_of


def misfits(table: NDArray, posterior: Posterior, columns: Columns, model: LatentModel) -> NDArray:
    """About 1 for a usual row. An outlying cell had no say in the sources, but it counts here."""
    is_outlying, energies, _ = _outlying_cells(table, posterior, columns, model)
    n_seen = np.maximum((is_outlying | ~np.isnan(columns.standardise(table))).sum(axis=1), 1)
    return np.sqrt(2 * np.maximum(posterior.surprise + energies.sum(axis=1), 0) / n_seen)


def log_likelihoods(
    table: NDArray, posterior: Posterior, columns: Columns, model: LatentModel
) -> NDArray:
    """In the variables' own units, with the outlying cells and the broken relations."""
    is_outlying, energies, noise = _outlying_cells(table, posterior, columns, model)
    outlying = (is_outlying * (energies + np.log(noise * np.sqrt(2 * np.pi)))).sum(axis=1)
    breaches = breaches_of(table, columns)
    broken = (cell_energies(breaches, 1) * (np.abs(breaches) > TAIL)).sum(axis=1)
    is_seen = is_outlying | ~np.isnan(columns.standardise(table))
    units = is_seen @ np.log(columns.scale[columns.fitted])
    return posterior.log_likelihood - outlying - broken - units


def _outlying_cells(
    table: NDArray, posterior: Posterior, columns: Columns, model: LatentModel
) -> tuple[NDArray, NDArray, NDArray]:
    """Which fitted cells are outlying, their energies, and their noise."""
    fitted = columns.fitted
    is_outlying = columns.is_outlying_cell(table)[:, fitted]
    noise = model.noise_scales(posterior.predicted)
    with np.errstate(over="ignore"):
        values = (table[:, fitted] - columns.centre[fitted]) / columns.scale[fitted]
    errors: Any = np.where(is_outlying, values - posterior.predicted, 0).clip(-FARTHEST, FARTHEST)
    return is_outlying, cell_energies(errors, noise), noise
