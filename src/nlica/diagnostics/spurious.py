"""Spurious regression: series that wander go together by chance, however many rows they have.

The slope of one series on another rests on `N / (1 + 2 Σ ρₖ rₖ)` effective rows, where `ρ` and `r`
are the autocorrelations of the regressor and of the residual (Bartlett's formula). So a slow cause
behind quick noise keeps all its rows, and a random walk fitted to other walks keeps a handful.
"""

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.stats.samples import autocorrelations

LEAST_ROWS = 100  # effective ones, or half of a short table's
SPANS = (1, 4, 16, 64)  # rows, over which a change is taken
SURE = 4.5  # standard errors
MOST_VARIABLES = 16


def is_spurious(
    source: Float[NDArray, " row"],
    table: Float[NDArray, "row variable"],
    residuals: Float[NDArray, "row variable"],
    influence: Float[NDArray, " variable"],
) -> bool:
    """Whether most of a source's influence on the variables that it drives could be chance.

    A variable is beyond doubt if its slope rests on enough effective rows or, as where a sensor
    also drifts, if it changes along with another of them. The rows are in the table's order.
    """
    strongest = np.argsort(-influence)[:MOST_VARIABLES]
    rows = np.array([_effective_rows(source, residuals[:, variable]) for variable in strongest])
    is_sound = rows >= min(LEAST_ROWS, len(source) / 2)
    if not is_sound.all():
        is_sound |= _changes_with_another(table[:, strongest])
    return bool(np.average(is_sound, weights=influence[strongest] ** 2) < 1 / 2)


def _effective_rows(source: NDArray, residual: NDArray) -> float:
    pair = np.c_[source, residual][~np.isnan(residual)]
    return len(pair) / (1 + 2 * autocorrelations(pair).prod(axis=1).sum())


def _changes_with_another(table: NDArray) -> Bool[NDArray, " variable"]:
    """By the signs of the changes, so that a jump at a break in the log counts as one row."""
    is_linked = np.zeros((table.shape[1],) * 2, bool)
    for span in (span for span in SPANS if 2 * span < len(table)):
        changes = np.ma.masked_invalid(table[span:] - table[:-span])
        signs = np.sign(changes - np.ma.median(changes, axis=0)).filled(0)
        lagged = autocorrelations(signs)
        variances = np.abs(signs.T) @ np.abs(signs) * (1 + 2 * lagged.T @ lagged)
        is_linked |= np.abs(signs.T @ signs) > SURE * np.sqrt(variances)
    return is_linked.sum(axis=1) > is_linked.diagonal()
