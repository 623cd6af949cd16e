"""The same search under a linear decoder, in NumPy: it is done before JAX would have compiled."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nlica.model.encoder import Encoder
from nlica.model.modes import Landscape, Modes, joined, modes_at, moved_along, slack_at
from nlica.model.noise import TAIL, cell_weights, residuals
from nlica.model.posterior import energy, log_likelihood, shortened

CHUNK_CELLS = 150_000  # of the largest array, which then stays in the processor's cache
SLIDES = 6
ARRIVED = 1e-3  # a step, in standard deviations of a source
NEGLIGIBLE_SHIFT = 0.1  # of a mode, in standard errors
FAR_SOURCE = 4.5  # from which the room for events counts


class LinearLandscape(Landscape):
    def descend(self, table: NDArray, start: NDArray, slack: float, n_steps: int) -> Modes:
        """Most rows slide there. The others take Gauss-Newton steps until they have arrived."""
        sources, has_arrived = self._by_chunks(self._slid, table, start)
        rows = np.flatnonzero(~has_arrived)
        sources[rows] = start[rows]
        for index in range(n_steps):
            if not len(rows):
                break
            extra, before = slack_at(index, slack, n_steps), sources[rows]
            (after,) = self._by_chunks(partial(self._stepped, slack=extra), table[rows], before)
            sources[rows] = after
            rows = rows if extra else rows[abs(after - before).max(axis=1) > ARRIVED]
        return Modes(*self._by_chunks(self._modes, table, sources))

    def widths(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        return self._by_chunks(self._widths, table, sources)

    def guess(self, encoder: Encoder, filled: NDArray) -> NDArray:
        return encoder(filled.T).T

    def by_product(self, table: NDArray) -> tuple[NDArray, NDArray]:
        """It serves a row with no gap and no odd cell, if the noise is constant.

        The sources must be Gaussian, or measured far more closely than their shapes' finest detail.
        """
        sharpness = self.prior.spreads.min(axis=1) ** -2 - 1
        shifts = np.r_[np.diag(self._usual_covariance) * sharpness, 2 * abs(self.noise.growth)]
        if shifts.max() > NEGLIGIBLE_SHIFT:
            return super().by_product(table)
        level, errors = self._usual_level, (table - self.decoder.offset).T
        sources = self._usual_covariance @ (self.decoder.slopes / level**2).T @ errors
        errors = (errors - self.decoder.slopes @ sources) / level
        is_plain = (abs(errors) < TAIL).all(axis=0) & (abs(sources) < FAR_SOURCE).all(axis=0)
        return sources.T, is_plain

    def _by_chunks(self, task: Callable, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        cells = max(self.prior.means.size, table.shape[1], sources.shape[1] ** 2)
        size = 16 * max(CHUNK_CELLS // cells // 16, 2)
        pieces = [
            task(*(np.ascontiguousarray(own[start : start + size].T) for own in (table, sources)))
            for start in range(0, max(len(table), 1), size)
        ]
        return tuple(map(joined, zip(*pieces, strict=True)))

    def _modes(self, table: NDArray, sources: NDArray) -> Modes:
        return modes_at(sources, self.decoder, self.noise, self.prior, table)

    def _widths(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        precision, _, spreads, here = self._quadratic(table, sources, 0)
        variances = np.einsum("rjj->jr", np.linalg.inv(precision)).copy()
        volumes = len(sources) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]
        return variances, log_likelihood(table, here, spreads, volumes)

    def _stepped(self, table: NDArray, sources: NDArray, slack: float) -> tuple[NDArray]:
        precision, pull, spreads, here = self._quadratic(table, sources, slack)
        way = np.linalg.solve(precision, pull.T[:, :, None])[:, :, 0].T.copy()
        return (moved_along(way, self.decoder, self.prior, table, sources, spreads, here),)

    def _quadratic(self, table: NDArray, sources: NDArray, slack: float) -> tuple[NDArray, ...]:
        """The precision `AᵀWA + stiffness`, the pull downhill, the noise and the energy."""
        slopes, fitted = self.decoder.slopes, self.decoder(sources)
        spreads, errors = np.sqrt(self.noise(fitted) ** 2 + slack**2), residuals(table, fitted)
        weights, (pull, stiffness) = cell_weights(table, errors, spreads), self.prior.pull(sources)
        precision = np.tensordot(weights.T, self._products, 1)
        np.einsum("rjj->jr", precision)[:] += stiffness
        here = energy(self.prior, table, sources, fitted, spreads)
        return precision, pull + slopes.T @ (weights * errors), spreads, here

    @cached_property
    def _products(self) -> NDArray:
        return self.decoder.slopes[:, :, None] * self.decoder.slopes[:, None]

    @cached_property
    def _usual_level(self) -> NDArray:
        return self.noise(self.decoder.offset[:, None])

    @cached_property
    def _usual_covariance(self) -> NDArray:
        scaled = self.decoder.slopes / self._usual_level
        return np.linalg.inv(scaled.T @ scaled + np.eye(scaled.shape[1], dtype=scaled.dtype))

    def _slid(self, table: NDArray, sources: NDArray) -> tuple[NDArray, NDArray]:
        """Steps with one matrix for all rows, which serve those with no gap and no odd cell."""
        sources, has_arrived = sources.copy(), np.zeros(table.shape[1], bool)
        rows = np.flatnonzero(~np.isnan(table).any(axis=0))
        for _ in range(SLIDES):
            cells, own = table.take(rows, 1), sources.take(rows, 1)
            errors = cells - (fitted := self.decoder(own))
            errors *= cell_weights(cells, errors, self.noise(fitted))
            pull = self.decoder.slopes.T @ errors + self.prior.pull(own)[0]
            step = shortened(self._usual_covariance @ pull, 1.0)
            sources[:, rows], has_arrived[rows] = own + step, abs(step).max(axis=0) < ARRIVED / 5
            if not len(rows := rows[~has_arrived[rows]]):
                break
        return sources, has_arrived
