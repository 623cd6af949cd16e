"""Each sensor's change, in the fit's standardised units:

    xᵢ = levelᵢ + gainᵢ · (fᵢ(s) + slopesᵢ·s + ratioᵢ · noiseᵢ)

The sensors that have kept still define the sources, and each mover is regressed on those. The
still ones then take up what errors they have left, by EM from no change at all, which ends at the
least change that fits. So nothing that the sources could explain is put down to a sensor.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.model.latent import LatentModel
from nlica.preparation.columns import LEAST_NOISE
from nlica.stats.samples import autocorrelations
from nlica.uses.updating.movers import LEAST_MOVE, movers_of
from nlica.uses.updating.reading import WILD, Reading, is_coarse, without_wild_cells

MOST_STEPS = 30
SETTLED = 0.01  # standard deviations of the noise
SURE = 4.0  # standard errors
USUAL_GAIN = 0.1  # the standard deviation of the change in a still sensor's gain
ADRIFT = 0.5  # the standard error of a source's zero, past which its old mean is a better guide
DOUBT = 0.02  # of a sensor's rows, which count as evidence that its noise is as it was
LEAST_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class Sensors:
    """The terms of the module's equation, and how they were found.

    Attributes:
        is_lost: Whether it should follow the others, but does not or goes the other way.
        doubles: For a mover, another sensor whose change would look just the same.
        unchecked: The sensors whose change would not show.
        doubt: The standard error of the sources' zero, against the fit's.
    """

    levels: Float[NDArray, " fitted"]
    gains: Float[NDArray, " fitted"]
    slopes: Float[NDArray, "fitted latent"]
    ratios: Float[NDArray, " fitted"]
    is_lost: Bool[NDArray, " fitted"]
    doubles: dict[int, int]
    unchecked: list[int]
    doubt: float

    def undone(self, rows: NDArray) -> NDArray:
        return (rows - self.levels) / self.gains

    def model(self, fitted: LatentModel) -> LatentModel:
        """That of rows whose levels and gains are undone."""
        noise, decoder = fitted.noise, fitted.decoder
        level = np.maximum(np.exp(noise.log_level), noise.floor) * self.ratios
        slopes = (decoder.slopes + self.slopes).astype(np.float32)
        noise = replace(noise, log_level=np.log(level).astype(np.float32))
        return replace(fitted, decoder=replace(decoder, slopes=slopes), noise=noise)


def sensors_of(
    model: LatentModel, rows: NDArray, may_drive: Bool[NDArray, "fitted latent"]
) -> tuple[Sensors, Reading]:
    """From rows in the fit's standardised units. A column of gaps stays as it is."""
    zeros = np.zeros(rows.shape[1])
    sensors = Sensors(zeros, zeros + 1, 0.0 * may_drive, zeros + 1, zeros > 0, {}, [], 0.0)
    movers, reading = movers_of(model, rows)
    variances = np.median(reading.covariances, axis=0).diagonal()[: model.n_sources]
    doubt = movers.drift * np.sqrt(variances.max())
    if doubt > ADRIFT:
        sensors = replace(sensors, levels=_means(rows, 1.0 * ~np.isnan(rows)))
        movers, reading = movers_of(model, sensors.undone(rows))
    sensors = replace(
        sensors, doubles=movers.doubles, unchecked=movers.unchecked, doubt=min(doubt, ADRIFT)
    )
    is_mover = np.isin(np.arange(len(zeros)), movers.found)
    sensors, reading = _settled(sensors, model, np.where(is_mover, np.nan, rows), reading)
    for mover in np.flatnonzero(is_mover).tolist():
        _regress(sensors, mover, rows[:, mover], reading, may_drive[mover])
    if not is_mover.any() or sensors.is_lost.any():
        return sensors, reading
    whole = Reading.of(sensors.model(model), sensors.undone(rows))
    return _settled(sensors, model, rows, replace(whole, mean=reading.mean, spread=reading.spread))


