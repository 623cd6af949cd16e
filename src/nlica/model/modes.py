"""The search for each row's most probable sources, in NumPy, which has nothing to compile.

A row stops when it has arrived, whatever the others do. Rows lie along the first axis of what the
public methods take and give, and along the last within a chunk.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.noise import Noise, cell_weights, residuals
from nlica.model.posterior import energy, log_likelihood, shortened
from nlica.model.prior import Prior

ARRIVED = 1e-3  # a step, in standard deviations of a source
CHUNK_CELLS = 150_000  # of the largest array, which then stays in the processor's cache
SLIDES = 8


class Landscape:
    """Each row's energy, `−log p(x, s)`, as a function of its sources."""

    def __init__(self, decoder: Decoder, noise: Noise, prior: Prior) -> None:
        self.decoder, self.noise, self.prior = decoder, noise, prior.compact()
        self.is_linear = decoder.readout.size == 0

    def descend(self, table: NDArray, start: NDArray, slack: float, n_steps: int) -> NDArray:
        """Gauss-Newton steps to a mode. `slack` widens the noise at first, to smooth the way."""
        sources, rows = start.copy(), np.arange(len(table))
        for index in range(n_steps):
            extra, before = slack * max(1 - index / (n_steps - 2), 0) ** 2, sources[rows]
            (after,) = self._by_chunks(partial(self._improved, slack=extra), table[rows], before)
            sources[rows] = after
            if not len(rows := rows if extra else rows[abs(after - before).max(axis=1) > ARRIVED]):
                break
        return sources

    def slide(self, table: NDArray, start: NDArray) -> tuple[NDArray, ...]:
        """For a linear decoder: steps with one matrix for all rows, and which rows arrive so."""
        return self._by_chunks(self._slid, table, start, is_light=True)

    def heights(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        """The fitted variables, the energy, and the part of it that the noise's size adds."""
        return self._by_chunks(self._heights, table, sources, is_light=True)

    def widths(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        """The variances of the Gaussian around a mode, and the row's log-likelihood."""
        return self._by_chunks(self._widths, table, sources)

    def _by_chunks(
        self, task: Callable[..., tuple], table: NDArray, sources: NDArray, is_light: bool = False
    ) -> tuple[NDArray, ...]:
        arrays = self.decoder.readout, self.prior.means, table[:1]
        cells = max(self.decoder.slopes.size * (not is_light), *(array.size for array in arrays))
        size = 16 * max(CHUNK_CELLS // cells // 16, 2)
        pieces = [
            task(*(np.ascontiguousarray(own[start : start + size].T) for own in (table, sources)))
            for start in range(0, max(len(table), 1), size)
        ]
        return tuple(
            np.concatenate([piece.T for piece in own]) for own in zip(*pieces, strict=True)
        )

    def _heights(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        spreads = self.noise(fitted := self.decoder(sources))
        sizes = (~np.isnan(table) * np.log(spreads)).sum(axis=0)
        return fitted, energy(self.prior, table, sources, fitted, spreads), sizes

    def _widths(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        precision, _, energies, spreads = self._quadratic(table, sources, 0)
        variances = np.einsum("rjj->jr", np.linalg.inv(precision))
        volumes = len(sources) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]
        return variances.copy(), log_likelihood(table, energies, spreads, volumes)

    def _quadratic(self, table: NDArray, sources: NDArray, slack: float) -> tuple[NDArray, ...]:
        """The precision `JᵀWJ + stiffness`, the pull downhill, the energy and the noise."""
        slopes = self.decoder.slopes
        fitted, jacobian = (
            (self.decoder(sources), None) if self.is_linear else self.decoder.linearise(sources)
        )
        spreads = np.sqrt(self.noise(fitted) ** 2 + slack**2)
        errors, (pull, stiffness) = residuals(table, fitted), self.prior.pull(sources)
        weights = cell_weights(table, errors, spreads)
        if jacobian is None:
            precision = np.tensordot(weights.T, slopes[:, :, None] * slopes[:, None], 1)
            pull = pull + slopes.T @ (weights * errors)
        else:
            pull = pull + np.einsum("ijr,ir->jr", jacobian, weights * errors)
            jacobian *= np.sqrt(weights)[:, None]
            by_row = np.ascontiguousarray(jacobian.transpose(2, 0, 1))
            precision = by_row.mT @ by_row.copy()  # NumPy's path for `a.T @ a` is slower here
        np.einsum("rjj->jr", precision)[:] += stiffness
        return precision, pull, energy(self.prior, table, sources, fitted, spreads), spreads

    def _improved(self, table: NDArray, sources: NDArray, slack: float) -> tuple[NDArray]:
        """After a step, a quarter of it or none: whichever leaves the least energy."""
        precision, pull, least, spreads = self._quadratic(table, sources, slack)
        whole = np.linalg.solve(precision, pull.T[:, :, None])[:, :, 0]
        step = shortened(np.ascontiguousarray(whole.T), 1.0)
        is_open = ~(abs(step).max(axis=0) < ARRIVED)
        best = np.where(is_open, sources, sources + step)
        # A step that gains most of what it promised needs no second look.
        enough = least - (step * pull).sum(axis=0) / 3
        for share in (1, 1 / 4):
            if not len(rows := np.flatnonzero(is_open)):
                break
            cells, sizes, moved = (
                x.take(rows, 1) for x in (table, spreads, sources + share * step)
            )
            left = energy(self.prior, cells, moved, self.decoder(moved), sizes)
            is_lower, is_open[rows] = left < least[rows], ~(left < enough[rows])
            best[:, rows[is_lower]], least[rows[is_lower]] = moved[:, is_lower], left[is_lower]
        return (best,)

    @cached_property
    def _usual_covariance(self) -> NDArray:
        scaled = self.decoder.slopes / self.noise(self.decoder.offset[:, None])
        return np.linalg.inv(scaled.T @ scaled + np.eye(scaled.shape[1], dtype=scaled.dtype))

    def _slid(self, table: NDArray, sources: NDArray) -> tuple[NDArray, NDArray]:
        sources, has_arrived = sources.copy(), np.zeros(table.shape[1], bool)
        rows = np.flatnonzero(~np.isnan(table).any(axis=0))
        for _ in range(SLIDES):
            cells, own = table.take(rows, 1), sources.take(rows, 1)
            errors = cells - (fitted := self.decoder(own))
            pull = self.decoder.slopes.T @ (
                cell_weights(cells, errors, self.noise(fitted)) * errors
            )
            step = shortened(self._usual_covariance @ (pull + self.prior.pull(own)[0]), 1.0)
            sources[:, rows], has_arrived[rows] = own + step, abs(step).max(axis=0) < ARRIVED / 5
            if not len(rows := rows[~has_arrived[rows]]):
                break
        return sources, has_arrived
