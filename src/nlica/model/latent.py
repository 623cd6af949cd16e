"""The one model that is fitted, scored and saved."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.encoder import Encoder
from nlica.model.flow import finite_differences
from nlica.model.noise import Noise
from nlica.model.prior import Prior
from nlica.stats.samples import some_of

JACOBIAN_ROWS = 1024


@dataclass(frozen=True, eq=False)
class LatentModel:
    """`x = decoder(latents) + noise`, with the latent variables from the prior.

    The first latent variables are the sources. The last `n_shared` are noise that the variables
    share: they are inferred like the sources, and never reported. Rows lie along the first axis.

    Attributes:
        encoder: A first guess of the decoder's coordinates, which only starts the search for them.
    """

    decoder: Decoder
    prior: Prior
    noise: Noise
    encoder: Encoder
    n_shared: int = 0

    @classmethod
    def linear(cls, loadings: NDArray, level: NDArray) -> "LatentModel":
        """Of Gaussian sources in constant noise, for which the encoder is the exact mode."""
        weighted = loadings.T / level**2
        unmixing = np.linalg.solve(np.eye(len(weighted)) + weighted @ loadings, weighted)
        parts = Decoder.linear(loadings), Prior.normal(len(weighted)), Noise.constant(level)
        return cls(*parts, Encoder.linear(unmixing))

    @property
    def n_latents(self) -> int:
        return self.decoder.slopes.shape[1]

    @property
    def n_sources(self) -> int:
        return self.n_latents - self.n_shared

    @property
    def is_linear(self) -> bool:
        return self.decoder.readout.size == 0 and self.prior.flow is None

    def predict(self, latents: NDArray) -> Float[NDArray, "row variable"]:
        """The variables without their own noise. Given the sources alone, without any."""
        return self.decoder(self.coordinates(latents).T).T

    def noise_scales(self, predicted: NDArray) -> Float[NDArray, "row variable"]:
        return self.noise(predicted.T).T

    def jacobians(self, latents: NDArray) -> Float[NDArray, "row variable latent"]:
        """The mixing Jacobian at each row, with a column for each latent variable that is given."""
        jacobians = self.decoder.linearise(self.coordinates(latents).T)[1].transpose(2, 0, 1)
        if self.prior.flow:
            return jacobians @ finite_differences(self.coordinates, latents)
        return jacobians[:, :, : latents.shape[1]]

    def sampled_jacobians(self, latents: NDArray) -> Float[NDArray, "row variable latent"]:
        """At enough of the rows to average over."""
        return self.jacobians(some_of(latents, 1 if self.is_linear else JACOBIAN_ROWS))

    def influence(self, latents: NDArray) -> Float[NDArray, "variable latent"]:
        """The RMS of each entry of the mixing Jacobian."""
        return np.sqrt((self.sampled_jacobians(latents) ** 2).mean(axis=0))

    def coordinates(self, latents: NDArray) -> NDArray:
        """What the decoder takes."""
        if latents.shape[1] < self.n_latents:
            latents = np.pad(latents, ((0, 0), (0, self.n_latents - latents.shape[1])))
        return self.prior.flow.inverse(latents) if self.prior.flow else latents

    def rotated(self, rotation: Float[NDArray, "latent new"]) -> "LatentModel":
        """That of `latents @ rotation`, which may reorder or drop them, and blend Gaussian ones."""
        model = self if self.prior.flow else self.reparametrised(rotation)
        return replace(model, prior=self.prior.permuted(rotation))

    def reparametrised(
        self, basis: Float[NDArray, "latent new"], origin: NDArray | None = None
    ) -> "LatentModel":
        """The model of new, Gaussian latent variables `t`, where `s = origin + basis @ t`."""
        origin = np.zeros(self.n_latents) if origin is None else origin
        return LatentModel(
            self.decoder.reparametrised(basis, origin),
            Prior.normal(basis.shape[1]),
            replace(self.noise, dynamics=None),
            self.encoder.followed_by(np.linalg.pinv(basis), origin),
        )

    def whitened(self) -> "LatentModel":
        """The same density of each row alone, in terms of the prior's independent components."""
        if self.prior.correlation is None:
            return self
        return replace(self.reparametrised(self.prior.root), prior=Prior(self.prior.shapes))

    def joined(self, other: "LatentModel", scale: NDArray) -> "LatentModel":
        """With the latent variables of a linear model of this one's errors, in units of `scale`."""
        assert self.prior.correlation is None, "A correlation is looked for last."
        padded = self.reparametrised(np.eye(self.n_latents, self.n_latents + other.n_latents))
        slopes = np.c_[self.decoder.slopes, scale[:, None] * other.decoder.slopes]
        offset = self.decoder.offset + scale * other.decoder.offset
        return LatentModel(
            replace(padded.decoder, slopes=slopes, offset=offset),
            Prior(self.prior.shapes.joined(other.prior.shapes)),
            replace(padded.noise, log_level=self.noise.log_level + other.noise.log_level),
            padded.encoder,
        )
