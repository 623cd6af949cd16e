"""The search for each row's most probable sources.

Rows lie along the first axis of what the public methods take and give, and along the last within
a chunk. A chunk has one shape, so nothing compiles twice, and a row ignores its neighbours.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from nlica.model.compiled import compiled
from nlica.model.decoder import Array, Decoder
from nlica.model.encoder import Encoder
from nlica.model.noise import Noise
from nlica.model.posterior import energy, gaussian, log_likelihood, shortened
from nlica.model.prior import Prior

CHUNK_ROWS = 264  # with a power of two, a transposition would crowd a few lines of the cache

_encode = compiled(Encoder.__call__)


class Modes(NamedTuple):
    sources: Any
    fitted: Any
    energy: Any
    log_spreads: Any  # summed over the cells


class Landscape:
    """Each row's energy, `−log p(x, s)`, as a function of its sources."""

    def __init__(self, decoder: Decoder, noise: Noise, prior: Prior) -> None:
        self.decoder, self.noise, self.prior = decoder, noise, prior

    def descend(self, table: NDArray, start: NDArray, slack: float, n_steps: int) -> Modes:
        """Gauss-Newton steps to a mode. `slack` widens the noise at first, to smooth the way."""
        return Modes(*self._in_chunks(table, start, float(slack), n_steps, part=0))

    def widths(self, table: NDArray, sources: NDArray) -> tuple[NDArray, ...]:
        """The variances of the Gaussian around a mode, and the row's log-likelihood."""
        return self._in_chunks(table, sources, 0.0, 1, part=1)

    def by_product(self, table: NDArray) -> tuple[NDArray, NDArray]:
        """The sources by one matrix product, and the rows for which that serves: here, none."""
        sources = np.empty((len(table), self.decoder.slopes.shape[1]), np.float32)
        return sources, np.zeros(len(table), bool)

    def guess(self, encoder: Encoder, filled: NDArray) -> NDArray:
        encoder = jax.device_put(encoder)
        return joined([_encode(encoder, chunk) for chunk in _padded_chunks(filled)])[: len(filled)]

    def _in_chunks(self, table: NDArray, start: NDArray, *schedule: Any, part: int) -> tuple:
        parts = jax.device_put((self.decoder, self.noise, self.prior))
        pairs = zip(_padded_chunks(table), _padded_chunks(start), strict=True)
        pieces = [_descend(*parts, *pair, *schedule)[part] for pair in pairs]
        return tuple(joined(own)[: len(table)] for own in zip(*pieces, strict=True))


@compiled
def _descend(
    decoder: Decoder,
    noise: Noise,
    prior: Prior,
    table: Array,
    start: Array,
    slack: float,
    n_steps: int,
) -> tuple[Modes, tuple[Array, Array]]:
    """With the widths before the last step, since another function would take long to compile."""

    def step(index: Array, state: tuple) -> tuple:
        fitted, jacobian = decoder.linearise(sources := state[0])
        spreads = jnp.hypot(noise(fitted), slack_at(index, slack, n_steps))
        here = energy(prior, table, sources, fitted, spreads)
        local = gaussian(prior, table, sources, fitted, jacobian, spreads)
        moved = moved_along(local.step, decoder, prior, table, sources, spreads, here)
        likelihood = log_likelihood(table, here, spreads, local.log_volume)
        return moved, local.covariance.diagonal(axis1=1, axis2=2).T, likelihood

    sources, *widths = jax.lax.fori_loop(0, n_steps, step, (start, start, start[0]))
    return modes_at(sources, decoder, noise, prior, table), tuple(widths)


def slack_at(index: Any, slack: float, n_steps: int) -> Any:
    """It falls to nothing for the last two steps."""
    return slack * (index < n_steps - 2) * (1 - index / (n_steps - 2)) ** 2


def modes_at(sources: Array, decoder: Decoder, noise: Noise, prior: Prior, table: Array) -> Modes:
    xp, spreads = table.__array_namespace__(), noise(fitted := decoder(sources))
    log_spreads = (~xp.isnan(table) * xp.log(spreads)).sum(axis=0)
    return Modes(sources, fitted, energy(prior, table, sources, fitted, spreads), log_spreads)


def moved_along(
    way: Array,
    decoder: Decoder,
    prior: Prior,
    table: Array,
    sources: Array,
    spreads: Array,
    here: Array,
) -> Array:
    """After that step, a quarter of it or none: whichever leaves the least energy."""
    xp, step, best = table.__array_namespace__(), shortened(way, 1.0), sources
    for moved in (sources + step, sources + step / 4):
        left = energy(prior, table, moved, decoder(moved), spreads)
        best, here = xp.where(left < here, moved, best), xp.minimum(left, here)
    return best


def joined(pieces: Iterable) -> NDArray:
    return np.concatenate([np.asarray(piece).T for piece in pieces])


def _padded_chunks(array: NDArray) -> NDArray:
    padded = np.pad(array, ((0, -len(array) % CHUNK_ROWS), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, CHUNK_ROWS, array.shape[1]).mT)