def _settled(
    sensors: Sensors, model: LatentModel, rows: NDArray, reading: Reading
) -> tuple[Sensors, Reading]:
    """With the level, gain and noise of each sensor that has values in these rows."""
    is_heard = ~np.isnan(without_wild_cells(sensors.undone(rows), reading.predicted))
    rows, counts, start = np.where(is_heard, rows, np.nan), is_heard.sum(axis=0), sensors.gains
    plain = np.median(model.noise_scales(reading.predicted), axis=0)
    floors = np.maximum(model.noise.floor, LEAST_NOISE * np.sqrt(len(plain)))
    least = np.maximum(floors / plain, is_coarse(rows)).clip(LEAST_RATIO, 1)
    for _ in range(MOST_STEPS):
        undone = sensors.undone(rows)
        reading = reading.again(sensors.model(model), undone)
        errors, weights = np.nan_to_num(undone - reading.predicted), is_heard / reading.noise**2
        middle, shifts = _means(reading.predicted, weights), _means(errors, weights)
        signal, errors = reading.predicted - middle, (errors - shifts) * is_heard
        # Slow errors are few errors, and may go with a slow source by chance.
        shares = _independent_shares(errors)
        score = shares * (weights * (errors * signal - reading.variances)).sum(axis=0)
        information = shares * (weights * (signal**2 + reading.variances)).sum(axis=0)
        prior = USUAL_GAIN**-2
        growth = (score - prior * np.log(sensors.gains / start)) / (information + prior)
        growth = growth.clip(-1 / 2, 1 / 2)
        # An error shows only that part of the noise which the sources have not soaked up.
        squares = (weights * (errors - growth * signal) ** 2).sum(axis=0)
        shown = counts - (weights * reading.variances).sum(axis=0)
        doubted = DOUBT * counts + 1
        factors = np.sqrt((squares + doubted / sensors.ratios**2) / (shown + doubted))
        sensors = replace(
            sensors,
            levels=sensors.levels + sensors.gains * (shifts - growth * middle),
            gains=sensors.gains * (1 + growth),
            ratios=np.maximum(sensors.ratios * factors / (1 + growth), least),
        )
        moves = np.sqrt(_means((shifts + growth * signal) ** 2 * weights, 1.0 * is_heard))
        if max(moves.max(), abs(np.log(factors) * (sensors.ratios > least)).max()) < SETTLED:
            break
    return sensors, reading


def _regress(
    sensors: Sensors, mover: int, values: NDArray, reading: Reading, may_drive: NDArray
) -> None:
    """Write its terms: a level, then a gain, then slopes, each only if the rows bear it out."""
    is_seen = ~np.isnan(values)
    values, predicted = values[is_seen], reading.predicted[is_seen, mover]
    noise, variances = reading.noise[is_seen, mover], reading.variances[is_seen, mover]
    expected = np.sqrt(noise**2 + variances)
    terms = np.c_[np.ones(len(values)), predicted, reading.coordinates[is_seen][:, may_drive]]
    # Where the sources hardly move, the rows say nothing of how a sensor responds to them.
    is_roused = predicted.std() > 2 * np.median(expected)
    changes, errors = _robust_fit(terms[:, :1], values - predicted, expected)
    for count in (2, terms.shape[1]) if is_roused else ():
        other, left = _robust_fit(terms[:, :count], values - predicted, expected)
        gain = (_deviation(errors) / max(_deviation(left), 1e-9)) ** 2 - 1
        n_independent = len(left) * _independent_shares(left[:, None])[0]
        if gain > max(LEAST_MOVE**2, (SURE**2 + 2 * count) / n_independent):
            changes, errors = other, left
    level, more, *slopes = np.r_[changes, np.zeros(terms.shape[1] - len(changes))]
    gain, fitted = 1 + more, predicted + terms[:, : len(changes)] @ changes
    if any(slopes):  # under a line, a gain is one more blend of the slopes
        gain = np.polyfit(predicted, fitted, 1)[0]
        slopes = np.linalg.lstsq(
            np.delete(terms, 1, axis=1), fitted - gain * predicted, rcond=None
        )[0]
        level, slopes = slopes[0], slopes[1:]
        errors = errors + (fitted - level - gain * predicted - terms[:, 2:] @ slopes) / expected
    if is_roused and gain * predicted.std() < _deviation(errors * expected) / 4:
        sensors.is_lost[mover] = True
        return
    left = _deviation(errors * expected / noise / gain) ** 2 - np.median(variances / noise**2)
    sensors.levels[mover], sensors.gains[mover] = level, gain
    sensors.slopes[mover, may_drive] = np.divide(slopes, gain)
    # Where the prediction is rougher than the sensor, what is left is known only so well.
    slack = SURE * np.median((expected / noise) ** 2) * np.sqrt(2 / len(values))
    sensors.ratios[mover] = np.sqrt(max(left, slack)) if abs(left - 1) > slack else 1


def _robust_fit(terms: NDArray, values: NDArray, scales: NDArray) -> tuple[NDArray, NDArray]:
    """The coefficients without the wild values, and the errors over their scales; 0 if wild."""
    terms, values = terms / scales[:, None], values / scales
    errors = values - terms[:, 0] * np.median(values / terms[:, 0])
    for _ in range(3):
        is_kept = abs(errors) <= WILD * np.median(abs(errors))
        coefficients = np.linalg.lstsq(terms[is_kept], values[is_kept], rcond=1e-6)[0]
        errors = values - terms @ coefficients
    return coefficients, errors * is_kept


def _deviation(errors: NDArray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _independent_shares(errors: NDArray) -> NDArray:
    """Of each column's rows, as evidence of a mean."""
    return 1 / (1 + 2 * autocorrelations(errors).sum(axis=0))


def _means(values: NDArray, weights: NDArray) -> NDArray:
    return (np.nan_to_num(values) * weights).sum(axis=0) / weights.sum(axis=0).clip(min=1e-300)
