"""A trained flow as an unmixing: which coordinates are the sources, in what order and sign."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.flows.images import ImageFlow
from nlica.flows.tables import TableFlow
from nlica.model.coupling import CouplingFlow
from nlica.stats.ordering import fixed_order

Flow = TableFlow | ImageFlow | CouplingFlow  # the last, bare, only in earlier model files

CHUNK_CELLS = 2**15  # of a table at a time, so that the hidden layers stay in the cache
MOMENT_CELLS = 2**21
JACOBIAN_CELLS = 2**19
LEAST_JACOBIAN_ROWS = 16
MOST_JACOBIAN_ROWS = 1024
SPARE_IMAGE_COORDINATES = 16
COMPLEX_STEP = 1e-30


@dataclass(frozen=True, eq=False)
class FlowUnmixing:
    """`s = ((flow(x) − centre) / scale)[kept]`, in NumPy. A scale's sign is its source's."""

    flow: Flow
    centre: Float[NDArray, " variable"]
    scale: Float[NDArray, " variable"]
    kept: Int[NDArray, " source"]

    def sources(self, table: NDArray) -> NDArray:
        return self._standardised(table)[0][:, self.kept]

    def log_likelihood(self, table: NDArray) -> NDArray:
        """Of all the coordinates, kept or not."""
        coordinates, log_determinant = self._standardised(table)
        normaliser = np.log(abs(self.scale) * (2 * np.pi) ** 0.5).sum()
        return log_determinant - 0.5 * (coordinates**2).sum(axis=1) - normaliser

    def variables(self, sources: NDArray) -> NDArray:
        """The mixture of these sources, with the other coordinates at their means."""
        return _apply(self.flow.inverse, self._latent(sources))[0]

    def jacobian(self, sources: NDArray) -> NDArray:
        """The derivative of `variables`, (row, variable, source)."""
        return self.jacobian_at_latent(self._latent(sources))

    def jacobian_at_latent(self, latent: NDArray) -> NDArray:
        """By complex steps, which are exact to rounding and need nothing compiled."""
        columns = []
        for coordinate in self.kept:
            stepped = latent.astype(complex)
            stepped[:, coordinate] += 1j * COMPLEX_STEP * self.scale[coordinate]
            columns.append(_apply(self.flow.inverse, stepped)[0].imag / COMPLEX_STEP)
        return np.stack(columns, axis=2)

    def _standardised(self, table: NDArray) -> tuple[NDArray, NDArray]:
        latent, log_determinant = _apply(self.flow, table)
        return (latent - self.centre) / self.scale, log_determinant

    def _latent(self, sources: NDArray) -> NDArray:
        latent = np.tile(self.centre, (len(sources), 1))
        latent[:, self.kept] += sources * self.scale[self.kept]
        return latent


def strongest_sources(
    flow: Flow, table: NDArray, spread: NDArray, n_sources: int, rng: np.random.Generator
) -> tuple[FlowUnmixing, NDArray]:
    """The unmixing that keeps the coordinates which move the table most, and their influence.

    The influence, (variable, source), is measured in units of each variable's `spread`.
    """
    n_rows, n_variables = table.shape
    rows = table[rng.permutation(n_rows)[: max(MOMENT_CELLS // n_variables, MOST_JACOBIAN_ROWS)]]
    latent = _apply(flow, rows)[0]
    scale = latent.std(axis=0)
    unmixing = FlowUnmixing(flow, latent.mean(axis=0), scale, _candidates(flow, scale, n_sources))
    n_probes = JACOBIAN_CELLS // (n_variables * len(unmixing.kept))
    probes = latent[: np.clip(n_probes, LEAST_JACOBIAN_ROWS, MOST_JACOBIAN_ROWS)]
    influence = np.sqrt((unmixing.jacobian_at_latent(probes) ** 2).mean(axis=0)) / spread[:, None]
    if not (np.isfinite(influence).all() and np.isfinite(scale).all() and scale.all()):
        raise FitError("The fit diverged: the flow overflows on the rows that it was fitted to.")
    sources = (latent / scale)[:, unmixing.kept]
    signed_order = fixed_order(rows / spread, sources, influence)[:, :n_sources]
    order = abs(signed_order).argmax(axis=0)
    kept, signs = unmixing.kept[order], np.ones(n_variables)
    signs[kept] = signed_order.sum(axis=0)
    return replace(unmixing, scale=signs * scale, kept=kept), influence[:, order]


def _candidates(flow: Flow, scale: NDArray, n_sources: int) -> NDArray:
    """An image has too many coordinates to differentiate by, so only the widest are tried."""
    if isinstance(flow, ImageFlow):
        return np.argsort(-scale)[: n_sources + SPARE_IMAGE_COORDINATES]
    return np.arange(len(scale))


def _apply(direction: Callable, table: NDArray) -> tuple[NDArray, NDArray]:
    size = max(CHUNK_CELLS // table.shape[1], 1)
    chunks = (table[start : start + size].T for start in range(0, len(table), size))
    with np.errstate(over="ignore", invalid="ignore"):  # callers look for rows that overflowed
        values, log_determinants = zip(*map(direction, chunks), strict=True)
    return np.concatenate([chunk.T for chunk in values]), np.concatenate(log_determinants)
