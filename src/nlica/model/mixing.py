"""A fitted mixing, and the search for each row's sources under it."""

from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.posterior import Posterior, descend

# Every call has this shape: nothing compiles twice, and a row's answer ignores its neighbours.
CHUNK_ROWS = 256
JACOBIAN_ROWS = 1024
NEAR = (0.05, 4)  # the slack and the steps of a descent from a good guess
FAR = (0.5, 8)
RETRIES = 4

_encode = jax.jit(Encoder.__call__)


@dataclass(frozen=True, eq=False)
class Mixing:
    """The decoder is the model. The encoder only says where to start looking."""

    decoder: Decoder
    encoder: Encoder

    @property
    def n_sources(self) -> int:
        return self.decoder.slopes.shape[1]

    @property
    def is_linear(self) -> bool:
        return self.decoder.readout.size == 0

    def rotated(self, rotation: Float[NDArray, "source new"]) -> "Mixing":
        """The mixing of `sources @ rotation`, whose columns are orthonormal."""
        return Mixing(self.decoder.reparametrised(rotation), self.encoder.followed_by(rotation.T))

    def reparametrised(self, basis: Float[NDArray, "source new"]) -> "Mixing":
        """The mixing of new sources `t`, where `s = basis @ t`."""
        inverse = np.linalg.inv(basis)
        return Mixing(self.decoder.reparametrised(basis), self.encoder.followed_by(inverse))

    def infer(self, table: NDArray, hint: NDArray | None = None) -> Posterior:
        """Each row's posterior, as (row, …) arrays. A row that fits badly gets more tries."""
        table = table.astype(np.float32)
        best = self._descend(table, self._guess(table) if hint is None else hint, *NEAR)
        n_seen = (~np.isnan(table)).sum(axis=1)
        tolerable = (n_seen + 2.5 * np.sqrt(2 * n_seen)) / 2  # twice the energy is about χ²
        jumps = np.random.default_rng(0).standard_normal((RETRIES, self.n_sources), np.float32)
        jumps[0] = 0
        for jump in jumps:
            rows = np.flatnonzero(best.energy > tolerable + 1e-3)
            if not rows.size:
                break
            filled = np.where(np.isnan(table[rows]), best.fitted[rows], table[rows])
            retry = self._descend(table[rows], self._guess(filled) + jump, *FAR)
            is_better = retry.energy < best.energy[rows]
            for kept, new in zip(best, retry, strict=True):
                kept[rows[is_better]] = new[is_better]
        return best

    def _guess(self, table: NDArray) -> NDArray:
        pieces = [_encode(self.encoder, chunk) for chunk in _in_chunks(np.nan_to_num(table))]
        return np.clip(_joined(pieces, len(table)), -5, 5)

    def _descend(self, table: NDArray, start: NDArray, slack: float, n_steps: int) -> Posterior:
        decoder = jax.device_put(self.decoder)
        pairs = zip(_in_chunks(table), _in_chunks(start), strict=True)
        pieces = [descend(decoder, rows, sources, slack, n_steps) for rows, sources in pairs]
        return Posterior(*(_joined(field, len(table)) for field in zip(*pieces, strict=True)))


def jacobians(decoder: Decoder, sources: NDArray) -> Float[NDArray, "row variable source"]:
    """The mixing Jacobian at enough of the rows to average over."""
    stride = -(-len(sources) // JACOBIAN_ROWS)
    return decoder.linearise(sources[::stride].T)[1].transpose(2, 0, 1)


def influence(decoder: Decoder, sources: NDArray) -> Float[NDArray, "variable source"]:
    """The RMS of each entry of the mixing Jacobian."""
    return np.sqrt((jacobians(decoder, sources) ** 2).mean(axis=0))


def _in_chunks(array: NDArray) -> NDArray:
    padded = np.pad(array.astype(np.float32), ((0, -len(array) % CHUNK_ROWS), (0, 0)))
    return padded.reshape(-1, CHUNK_ROWS, array.shape[1]).swapaxes(1, 2)


def _joined(pieces: list | tuple, n_rows: int) -> NDArray:
    return np.concatenate([np.asarray(piece).T for piece in pieces])[:n_rows]
