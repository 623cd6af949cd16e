"""The same search under a linear decoder, in NumPy: it is done before JAX would have compiled."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nlica.inference.laplace import clipped, energy, log_marginal, variances_of
from nlica.inference.modes import Modes, ModeSearch, annealed, joined
from nlica.model.encoder import Encoder
from nlica.model.noise import TAIL, Residuals

CHUNK_CELLS = 150_000  # of the largest array, which then stays in the processor's cache
CHORD_STEPS = 6
CONVERGED = 1e-3  # a step, in standard deviations of a source
NEGLIGIBLE_SHIFT = 0.1  # of a mode, in standard errors
FAR_SOURCE = 4.5  # from which the room for events counts


class LinearModeSearch(ModeSearch):
    def descend(self, table: NDArray, start: NDArray, extra_noise: float, n_steps: int) -> Modes:
        """The chord method serves most rows. The others take Gauss-Newton steps."""
        latents, has_converged = self._by_chunks(self._chord, table, start)
        rows = np.flatnonzero(~has_converged)
        latents[rows] = start[rows]
        for index in range(n_steps):
            if not len(rows):
                break
            extra, before = annealed(extra_noise, index, n_steps), latents[rows]
            (after,) = self._by_chunks(partial(self._step, extra_noise=extra), table[rows], before)
            latents[rows] = after
            rows = rows if extra else rows[abs(after - before).max(axis=1) > CONVERGED]
        return Modes(*self._by_chunks(self.joint.modes_at, table, latents))

    def laplace(self, table: NDArray, latents: NDArray) -> tuple[NDArray, ...]:
        return self._by_chunks(self._laplace, table, latents)

    def guess(self, encoder: Encoder, filled: NDArray) -> NDArray:
        return encoder(filled.T).T

    def closed_form(self, table: NDArray) -> tuple[NDArray, NDArray]:
        """It serves a row with no gap and no odd cell, if the noise is constant.

        The sources must be Gaussian, or measured far more closely than their shapes' finest detail.
        """
        decoder, noise, shapes = self.joint
        sharpness = shapes.scales.min(axis=1) ** -2 - 1
        shifts = np.r_[np.diag(self._usual_covariance) * sharpness, 2 * abs(noise.growth)]
        if shifts.max() > NEGLIGIBLE_SHIFT or noise.bounds is not None:
            return super().closed_form(table)
        level, errors = self._usual_level, (table - decoder.offset).T
        latents = self._usual_covariance @ (decoder.slopes / level**2).T @ errors
        errors = (errors - decoder.slopes @ latents) / level
        is_plain = (abs(errors) < TAIL).all(axis=0) & (abs(latents) < FAR_SOURCE).all(axis=0)
        return latents.T, is_plain

    def _by_chunks(self, task: Callable, table: NDArray, latents: NDArray) -> tuple[NDArray, ...]:
        cells = max(self.joint.shapes.means.size, table.shape[1], latents.shape[1] ** 2)
        size = 16 * max(CHUNK_CELLS // cells // 16, 2)
        pieces = [
            task(*(np.ascontiguousarray(x[start : start + size].T) for x in (table, latents)))
            for start in range(0, max(len(table), 1), size)
        ]
        return tuple(map(joined, zip(*pieces, strict=True)))

    def _laplace(self, table: NDArray, latents: NDArray) -> tuple[NDArray, ...]:
        residuals = self.joint.residuals(table, self.joint.decoder(latents))
        precision = self._precision_and_descent(latents, residuals)[0]
        variances = variances_of(self.root, np.linalg.inv(precision))
        log_volume = len(latents) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]
        energies = energy(self.joint.shapes, latents, residuals)
        return variances, log_marginal(energies, residuals, log_volume)

    def _step(self, table: NDArray, latents: NDArray, extra_noise: float) -> tuple[NDArray]:
        residuals = self.joint.residuals(table, self.joint.decoder(latents), extra_noise)
        precision, descent = self._precision_and_descent(latents, residuals)
        step = np.linalg.solve(precision, descent.T[:, :, None])[:, :, 0].T.copy()
        here = energy(self.joint.shapes, latents, residuals)
        return (self.joint.line_search(table, latents, step, residuals.scales, here),)

    def _precision_and_descent(
        self, latents: NDArray, residuals: Residuals
    ) -> tuple[NDArray, NDArray]:
        gradient, curvature = self.joint.shapes.gradient_and_curvature(latents)
        precision = np.tensordot((weights := residuals.weights).T, self._products, 1)
        np.einsum("rjj->jr", precision)[:] += curvature
        return precision, gradient + self.joint.decoder.slopes.T @ (weights * residuals.errors)

    @cached_property
    def _products(self) -> NDArray:
        return self.joint.decoder.slopes[:, :, None] * self.joint.decoder.slopes[:, None]

    @cached_property
    def _usual_level(self) -> NDArray:
        return self.joint.noise(self.joint.decoder.offset[:, None])

    @cached_property
    def _usual_covariance(self) -> NDArray:
        whitened = self.joint.decoder.slopes / self._usual_level
        precision = whitened.T @ whitened + np.eye(whitened.shape[1], dtype=whitened.dtype)
        return np.linalg.inv(precision)

    def _chord(self, table: NDArray, latents: NDArray) -> tuple[NDArray, NDArray]:
        """Steps with one matrix for all rows, which serve those with no gap and no odd cell."""
        decoder, _, shapes = self.joint
        latents, has_converged = latents.copy(), np.zeros(table.shape[1], bool)
        rows = np.flatnonzero(~np.isnan(table).any(axis=0))
        for _ in range(CHORD_STEPS):
            here = latents.take(rows, 1)
            residuals = self.joint.residuals(table.take(rows, 1), decoder(here))
            descent = decoder.slopes.T @ (residuals.weights * residuals.errors)
            descent += shapes.gradient_and_curvature(here)[0]
            step = clipped(self._usual_covariance @ descent, 1.0)
            latents[:, rows] = here + step
            # Without an inactive cell's weight, the usual matrix takes steps that are too short.
            is_whole = residuals.is_active.all(axis=0)
            has_converged[rows] = is_whole & (abs(step).max(axis=0) < CONVERGED / 5)
            if not len(rows := rows[~has_converged[rows]]):
                break
        return latents, has_converged
