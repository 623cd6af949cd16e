"""What the inputs do to sensors that have changed. A new gain scales their effects too."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.preparation.columns import Columns
from nlica.preparation.inputs.record import Inputs
from nlica.preparation.inputs.regression import regression_weights
from nlica.preparation.outliers import inlier_bounds, is_suspect
from nlica.stats.samples import some_of

NEAR = 0.25  # halves of an input's fitted range, past which its effect is a guess
MOST_ROWS, MOST_DIRECTIONS, LEAST_ROWS = 4000, 8, 50


def within_range(logged: NDArray, inputs: Inputs, names: list[str]) -> NDArray:
    """Blank where an input is new to the fit: its effect would be put down to the sensors."""
    is_new = inputs.excess(logged) > NEAR
    if is_new.any(axis=1).mean() > 1 / 2:
        name = names[inputs.columns[is_new.sum(axis=0).argmax()]]
        raise InputError(
            f"In most of the new rows, input {name!r} "
            "is such as the fit never saw: fit again, on the old rows and the new."
        )
    return np.where(is_new.any(axis=1, keepdims=True), np.nan, logged)


def with_new_gains(inputs: Inputs, logged: NDArray, columns: Columns) -> Inputs:
    """Each variable's effects, scaled to match the new rows if they show how."""
    rows = some_of(logged[~np.isnan(logged[:, inputs.columns]).any(axis=1)], MOST_ROWS)
    rows = np.where(is_suspect(rows, inlier_bounds(rows)), np.nan, rows)
    is_live = ((~np.isnan(rows)).sum(axis=0) >= LEAST_ROWS) & (columns.scale > 0)
    if not is_live.any():
        return inputs
    added = inputs.added(rows)
    errors = ((rows - added - columns.centre)[:, is_live]) / columns.scale[is_live]
    effects = (added - added.mean(axis=0))[:, is_live] / columns.scale[is_live]
    directions, sizes, _ = np.linalg.svd(effects, full_matrices=False)
    terms = np.c_[np.ones(len(rows)), (directions * sizes)[:, :MOST_DIRECTIONS] / len(rows) ** 0.5]
    changes = terms[:, 1:] @ regression_weights(terms, np.arange(terms.shape[1]) > 0, errors)[1:]
    gains = np.ones(len(is_live))
    gains[is_live] += (changes * effects).mean(axis=0) / ((effects**2).mean(axis=0) + 0.01)
    weights = np.vstack([inputs.weights[:1], inputs.weights[1:] * gains])
    sizes = abs(gains)[:, None]
    return replace(
        inputs, weights=weights, effects=inputs.effects * sizes, bends=inputs.bends * sizes
    )


def moved_inputs(inputs: Inputs, old: Columns, new: Columns) -> Inputs:
    """With each sensor's new level and gain."""
    stretch = np.divide(new.scale, old.scale, out=np.ones(len(old.scale)), where=old.scale > 0)
    weights = np.vstack([inputs.weights[0] + new.centre - old.centre, inputs.weights[1:]])
    factors = replace(inputs.factors, noise=inputs.factors.noise * stretch)
    return replace(inputs, weights=weights, factors=factors, reach=inputs.reach * stretch)
