"""How well the model, with its heavy tails, explains a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlica.model.mixing import Mixing
from nlica.model.noise import cell_energies
from nlica.model.posterior import Posterior
from nlica.preparation.columns import Columns
from nlica.uses.surprise import FARTHEST


def misfits(
    table: NDArray, rows: NDArray, posterior: Posterior, columns: Columns, mixing: Mixing
) -> NDArray:
    """About 1 for a usual row. A wild value had no say in the sources, but it counts here."""
    fitted = columns.fitted
    is_wild = columns.is_wild(table)[:, fitted]
    with np.errstate(over="ignore"):
        values = (table[:, fitted] - columns.centre[fitted]) / columns.scale[fitted]
    errors: Any = np.where(is_wild, values - posterior.fitted, 0).clip(-FARTHEST, FARTHEST)
    wild = cell_energies(errors, mixing.noise(posterior.fitted.T).T).sum(axis=1)
    n_seen = np.maximum((is_wild | ~np.isnan(rows)).sum(axis=1), 1)
    return np.sqrt(2 * np.maximum(posterior.surprise + wild, 0) / n_seen)
