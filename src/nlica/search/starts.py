"""One start of the nonlinear fit, from a first guess to a sparse mixing."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.jacobian.guided import guided_rotation
from nlica.jacobian.rotation import second_moments, sparse_rotation
from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.mixing import JACOBIAN_ROWS, Mixing, jacobians
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.chart import chart
from nlica.search.encoding import regression, train_encoder
from nlica.search.laplace import Stage, train_decoder

STANDARD_NORMAL_LOSS = (1 + np.log(2 * np.pi)) / 2


def entry_price(loss: float, n_variables: int) -> float:
    """What one entry of the support costs, in nats a row.

    It is a share of what the model gains over unrelated variables. A fixed price would be too
    weak to matter on a clean, redundant table, and would erase true entries on a square one.
    """
    gain = STANDARD_NORMAL_LOSS - loss / n_variables
    return float(np.clip(0.06 * gain, 0.008, 0.1))


@dataclass
class Start:
    """A mixing in training, with the sources of its rows."""

    sample: Sample
    mixing: Mixing
    sources: NDArray
    rng: np.random.Generator
    progress: Progress
    losses: list[float] = field(default_factory=list)

    @classmethod
    def from_chart(
        cls, sample: Sample, width: int, n_steps: int, rng: np.random.Generator, progress: Progress
    ) -> "Start":
        """Chart the rows with `width` sources. With none to spare, a chart folds or drops one."""
        values, axes = np.linalg.eigh(sample.covariance)
        whitening = (axes / np.sqrt(np.maximum(values, 1e-4)))[:, ::-1][:, :width]
        decoder, sources = chart(sample, sample.filled @ whitening, n_steps, rng, progress)
        return cls._of(sample, decoder, sources, rng, progress)

    @classmethod
    def from_guess(
        cls, sample: Sample, guess: NDArray, rng: np.random.Generator, progress: Progress
    ) -> "Start":
        """Begin at the linear mixing of the guessed sources."""
        slopes = regression(guess, sample.filled, ridge=1e-4)
        noise = np.maximum((sample.filled - guess @ slopes.T).std(axis=0), 0.05)
        decoder = Decoder.linear(slopes, noise).with_hidden_units(rng)
        return cls._of(sample, decoder, guess, rng, progress)

    @classmethod
    def _of(
        cls,
        sample: Sample,
        decoder: Decoder,
        sources: NDArray,
        rng: np.random.Generator,
        progress: Progress,
    ) -> "Start":
        encoder = Encoder.linear(regression(sample.filled, sources))
        return cls(sample, Mixing(decoder, encoder), sources.astype(np.float32), rng, progress)

    @property
    def known(self) -> NDArray | None:
        """The user's support, which applies once the spare sources are gone."""
        known = self.sample.known
        return known if known is not None and known.shape[1] == self.mixing.n_sources else None

    def train(self, stage: Stage, encoder_steps: int, n_active: int | None = None) -> None:
        """Train the decoder, then call back the rows that have strayed from the others.

        Sources past the first `n_active` are switched off, which keeps the compiled shapes.
        """
        decoder = self.mixing.decoder
        loss = float(np.mean(self.losses[-3:])) if self.losses else self._rough_loss()
        prices = np.full(decoder.slopes.shape, entry_price(loss, self.sample.n_variables))
        if self.known is not None:
            prices = np.select([self.known == 0, self.known == 1], [np.inf, 0], prices)
        if n_active is not None:
            prices[:, n_active:] = np.inf
        decoder, sources, losses = train_decoder(
            decoder, self.sample, self.sources, stage, prices, self.rng, self.progress
        )
        if not np.isfinite(losses).all():
            raise FitError("The fit diverged: its loss is no longer a finite number.")
        self.losses += losses
        encoder = train_encoder(self.sample.filled, sources, encoder_steps, self.rng, self.progress)
        self.mixing = Mixing(decoder, encoder)
        self.sources = self.mixing.infer(self.sample.table, hint=sources).sources

    def _rough_loss(self) -> float:
        noise = np.exp(self.mixing.decoder.log_noise)
        scaled = jacobians(self.mixing.decoder, self.sources)[:64] / noise[:, None]
        precision = np.eye(scaled.shape[2]) + scaled.swapaxes(1, 2) @ scaled
        volume = np.linalg.slogdet(precision)[1].mean() / 2
        return (STANDARD_NORMAL_LOSS + np.log(noise)).sum() + volume

    def rotate(self) -> None:
        """Jump to the sparsest rotation, which gradient steps would take long to reach."""
        moments = second_moments(jacobians(self.mixing.decoder, self.sources))
        if self.known is None:
            self.turn(sparse_rotation(moments, self.rng))
        else:
            self.turn(guided_rotation(moments, self.known, self.rng))

    def keep(self, n_sources: int) -> None:
        """Drop all but the sources that the rows pin down best."""
        doubts = self.doubts()
        self.turn(np.eye(len(doubts))[:, np.argsort(doubts)[:n_sources]])

    def doubts(self) -> NDArray:
        """Each source's mean posterior variance, which is 1 for a source out of use."""
        rows = slice(JACOBIAN_ROWS)
        return self.mixing.infer(self.sample.table[rows], self.sources[rows]).variances.mean(axis=0)

    def turn(self, rotation: NDArray) -> None:
        self.mixing = self.mixing.rotated(rotation)
        self.sources = (self.sources @ rotation).astype(np.float32)
