"""A fitted model, and each row's sources under it, with second tries for a row that is lost."""

from dataclasses import dataclass, field, replace

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.linear_modes import LinearLandscape
from nlica.model.modes import Landscape, Modes
from nlica.model.noise import Noise
from nlica.model.posterior import Posterior
from nlica.model.prior import Prior
from nlica.model.tries import FAR, HINTED, RETRIES, THOROUGH, Tries, towards, tries_for
from nlica.stats.samples import some_of

JACOBIAN_ROWS = 1024
OPEN = 0.2  # a posterior variance
FARTHEST_GUESS = 5  # in spreads of the prior's widest component


@dataclass(frozen=True, eq=False)
class Mixing:
    """`x = decoder(s) + noise`, with `s` from the prior. The encoder gives a first guess.

    One from a file of version 1 searches as that release did, so that it gives the same sources.
    """

    decoder: Decoder
    noise: Noise
    prior: Prior
    encoder: Encoder
    is_version_1: bool = field(default=False, kw_only=True)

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

    def infer(
        self, table: NDArray, hint: NDArray | None = None, retries: int = RETRIES
    ) -> Posterior:
        """Each row's posterior, as (row, …) arrays, from the encoder's guess or from a `hint`.

        Where gaps leave a source open, one peak of its shape would be a confident guess. Such a
        row is read with Gaussian sources.
        """
        table, is_shaped = table.astype(np.float32), ~self.prior.is_gaussian
        sources, fitted, surprise = self._search(table, hint, retries)
        variances, log_likelihood = (landscape := self._landscape).widths(table, sources)
        product, is_plain = landscape.by_product(table)
        sources[is_plain] = product[is_plain]
        best = Posterior(sources, variances, fitted, surprise, log_likelihood)
        if is_shaped.any() and len(rows := np.flatnonzero(np.isnan(table).any(axis=1))):
            plain = Mixing(self.decoder, self.noise, Prior.normal(self.n_sources), self.encoder)
            other = plain.infer(table[rows], None, retries)
            is_open = (other.variances[:, is_shaped] > OPEN).any(axis=1)
            for kept, new in zip(best, other, strict=True):
                kept[rows[is_open]] = new[is_open]
        return best

    def sources(
        self, table: NDArray, hint: NDArray | None = None, retries: int = RETRIES
    ) -> Float[NDArray, "row source"]:
        """Those of `infer`, without the cost of their variances."""
        table = table.astype(np.float32)
        sources, is_plain = self._landscape.by_product(table)
        if not len(rows := np.flatnonzero(~is_plain)):
            return sources
        table, hint = table[rows], None if hint is None else hint[rows]
        if not self.prior.is_gaussian.all() and np.isnan(table).any():
            sources[rows] = Mixing.infer(self, table, hint, retries).sources
        else:
            sources[rows] = self._search(table, hint, retries)[0]
        return sources

    def rough_sources(self, table: NDArray) -> Float[NDArray, "row source"]:
        """Near enough to a mode to train on."""
        landscape = self._landscape
        return landscape.descend(table, self._guess(table, landscape), *self._tries.first).sources

    @property
    def _landscape(self) -> Landscape:
        if self.decoder.readout.size or self.is_version_1:
            return Landscape(self.decoder, self.noise, self.prior)
        return LinearLandscape(self.decoder, self.noise, self.prior.compact())

    @property
    def _tries(self) -> Tries:
        return THOROUGH if self.is_version_1 else tries_for(self.decoder)

    def _search(self, table: NDArray, hint: NDArray | None, retries: int) -> tuple[NDArray, ...]:
        """The sources, the fitted variables and the surprise. A row that fits badly tries again."""
        landscape, usual = self._landscape, (self.prior.entropy() - 0.5).sum()
        tries = self._tries
        if hint is None:
            best = landscape.descend(table, self._guess(table, landscape), *tries.first)
        else:
            best = landscape.descend(table, hint.astype(np.float32), *HINTED)
        n_seen = (~np.isnan(table)).sum(axis=1)
        tolerable = usual + (n_seen + tries.margin * np.sqrt(2 * n_seen)) / 2 + 1e-3
        jumps = np.random.default_rng(0).standard_normal((RETRIES, self.n_sources), np.float32)
        jumps[0] = 0
        for jump in jumps[: min(retries, tries.most_retries)]:
            if not len(rows := np.flatnonzero(best.energy > tolerable)):
                break
            cells, before = table[rows], Modes(*(own[rows] for own in best))
            start = self._guess(np.where(np.isnan(cells), before.fitted, cells), landscape) + jump
            if tries.is_local:
                start = towards(start, before, cells, landscape)
            retry = landscape.descend(cells, start, *FAR)
            # A growing noise lessens the surprise of a high reading, which must not count.
            is_better = retry.energy + retry.log_spreads < before.energy + before.log_spreads
            for kept, new in zip(best, retry, strict=True):
                kept[rows[is_better]] = new[is_better]
        return best.sources, best.fitted, best.energy - usual

    def _guess(self, table: NDArray, landscape: Landscape) -> NDArray:
        farthest = FARTHEST_GUESS * self.prior.spreads.max()
        return landscape.guess(self.encoder, np.nan_to_num(table)).clip(-farthest, farthest)
