"""A `LatentModel` in time. Tables are standardised, (row, variable), with the oldest row first.

    x(t) = f(s(t)) + σ(t) · (b(t) + white noise)

Each of the prior's components `u`, where `s = R^½ u`, and each variable's slow noise `b`, is a sum
of `Processes`. With `f` linearised, this is the model of `kalman.py`.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import NDArray

from nlica.inference.kalman import Evidence, Jitter, State, forecasts, smoothed_sums
from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.model.noise import TAIL, Residuals
from nlica.model.processes import Processes, variances_by_time_scale

BLOCK_CELLS = 4_000_000  # of the largest array
MOST_SLOW = 24  # variables whose slow noise is in the state, the cube of whose size a row costs
LEAST_SLOW = 0.05  # of a variable's noise, for a place in the state
LEAST_WHITE = 0.01  # of a variable's noise, which keeps a reading from being exact
LEAST_RELIABILITY = 0.01
PROBES = 256
ITERATIONS = 6


class Forecast(NamedTuple):
    """Of each row from those before it, and the `state` from which the next rows go on."""

    innovations: Float[NDArray, "row variable"]
    variances: Float[NDArray, "row variable"]
    state: State


class Linearised(NamedTuple):
    """`values = design @ (u, b) + white noise` of these `variances`, in the active cells."""

    values: Float[NDArray, "row variable"]
    design: Float[NDArray, "row variable column"]
    variances: Float[NDArray, "row variable"]
    is_active: Bool[NDArray, "row variable"]

    def evidence(self, elapsed: NDArray) -> Evidence:
        weighted = (self.design * (self.is_active / self.variances)[..., None]).mT
        return Evidence(elapsed, weighted @ self.design, _times(weighted, self.values))


@dataclass(frozen=True, eq=False)
class StateSpace:
    """`elapsed` is the time since the row before, in steps of the dynamics; infinite at a break.

    Attributes:
        processes: Those of the latent variables, and then of the `slow` variables' noise.
        noise: Each variable's noise over `σ`: its variance as white noise, and at each time scale.
    """

    model: LatentModel
    processes: Processes
    noise: Float[NDArray, "variable scale"]
    slow: Int[NDArray, " slow"]

    @classmethod
    def of(cls, model: LatentModel) -> "StateSpace | None":
        """None if the fitted rows had no order.

        The stored dynamics are those of each row's own estimate, `w s + √(w (1 − w)) e`, where
        `1 − w` is its posterior variance. That shrinkage and that white noise are taken out again.
        """
        of_latents, of_noise = model.prior.dynamics, model.noise.dynamics
        if not (of_latents and of_noise and of_latents.is_ordered):
            return None
        shown = _reliabilities(model.whitened())
        latents = variances_by_time_scale(of_latents) * of_latents.deviations[:, None] ** 2
        latents[:, 0] = np.maximum(latents[:, 0] - shown * (1 - shown), 0)
        latents /= shown[:, None] ** 2
        latents[:, 0] += ~latents.any(axis=1)
        noise = variances_by_time_scale(of_noise)
        noise[:, 0] = np.maximum(noise[:, 0], LEAST_WHITE)
        shares = 1 - noise[:, 0] / noise.sum(axis=1)
        slow = np.argsort(-shares)[: min(MOST_SLOW, (shares > LEAST_SLOW).sum())]
        return cls(model, Processes.of(np.vstack([latents, _slow_part(noise[slow])])), noise, slow)

    @classmethod
    def in_white_noise(cls, model: LatentModel, time_scales: NDArray) -> "StateSpace":
        """With one process for each latent variable."""
        processes = Processes(np.arange(model.n_latents), np.ones(model.n_latents), time_scales)
        return cls(model, processes, np.ones((len(model.noise.floor), 1)), np.empty(0, int))

    def filter(self, table: NDArray, elapsed: NDArray, state: State | None = None) -> Forecast:
        """The extended Kalman filter, with `f` linearised at each row's own mode.

        A log gives the same forecasts whole or in pieces. A gap's innovation is NaN.
        """
        state = state or State.stationary(self.processes)
        modes, (innovations, variances) = self.modes(table), np.empty((2, *table.shape))
        summation = self.processes.summation(self.model.n_latents + len(self.slow)).T
        for rows in self._blocks(table):
            local = self._linearised(table[rows], modes[rows], modes[rows])
            ahead, state = forecasts(self.processes, state, local.evidence(elapsed[rows]))
            design = local.design @ summation
            innovations[rows] = local.values - _times(design, ahead.mean)
            variances[rows] = (design @ ahead.covariance * design).sum(axis=2) + local.variances
        return Forecast(np.where(np.isnan(table), np.nan, innovations), variances, state)

    def smooth(self, table: NDArray, elapsed: NDArray) -> Float[NDArray, "row latent"]:
        """The iterated extended Kalman smoother. Whole steps would circle, so it takes halves."""
        modes = self.modes(table)
        latents = self.solve(table, elapsed, modes, modes)
        if not self.model.is_linear or self.model.noise.bounds is not None:
            for _ in range(ITERATIONS - 1):
                latents = (latents + self.solve(table, elapsed, modes, latents)) / 2
        return latents

    def solve(
        self,
        table: NDArray,
        elapsed: NDArray,
        modes: NDArray,
        *points: NDArray,
        jitter: Jitter | None = None,
    ) -> Float[NDArray, "row latent"]:
        """The posterior mean, or with `jitter` a draw, with `f` linearised over these points."""

        def evidence_of(rows: slice) -> Evidence:
            local = self._linearised(table[rows], modes[rows], *(point[rows] for point in points))
            return local.evidence(elapsed[rows])

        sums = smoothed_sums(self.processes, evidence_of, self._blocks(table), jitter)
        return self.model.prior.coloured(sums[:, : self.model.n_latents])

    def fill(self, table: NDArray, elapsed: NDArray) -> Float[NDArray, "row variable"]:
        """What each gap would have read: `f(s)`, and the variable's slow noise around it."""
        latents = self.smooth(table, elapsed)
        filled = np.vstack([self.model.predict(latents[rows]) for rows in self._blocks(table)])
        scales = self.model.noise_scales(filled).T
        residuals = Residuals(self.model.noise, table.T, filled.T, scales)
        for column in np.flatnonzero(np.isnan(table).any(axis=0) & self.noise[:, 1:].any(axis=1)):
            errors = residuals.errors[column, :, None] / scales[column, :, None]
            variances = self.noise[column, 0] + _excess(errors)
            is_active, design = residuals.is_active[column, :, None], np.ones((len(table), 1, 1))
            evidence = Linearised(errors, design, variances, is_active).evidence(elapsed)
            processes = Processes.of(_slow_part(self.noise[[column]]))
            slow = smoothed_sums(processes, partial(Evidence.of_rows, evidence), [slice(None)])
            filled[:, column] += scales[column] * slow[:, 0]
        return filled

    def modes(self, table: NDArray) -> Float[NDArray, "row latent"]:
        """Of each row alone."""
        return map_estimate(self.model, table).astype(float)

    def _linearised(self, table: NDArray, modes: NDArray, *points: NDArray) -> Linearised:
        """Only its own row can discount a cell, or a sudden event would pass for bad cells."""
        model, n_latents = self.model, self.model.n_latents
        alone = model.predict(modes)
        scales = model.noise_scales(alone)
        white = self.noise.sum(axis=1)
        white[self.slow] = self.noise[self.slow, 0]
        excess = _excess(Residuals(model.noise, table.T, alone.T, scales.T).errors.T / scales)
        latents, predicted, jacobians = (
            np.mean([function(point) for point in points], axis=0)
            for function in (np.asarray, model.predict, model.jacobians)
        )
        residuals = Residuals(model.noise, table.T, predicted.T, scales.T)
        design = np.zeros((*table.shape, n_latents + len(self.slow)))
        design[..., :n_latents] = model.prior.coloured(jacobians)
        design[:, self.slow, n_latents + np.arange(len(self.slow))] = scales[:, self.slow]
        values = residuals.errors.T + _times(jacobians, latents)
        return Linearised(values, design, scales**2 * (white + excess), residuals.is_active.T)

    def _blocks(self, table: NDArray) -> list[slice]:
        size, hidden = len(self.processes), self.model.decoder.readout.shape[1]
        step = max(BLOCK_CELLS // (max(size, hidden) * max(size, table.shape[1])), 1)
        return [slice(start, start + step) for start in range(0, len(table), step)]


def _reliabilities(model: LatentModel) -> Float[NDArray, " latent"]:
    """The share of each latent variable's variance that a usual row shows."""
    probes = np.random.default_rng(0).standard_normal((PROBES, model.n_latents))
    whitened = model.jacobians(probes) / model.noise_scales(model.predict(probes))[..., None]
    covariances = np.linalg.inv(whitened.mT @ whitened + np.eye(model.n_latents))
    return np.maximum(1 - np.diag(covariances.mean(axis=0)), LEAST_RELIABILITY)


def _slow_part(variances: Float[NDArray, "column scale"]) -> NDArray:
    return variances * (np.arange(variances.shape[1]) > 0)


def _excess(errors: NDArray) -> NDArray:
    """The variance that the noise's tails add to a cell with this error, both over `σ`."""
    return np.maximum((errors / TAIL) ** 2 - 1, 0)


def _times(matrices: NDArray, vectors: NDArray) -> NDArray:
    return (matrices @ vectors[..., None])[..., 0]
