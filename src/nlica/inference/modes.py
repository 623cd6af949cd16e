"""Each row's MAP estimate, by Gauss-Newton steps with a line search.

Rows lie along the first axis of what the public methods take and give, and along the last within
a chunk. A chunk has one shape, so nothing compiles twice, and a row ignores its neighbours.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from nlica.inference.laplace import clipped, energy, local_gaussian, log_marginal, variances_of
from nlica.model.compiled import compiled
from nlica.model.decoder import Array, Decoder
from nlica.model.encoder import Encoder
from nlica.model.noise import Noise, Residuals
from nlica.model.shapes import Shapes

CHUNK_ROWS = 264  # with a power of two, a transposition would crowd a few lines of the cache

_encode = compiled(Encoder.__call__)


class Modes(NamedTuple):
    latents: Any
    predicted: Any
    energy: Any
    log_normaliser: Any


class Joint(NamedTuple):
    """The joint density of a row and its latent variables, as compiled code can take it."""

    decoder: Decoder
    noise: Noise
    shapes: Shapes

    @classmethod
    def of(cls, decoder: Decoder, noise: Noise, shapes: Shapes) -> "Joint":
        return cls(decoder, replace(noise, dynamics=None), shapes)

    def residuals(self, table: Array, predicted: Array, extra_noise: Any = None) -> Residuals:
        scales = self.noise(predicted)
        if extra_noise is not None:
            scales = (scales**2 + extra_noise**2) ** 0.5
        return Residuals(self.noise, table, predicted, scales)

    def modes_at(self, table: Array, latents: Array) -> Modes:
        residuals = self.residuals(table, predicted := self.decoder(latents))
        energies = energy(self.shapes, latents, residuals)
        return Modes(latents, predicted, energies, residuals.log_normaliser)

    def line_search(
        self, table: Array, latents: Array, step: Array, scales: Array, least: Array
    ) -> Array:
        """After that step, a quarter of it or none: whichever leaves the least energy."""
        xp, step, best = table.__array_namespace__(), clipped(step, 1.0), latents
        for moved in (latents + step, latents + step / 4):
            residuals = Residuals(self.noise, table, self.decoder(moved), scales)
            left = energy(self.shapes, moved, residuals)
            best, least = xp.where(left < least, moved, best), xp.minimum(left, least)
        return best


class ModeSearch:
    """For any decoder, in JAX."""

    def __init__(self, joint: Joint, root: NDArray | None = None) -> None:
        """The variances that it gives are those of `root @ latents`."""
        self.joint = joint
        self.root = np.float32(np.eye(joint.decoder.slopes.shape[1]) if root is None else root)

    def descend(self, table: NDArray, start: NDArray, extra_noise: float, n_steps: int) -> Modes:
        """The `extra_noise` smooths the energy at first, and is annealed away."""
        return Modes(*self._in_chunks(table, start, float(extra_noise), n_steps, part=0))

    def laplace(self, table: NDArray, latents: NDArray) -> tuple[NDArray, ...]:
        """The posterior variances at a mode, and the row's log-likelihood."""
        return self._in_chunks(table, latents, 0.0, 1, part=1)

    def closed_form(self, table: NDArray) -> tuple[NDArray, NDArray]:
        """The modes by one matrix product, and the rows for which that serves: here, none."""
        latents = np.empty((len(table), self.joint.decoder.slopes.shape[1]), np.float32)
        return latents, np.zeros(len(table), bool)

    def guess(self, encoder: Encoder, filled: NDArray) -> NDArray:
        encoder = jax.device_put(encoder)
        return joined([_encode(encoder, chunk) for chunk in _padded_chunks(filled)])[: len(filled)]

    def _in_chunks(self, table: NDArray, start: NDArray, *schedule: Any, part: int) -> tuple:
        joint, root = jax.device_put((self.joint, self.root))
        pairs = zip(_padded_chunks(table), _padded_chunks(start), strict=True)
        pieces = [_descend(joint, *pair, *schedule, root)[part] for pair in pairs]
        return tuple(joined(chunks)[: len(table)] for chunks in zip(*pieces, strict=True))


@compiled
def _descend(
    joint: Joint, table: Array, start: Array, extra_noise: float, n_steps: int, root: Array
) -> tuple[Modes, tuple[Array, Array]]:
    """With Laplace's approximation before the last step, which saves compiling another function."""

    def step(index: Array, state: tuple) -> tuple:
        predicted, jacobian = joint.decoder.linearise(latents := state[0])
        residuals = joint.residuals(table, predicted, annealed(extra_noise, index, n_steps))
        here = energy(joint.shapes, latents, residuals)
        local = local_gaussian(joint.shapes, latents, residuals, jacobian)
        moved = joint.line_search(table, latents, local.step, residuals.scales, here)
        return moved, local.covariance, log_marginal(here, residuals, local.log_volume)

    first = start, jnp.zeros((start.shape[1], *root.shape)), start[0]
    latents, covariances, log_likelihoods = jax.lax.fori_loop(0, n_steps, step, first)
    return joint.modes_at(table, latents), (variances_of(root, covariances), log_likelihoods)


def annealed(extra_noise: float, index: Any, n_steps: int) -> Any:
    """It falls to nothing for the last two steps."""
    return extra_noise * (index < n_steps - 2) * (1 - index / (n_steps - 2)) ** 2


def joined(pieces: Iterable) -> NDArray:
    return np.concatenate([np.asarray(piece).T for piece in pieces])


def _padded_chunks(array: NDArray) -> NDArray:
    padded = np.pad(array, ((0, -len(array) % CHUNK_ROWS), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, CHUNK_ROWS, array.shape[1]).mT)
