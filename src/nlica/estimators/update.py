"""Following a plant that has changed. A sensor's new level and gain go into its standardisation,
so that the decoder, the sources and the calibration all mean what they did.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.estimators.changes import changes_frame, rejudged, standard_errors, told
from nlica.estimators.conclusion import table_model_of
from nlica.estimators.prepared import Prepared, prepare_under
from nlica.inference.posterior import map_estimate, scaled_errors
from nlica.jacobian.sparsity import support_of
from nlica.model.latent import LatentModel
from nlica.preparation.clock import gaps_in, times_on
from nlica.preparation.reading import Read, corrected
from nlica.preparation.rows import Rows
from nlica.preparation.sampling import readings_of
from nlica.search.candidates import with_dynamics
from nlica.stats.samples import some_of, standardised
from nlica.threads import one_blas_thread
from nlica.uses.calibration.covariates import drawn_covariates
from nlica.uses.calibration.transfer import transferred
from nlica.uses.calibration.views import drawn_sources
from nlica.uses.monitoring.runs import Runs
from nlica.uses.table_model import TableModel
from nlica.uses.updating.cells import live_cells, with_new_codes, without_stuck_sensors
from nlica.uses.updating.columns import in_fitted_units, moved_columns
from nlica.uses.updating.inputs import moved_inputs, with_new_gains, within_range
from nlica.uses.updating.reading import Reading
from nlica.uses.updating.sensors import Sensors, sensors_of

LEAST_ROWS = 100
MOST_ROWS, MOST_CELLS, ENOUGH_ROWS = 2000, 100_000, 500  # from which the sensors are judged
NOISIER = 1.2  # from which a calibration has to be corrected
UNEXPLAINED, MOST_UNEXPLAINED = 0.2, 0.3  # of a variable's variance, and of the variables
FARTHEST_SOURCE = 30.0


def update(estimator: Any, table: NDArray, clock: pd.Index | None) -> None:
    """Replace the fitted attributes of a `MixingICA`, and set its `changes_`."""
    with one_blas_thread():
        _update(estimator, table, clock)


def _update(estimator: Any, table: NDArray, clock: pd.Index | None) -> None:
    old, names, diagnostics = estimator.model_, estimator.variable_names_, estimator.diagnostics_
    _require_rows(len(np.unique(np.nan_to_num(some_of(table, 100 * LEAST_ROWS)), axis=0)))
    cells, known = (
        with_new_codes(old.cells, table, old.columns.given),
        estimator._wanted(estimator._levels).known,
    )
    times = None if clock is None else times_on(clock)
    logged = without_stuck_sensors(readings_of(table, cells, times), old.columns)
    if inputs := old.inputs:
        logged = within_range(logged, inputs, names)
        inputs = with_new_gains(inputs, logged, old.columns)
    readings = corrected(logged, cells, inputs)
    is_gap = None if clock is None else gaps_in(clock)
    chosen = Rows.of(readings, estimator._settings.most_rows, diagnostics.is_ordered, is_gap, None)
    rows = live_cells(readings[chosen.positions], old.columns)
    is_live = ~np.isnan(rows).all(axis=0)
    # The verdicts and the calibration speak of the sources' whole range, not of the new rows' part.
    usual = standardised(drawn_sources(old.baseline.quantiles, np.random.default_rng(0)))
    _require_witnesses(old.latent_model, usual, is_live[old.columns.fitted], diagnostics.names)
    sensors = _sensors(old, rows, known, names)

    columns = moved_columns(old.columns, sensors, rows, names)
    if inputs:
        readings = corrected(logged, cells, inputs := moved_inputs(inputs, old.columns, columns))
    read = Read(table, cells, inputs, readings, columns.given, [])
    prepared = prepare_under(read, names, columns, chosen, clock)
    model = sensors.model(old.latent_model)
    if model.noise.bounds is not None:  # a sensor is cut off at the same reading as before
        bounds = (old.cells.bounds - columns.centre)[:, columns.fitted]
        bounds = (bounds / columns.scale[columns.fitted]).astype(np.float32)
        model = replace(model, noise=replace(model.noise, bounds=bounds))
    latents = map_estimate(model, prepared.split.sample.table)
    new = table_model_of(prepared, _with_dynamics(model, prepared, latents), latents)
    if not old.baseline.is_assumed:
        new = _with_earlier_limits(new, old, table, is_live)

    quantities = old.quantities
    if sensors.slopes.any() or sensors.ratios.max() > NOISIER:
        quantities = transferred(
            quantities, old.latent_model, model, usual, drawn_covariates(inputs, len(usual))
        )
    estimator.model_ = new = replace(new, quantities=quantities)
    if (is_remixed := (columns.expansion != 0) @ sensors.slopes.any(axis=1)).any():
        jacobians = columns.expansion @ model.sampled_jacobians(usual[:, : model.n_sources])
        influence = np.sqrt((jacobians**2).mean(axis=0))
        estimator.influence_ = np.where(is_remixed[:, None], influence, estimator.influence_)
        is_open = is_remixed[:, None] & (True if known is None else np.isnan(known))
        estimator.support_ = np.where(is_open, support_of(influence), estimator.support_)
    latents = some_of(latents, ENOUGH_ROWS).astype(float)
    estimator.changes_ = changes = changes_frame(old, new, latents, is_live, names)
    diagnostics = rejudged(diagnostics, old, new, usual, estimator.support_)
    estimator.diagnostics_ = told(diagnostics, changes, sensors, new, latents)


def _with_earlier_limits(
    new: TableModel, old: TableModel, table: NDArray, is_live: NDArray
) -> TableModel:
    """An operating point or a pause that was healthy stays so, and a stuck sensor stays a fault."""
    runs = Runs.of(table, new.cells, old.runs).sparing(new.columns.given)
    runs = replace(runs, most_repeats=np.where(is_live, runs.most_repeats, old.runs.most_repeats))
    return replace(new, charts=new.charts.covering(old.charts, len(new.columns.fitted)), runs=runs)


def _sensors(old: TableModel, rows: NDArray, known: NDArray | None, names: list[str]) -> Sensors:
    """How they have changed, if these are enough rows of the same plant."""
    model, fitted = old.latent_model, old.columns.fitted
    values = in_fitted_units(rows, old.columns, old.cells.bounds)
    values = values[~np.isnan(values).all(axis=1)]
    _require_rows(len(values))
    values = some_of(values, min(max(MOST_CELLS // len(fitted), ENOUGH_ROWS), MOST_ROWS))
    may_drive = np.tile(np.arange(model.n_latents) < model.n_sources, (len(fitted), 1))
    if known is not None:  # behind a flow, a slope would reach every source
        may_drive[:, : model.n_sources] = (known[fitted] != 0) & (model.prior.flow is None)
    sensors, reading = sensors_of(model, values, may_drive)
    _require_same_plant(sensors, reading, [names[column] for column in fitted], values)
    return sensors


def _require_rows(count: int) -> None:
    if count < LEAST_ROWS:
        raise InputError(
            f"An update needs {LEAST_ROWS} different rows with readings, and there are {count}."
        )


def _require_witnesses(
    model: LatentModel, latents: NDArray, is_live: NDArray, names: list[str]
) -> None:
    known, known_by_all = (1 - standard_errors(model, latents, x) ** 2 for x in (is_live, True))
    if (is_unseen := 2 * known < known_by_all).any():
        raise InputError(
            f"The variables that show {names[is_unseen.argmax()]!r} are blank or stuck in the new "
            "rows: an update needs readings of every source."
        )


def _require_same_plant(
    sensors: Sensors, reading: Reading, names: list[str], values: NDArray
) -> None:
    is_live = ~np.isnan(values).all(axis=0)
    noise = np.median(reading.noise, axis=0) ** 2
    added = noise * (1 - sensors.ratios**-2)
    is_unexplained = added > UNEXPLAINED * (1 + added)
    n_strange = (is_unexplained | sensors.is_lost).sum()
    if n_strange > max(MOST_UNEXPLAINED * is_live.sum(), 1):
        raise InputError(
            f"The new rows are not of the fitted plant, or not healthy: {n_strange} of their "
            f"{is_live.sum()} variables no longer go with the others as they did. Fit again."
        )
    if np.sqrt(reading.mean**2 + reading.spread.diagonal()).max() > FARTHEST_SOURCE:
        raise InputError(
            "The new rows lie far outside the fitted range, as if all were in other units: "
            "convert them, or fit again."
        )
    if sensors.is_lost.any():
        raise InputError(
            f"{names[sensors.is_lost.argmax()]!r} no longer follows the other variables, or is "
            "reversed: mend it, leave its cells empty, or fit again."
        )


def _with_dynamics(model: LatentModel, prepared: Prepared, latents: NDArray) -> LatentModel:
    """Those of the new rows, if they are a log."""
    sample = prepared.split.sample
    if not sample.context.is_ordered:
        return model
    errors = scaled_errors(model, sample.table, model.predict(latents))
    # A sensor that comes back to life must not be expected to have no noise.
    is_dead = np.isnan(sample.table).all(axis=0)
    errors[:, is_dead] = np.random.default_rng(0).normal(size=(len(errors), is_dead.sum()))
    return with_dynamics(model, prepared.split, latents, errors)
