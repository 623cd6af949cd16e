"""A fit's `Columns` for changed sensors, so that a standardised row means what it did."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.preparation.columns import Columns
from nlica.preparation.outliers import LARGEST, inlier_bounds
from nlica.preparation.redundancy import SLIGHT, TOLERANCE, lost_noise
from nlica.uses.surprise import CONSTANT_UNIT
from nlica.uses.updating.cells import LEAST_VALUES
from nlica.uses.updating.sensors import Sensors

HOLDS = 0.9  # of the rows, in which a relation must hold


def in_fitted_units(rows: NDArray, columns: Columns, bounds: NDArray) -> NDArray:
    """The fitted columns, standardised, with a gap for a cell at one of the `bounds`."""
    values = _standardised(np.where((rows == bounds[:, None]).any(axis=0), np.nan, rows), columns)
    return values + lost_noise(values, columns.gains, columns.scale[columns.fitted])


def moved_columns(old: Columns, sensors: Sensors, rows: NDArray, names: list[str]) -> Columns:
    """`rows` are from `live_cells`. The ranges come to cover the old rows and the new."""
    centre, scale, fitted = old.centre.copy(), old.scale.copy(), old.fitted
    centre[fitted] += scale[fitted] * sensors.levels
    scale[fitted] *= sensors.gains
    # A copy or a total is worked out from the readings, and so moves with them.
    centre[old.set_aside] += old.gains[old.set_aside] @ sensors.levels
    gains = old.gains * sensors.gains
    values = _standardised(rows, replace(old, centre=centre, scale=scale))
    expansion = old.expansion.copy()
    for column in old.set_aside:
        parts = np.flatnonzero(abs(old.expansion[column]) > SLIGHT)
        errors = rows[:, column] - centre[column] - np.nan_to_num(values) @ gains[column]
        terms = np.c_[np.ones(len(rows)), values[:, parts]]
        is_whole = ~np.isnan(errors + terms.sum(axis=1))
        unit = old.scale[column] or CONSTANT_UNIT * (abs(centre[column]) or 1)
        change = _mended(terms[is_whole], errors[is_whole], TOLERANCE * unit)
        if change is None:
            was = f"followed exactly from {', '.join(repr(names[k]) for k in fitted[parts])}"
            raise InputError(
                f"{names[column]!r} {was if len(parts) else 'was constant'} in the fit, but varies "
                "on its own in the new rows: fit again, or leave its cells empty."
            )
        centre[column] += change[0]
        gains[column, parts] += change[1:]
        if len(parts):
            scale[column] *= np.linalg.norm(gains[column]) / np.linalg.norm(old.gains[column])
            expansion[column] = gains[column] / scale[column]
    stretch = np.divide(scale, old.scale, out=np.ones(len(scale)), where=old.scale > 0)

    def covering(earlier: NDArray, later: NDArray) -> NDArray:
        with np.errstate(over="ignore"):
            low, high = (centre + (earlier - old.centre) * stretch).clip(-LARGEST, LARGEST)
        return np.array([np.fmin(low, later[0]), np.fmax(high, later[1])])

    bounds = inlier_bounds(rows)
    bounds = covering(old.screen.bounds, np.where(abs(bounds) < LARGEST, bounds, np.nan))
    seen = covering(old.seen, np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)]))
    bounds[:, old.given], seen[:, old.given] = (
        old.screen.bounds[:, old.given],
        old.seen[:, old.given],
    )
    screen = replace(old.screen, bounds=bounds)
    return Columns(centre, scale, screen, seen, fitted, expansion, old.given)


def _mended(terms: NDArray, errors: NDArray, tolerance: float) -> NDArray | None:
    """The least that makes a relation hold again: nothing, a level, or all its terms."""
    nothing = np.zeros(terms.shape[1])
    if len(errors) < LEAST_VALUES:
        return nothing
    level = np.r_[np.median(errors), nothing[1:]]
    for change in (nothing, level, np.linalg.lstsq(terms, errors, rcond=None)[0]):
        if np.quantile(abs(errors - terms @ change), HOLDS) < 2 * tolerance:
            return change
    return None


def _standardised(rows: NDArray, columns: Columns) -> NDArray:
    fitted = columns.fitted
    return (rows[:, fitted] - columns.centre[fitted]) / columns.scale[fitted]
