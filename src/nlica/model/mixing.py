"""A fitted model, and the search for each row's sources under it."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.compiled import compiled
from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.noise import Noise
from nlica.model.posterior import Posterior, compiled_descend, descend
from nlica.model.prior import Prior
from nlica.stats.samples import some_of

# One shape for each compiled call: nothing compiles twice, and a row ignores its neighbours.
CHUNK_ROWS = 256
JACOBIAN_ROWS = 1024
NEAR = (0.05, 4)  # the slack and the steps of a descent from a good guess
FAR = (0.5, 8)
QUICK_CELLS = 50_000
RETRIES = 4
OPEN = 0.2  # a posterior variance
FARTHEST_GUESS = 5  # in spreads of the prior's widest component

_encode = compiled(Encoder.__call__)


@dataclass(frozen=True, eq=False)
class Mixing:
    """`x = decoder(s) + noise`, with `s` from the prior. The encoder gives a first guess."""

    decoder: Decoder
    noise: Noise
    prior: Prior
    encoder: Encoder

    @classmethod
    def linear(cls, loadings: NDArray, level: NDArray) -> "Mixing":
        """Of Gaussian sources in constant noise, for which the encoder is the exact mode."""
        weighted = loadings.T / level**2
        unmixing = np.linalg.solve(np.eye(len(weighted)) + weighted @ loadings, weighted)
        parts = Decoder.linear(loadings), Noise.constant(level), Prior.normal(len(weighted))
        return cls(*parts, Encoder.linear(unmixing))

    @property
    def n_sources(self) -> int:
        return self.decoder.slopes.shape[1]

    @property
    def is_linear(self) -> bool:
        return self.decoder.readout.size == 0

    def turned(self, turn: Float[NDArray, "source new"]) -> "Mixing":
        """The mixing of `sources @ turn`, which may drop sources, and blend Gaussian ones."""
        return replace(self.reparametrised(turn), prior=self.prior.followed_by(turn))

    def reparametrised(
        self, basis: Float[NDArray, "source new"], origin: NDArray | None = None
    ) -> "Mixing":
        """The mixing of new, Gaussian sources `t`, where `s = origin + basis @ t`."""
        origin = np.zeros(self.n_sources) if origin is None else origin
        return Mixing(
            self.decoder.reparametrised(basis, origin),
            self.noise,
            Prior.normal(basis.shape[1]),
            self.encoder.followed_by(np.linalg.pinv(basis), origin),
        )

    def joined(self, other: "Mixing", scale: NDArray) -> "Mixing":
        """With the sources of a linear mixing of this one's errors, in units of `scale`."""
        padded = self.reparametrised(np.eye(self.n_sources, self.n_sources + other.n_sources))
        slopes = np.c_[self.decoder.slopes, scale[:, None] * other.decoder.slopes]
        offset = self.decoder.offset + scale * other.decoder.offset
        return Mixing(
            replace(padded.decoder, slopes=slopes, offset=offset),
            replace(self.noise, log_level=self.noise.log_level + other.noise.log_level),
            jax.tree.map(lambda *parts: np.vstack(parts), self.prior, other.prior),
            padded.encoder,
        )

    def variables(self, sources: NDArray) -> Float[NDArray, "row variable"]:
        return self.decoder(sources.T).T

    def slopes(self, sources: NDArray) -> Float[NDArray, "row variable source"]:
        return self.decoder.linearise(sources.T)[1].transpose(2, 0, 1)

    def jacobians(self, sources: NDArray) -> Float[NDArray, "row variable source"]:
        """The mixing Jacobian at enough of the rows to average over."""
        return self.slopes(some_of(sources, JACOBIAN_ROWS))

    def influence(self, sources: NDArray) -> Float[NDArray, "variable source"]:
        """The RMS of each entry of the mixing Jacobian."""
        return np.sqrt((self.jacobians(sources) ** 2).mean(axis=0))

    def infer(self, table: NDArray, hint: NDArray | None = None) -> Posterior:
        """Each row's posterior, as (row, …) arrays. A row that fits badly gets more tries.

        Where gaps leave a source open, one peak of its shape would be a confident guess. Such a
        row is read with Gaussian sources.
        """
        table = table.astype(np.float32)
        best, is_shaped = self._search(table, hint), ~self.prior.is_gaussian
        if is_shaped.any() and len(rows := np.flatnonzero(np.isnan(table).any(axis=1))):
            plain = replace(self, prior=Prior.normal(self.n_sources))._search(table[rows], None)
            is_open = (plain.variances[:, is_shaped] > OPEN).any(axis=1)
            for kept, new in zip(best, plain, strict=True):
                kept[rows[is_open]] = new[is_open]
        return best

    def _search(self, table: NDArray, hint: NDArray | None) -> Posterior:
        best = self._descend(table, self._guess(table) if hint is None else hint, *NEAR)
        n_seen = (~np.isnan(table)).sum(axis=1)
        tolerable = (n_seen + 2.5 * np.sqrt(2 * n_seen)) / 2
        jumps = np.random.default_rng(0).standard_normal((RETRIES, self.n_sources), np.float32)
        jumps[0] = 0
        for jump in jumps:
            rows = np.flatnonzero(best.surprise > tolerable + 1e-3)
            if not rows.size:
                break
            filled = np.where(np.isnan(table[rows]), best.fitted[rows], table[rows])
            retry = self._descend(table[rows], self._guess(filled) + jump, *FAR)
            # A growing noise lessens the surprise of a high reading, which must not count.
            is_better = self._cost(table[rows], retry) < self._cost(table, best, rows)
            for kept, new in zip(best, retry, strict=True):
                kept[rows[is_better]] = new[is_better]
        return best

    def _is_quick(self, table: NDArray) -> bool:
        """Whether NumPy would be done before JAX had compiled."""
        return self.decoder.readout.size == 0 and table.size <= QUICK_CELLS

    def _cost(self, table: NDArray, found: Posterior, rows: NDArray | slice = np.s_[:]) -> NDArray:
        log_spreads = np.log(self.noise(found.fitted[rows].T)).T
        return found.surprise[rows] + log_spreads.sum(axis=1, where=~np.isnan(table[rows]))

    def _guess(self, table: NDArray) -> NDArray:
        filled, farthest = np.nan_to_num(table), FARTHEST_GUESS * self.prior.spreads.max()
        if self._is_quick(table):
            return self.encoder(filled.T).T.clip(-farthest, farthest)
        pieces = [_encode(self.encoder, chunk) for chunk in _in_chunks(filled)]
        return _joined(pieces, len(table)).clip(-farthest, farthest)

    def _descend(self, table: NDArray, start: NDArray, slack: float, n_steps: int) -> Posterior:
        parts = self.decoder, self.noise, self.prior
        if self._is_quick(table):
            whole: Any = [np.ascontiguousarray(own.T, np.float32) for own in (table, start)]
            pieces = [descend(*parts, whole[0], whole[1], slack, n_steps)]
        else:
            parts, pairs = (
                jax.device_put(parts),
                zip(_in_chunks(table), _in_chunks(start), strict=True),
            )
            pieces = [compiled_descend(*parts, *pair, slack, n_steps) for pair in pairs]
        return Posterior(*(_joined(field, len(table)) for field in zip(*pieces, strict=True)))


def _in_chunks(array: NDArray) -> NDArray:
    padded = np.pad(array.astype(np.float32), ((0, -len(array) % CHUNK_ROWS), (0, 0)))
    return padded.reshape(-1, CHUNK_ROWS, array.shape[1]).swapaxes(1, 2)


def _joined(pieces: list | tuple, n_rows: int) -> NDArray:
    return np.concatenate([np.asarray(piece).T for piece in pieces])[:n_rows]
