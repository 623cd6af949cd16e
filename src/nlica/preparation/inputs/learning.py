"""From a table to what its inputs do."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.jacobian.sparsity import support_of
from nlica.preparation.inputs.factors import Factors
from nlica.preparation.inputs.input import Input
from nlica.preparation.inputs.record import Inputs
from nlica.preparation.inputs.regression import completed, inflation, regression_weights
from nlica.preparation.inputs.scaling import factors_of
from nlica.preparation.inputs.terms import grouped_terms, scaling_terms_of
from nlica.preparation.outliers import inlier_bounds, is_suspect
from nlica.preparation.redundancy import TOLERANCE
from nlica.preparation.sample import LEAST_ROWS
from nlica.stats.samples import some_of

MOST_ROWS, ENOUGH_ROWS = 8000, 1000
ROWS_PER_TERM = 3
N_ROUNDS = 2
CHANCE = 3.0  # degrees of freedom, beyond those of its terms

Levels = Mapping[int, list]  # for each input's column, its words; none for a number


def inputs_of(readings: NDArray, levels: Levels, names: list[str]) -> Inputs:
    """A missing input is first taken at its average, and then as the last round infers it."""
    rows, columns = _chosen_rows(readings, levels, names), list(levels)
    is_known = ~np.isnan(rows[:, columns])
    each = [
        Input.of(k, levels[k], rows[own, k]) for k, own in zip(columns, is_known.T, strict=True)
    ]
    if len(rows) < max(LEAST_ROWS, ROWS_PER_TERM * sum(x.n_plain for x in each)):
        raise InputError(f"{len(rows):,} rows are too few to learn what so many inputs do.")
    filled, is_whole = rows.copy(), is_known.all(axis=1)
    is_sure = is_whole if is_whole.sum() >= ROWS_PER_TERM * LEAST_ROWS else np.ones(len(rows), bool)
    for _ in range(0 if is_whole.all() else N_ROUNDS):
        rough = _learned(each, filled, is_sure, is_rough=True)
        filled[:, columns] = rough.corrected(rows)[:, columns]
    return _learned(each, filled, is_sure | True, is_rough=False)


def _learned(each: list[Input], rows: NDArray, is_sure: NDArray, *, is_rough: bool) -> Inputs:
    """Only the rows whose inputs are sure show the factors. If rough, no input changes those."""
    least, greatest = np.fmin.reduce(rows), np.fmax.reduce(rows)
    varies = greatest > least
    varies[[x.column for x in each]] = False
    if not varies.any():
        raise InputError("Every column but the inputs is constant.")
    size = np.maximum(abs(least), abs(greatest))[varies]  # so that no square overflows
    centre, scale = np.nan_to_num(least), np.zeros(len(least))
    centre[varies] = np.nanmean(rows[:, varies] / size, axis=0) * size
    scale[varies] = np.nanstd(rows[:, varies] / size, axis=0) * size
    values = (rows[:, varies] - centre[varies]) / scale[varies]
    parts = grouped_terms(each, rows)
    sizes = [part.shape[1] for part in parts]
    terms, groups = np.hstack(parts), np.repeat(np.arange(len(parts)), sizes)
    # Few rows can show only the first groups, and the others get no weight.
    is_shown = np.cumsum(sizes)[groups] <= len(rows) / 2
    found = regression_weights(terms * is_shown, groups, values)
    errors = completed(values - terms @ found)
    left = np.maximum(errors[is_sure].std(axis=0), 1e-9)
    if not (is_left := left > TOLERANCE).any():
        raise InputError("Every column follows from the inputs, which leaves no source to find.")
    is_telling = is_sure & ~np.any([_is_rare(x, rows[:, x.column]) for x in each], axis=0)
    is_rough |= is_telling.sum() < ROWS_PER_TERM * LEAST_ROWS
    shown, n_broad = (is_sure, 0) if is_rough else (is_telling, sum(x.n_broad for x in each))
    scaling = scaling_terms_of(each, rows[shown])
    factors = factors_of(scaling, n_broad, (errors / left)[np.ix_(shown, is_left)])
    varying = np.flatnonzero(varies)[is_left]

    weights, noise = np.zeros((terms.shape[1], len(scale))), np.ones(len(scale))
    weights[:, varies], noise[varies] = found * scale[varies], left.clip(TOLERANCE) * scale[varies]
    noise[varying] *= factors.noise
    weights[0] += centre
    loadings = np.zeros((len(factors.loadings), len(scale), factors.loadings.shape[2]))
    log_gains = np.zeros((2, len(factors.log_gains), len(scale)))
    loadings[:, varying] = factors.loadings
    log_gains[:, :, varying] = factors.log_gains, factors.log_noise_gains
    reach = np.zeros((2, len(scale)))  # so an input, or a constant, has no say
    reach[:, varies] = inlier_bounds(errors).clip(-1e3, 1e3) * scale[varies]
    factors = Factors(loadings, log_gains[0], log_gains[1], noise)
    none = np.zeros((len(scale), len(each)))
    effects = none + scale[:, None]  # at most, so that no driven cell is taken for wild
    inputs = Inputs(each, weights, factors, reach, effects, none, none, none > 0)
    return _with_effects(inputs, rows, scale, errors, varies)


def _is_rare(x: Input, values: NDArray) -> NDArray:
    """The rows of a level whose mean takes up their errors, which would look like a low gain."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts[places] < LEAST_ROWS) & (len(counts) <= max(len(x.levels), len(x.knots)))


