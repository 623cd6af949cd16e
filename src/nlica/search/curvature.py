"""A quick look for any sign that a mixing is not linear, before paying for a nonlinear fit."""

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.sample import Sample
from nlica.stats.samples import standardised

SPLITS = 4
MOST_ROWS = 8192
MOST_COMPONENTS = 24
FEW_VARIABLES, MANY_VARIABLES = 12, 48
NEIGHBOURHOODS = 3
RIDGE_ROWS = 30.0


def curvature(sample: Sample) -> float:
    """The share of held-out error that curves remove, when some variables predict the others.

    Skewed or few-valued noise, which flatters a nonlinear likelihood, predicts nothing.
    Very many variables predict each other linearly however curved they are, so a few are tried too.
    Behind many sources, a few at random share nothing, so some that move together are also tried.
    """
    rng = np.random.default_rng(0)  # the kind of mixing must not hang on the seed
    if sample.n_variables <= 2 * FEW_VARIABLES:
        return _gain(sample, rng)
    groups = [rng.permutation(sample.n_variables)[:FEW_VARIABLES]]
    if sample.n_variables > MANY_VARIABLES:
        likeness = np.abs(sample.covariance[groups[0][:NEIGHBOURHOODS]])
        groups += list(np.argsort(-likeness)[:, :FEW_VARIABLES])
    whole = _gain(sample, rng)
    few, *near = (_gain(sample.of_variables(group), rng) for group in groups)
    return max(whole, few, float(np.median(near or [0])))


def _gain(sample: Sample, rng: np.random.Generator) -> float:
    held_out, train = sample.at_most(MOST_ROWS, rng).split(0.25, rng)
    table = np.vstack([train.completed, held_out.completed]).astype(float)
    is_seen = ~np.isnan(held_out.table)
    gains = []
    order = rng.permutation(train.n_variables)
    for targets in np.array_split(order, min(SPLITS, len(order))) if len(order) > 1 else ():
        inputs = np.setdiff1d(order, targets)
        linear = np.c_[np.ones(len(table)), table[:, inputs]]
        left = _errors(linear, table[:, targets], len(train), 1e-3)
        curves = _errors(linear, _curves(table[:, inputs], len(train)), len(train), 1e-3)
        errors = [left, _errors(curves, left, len(train), RIDGE_ROWS)]
        before, after = (
            (error[len(train) :] ** 2 * is_seen[:, targets]).mean(axis=0) + 1e-4 for error in errors
        )
        gains += list(1 - after / before)
    return float(np.mean(gains)) if gains else 0.0


def _curves(inputs: NDArray, n_train: int) -> NDArray:
    """Products and bends of the leading principal components, as many as the rows can carry."""
    count = min(MOST_COMPONENTS, int(np.sqrt(n_train / 8)))
    axes = np.linalg.eigh(inputs.T @ inputs)[1][:, ::-1][:, :count]
    scores = np.clip(standardised(inputs @ axes), -4, 4)
    first, second = np.triu_indices(scores.shape[1])
    originals = inputs if inputs.shape[1] <= 2 * count else scores
    return np.c_[scores[:, first] * scores[:, second], np.tanh(2 * originals), np.abs(originals)]


def _errors(inputs: NDArray, targets: NDArray, n_train: int, ridge: float) -> NDArray:
    gram = inputs[:n_train].T @ inputs[:n_train] + ridge * np.eye(inputs.shape[1])
    return targets - inputs @ np.linalg.solve(gram, inputs[:n_train].T @ targets[:n_train])