def _chosen_rows(readings: NDArray, levels: Levels, names: list[str]) -> NDArray:
    """With some of every level, however rare, and each number's extremes. A wild cell is a gap."""
    bounds = inlier_bounds(some_of(readings, MOST_ROWS))
    bounds[:, [column for column in levels if levels[column]]] = [[-np.inf], [np.inf]]
    is_useful, chosen = np.zeros(len(readings), bool), []
    for column, words in levels.items():
        values = readings[:, column]
        known = np.flatnonzero(~(np.isnan(values) | is_suspect(values, bounds[:, column])))
        if not len(known):
            raise InputError(f"Input {names[column]!r} has no values.")
        is_useful[known] = True
        chosen += [known[[values[known].argmin(), values[known].argmax()]]]
        chosen += [some_of(np.flatnonzero(values == k), 2 * LEAST_ROWS) for k in range(len(words))]
    chosen += [some_of(np.flatnonzero(is_useful), MOST_ROWS)]
    rows = readings[np.unique(np.concatenate(chosen))]
    return np.where(is_suspect(rows, bounds), np.nan, rows)


def _with_effects(
    inputs: Inputs, rows: NDArray, scale: NDArray, errors: NDArray, varies: NDArray
) -> Inputs:
    """Each input's effect is what the variables would lose without it."""
    chances = np.zeros_like(inputs.effects)
    chances[varies] = np.transpose([_chance(x, rows[:, x.column], errors) for x in inputs.each])
    corrected, units = inputs.corrected(some_of(rows, ENOUGH_ROWS)), np.where(scale, scale, 1)
    corrected = np.where(np.isnan(corrected), inputs.weights[0], corrected)
    whole, effects, bends = inputs.restored(corrected), [], []
    for x in inputs.each:
        effect = (whole - inputs.restored(corrected, [x.column])) / units
        plain = x.terms(corrected[:, x.column])[:, : x.n_plain]
        effects.append(effect.std(axis=0))
        bends.append((effect - plain @ np.linalg.lstsq(plain, effect)[0]).std(axis=0))
    shares = np.transpose(effects) ** 2
    total = ((whole - corrected) / units).var(axis=0).clip(max=1)
    explained = shares * (total / np.maximum(shares.sum(axis=1), 1e-12))[:, None]
    return replace(
        inputs,
        effects=np.transpose(effects * units),
        bends=np.transpose(bends * units),
        explained=explained,
        support=support_of(np.sqrt(explained)) & (explained > chances),
    )


def _chance(x: Input, values: NDArray, errors: NDArray) -> NDArray:
    """A share of each variable that an unrelated input would seldom explain."""
    terms = x.broad_terms(values)
    return (CHANCE + terms.shape[1]) * inflation(terms, errors) * errors.var(axis=0) / len(errors)
