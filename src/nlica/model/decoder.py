"""The mixing that `SparseICA` learns. Rows lie along the last axis, where a CPU vectorises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jax.tree_util import register_dataclass
from jaxtyping import Float
from numpy.typing import NDArray

HIDDEN_UNITS = 16

Array = Any  # JAX's while training; NumPy's afterwards, in float64 and with nothing to compile


@register_dataclass
@dataclass(frozen=True, eq=False)
class Decoder:
    """`fᵢ(s) = offsetᵢ + slopesᵢ·s + readoutᵢ·tanh(weightsᵢ s + biasesᵢ)`.

    Each variable has a small network of its own, so the Jacobian has a closed form, and one
    variable can ignore a source that another needs. A linear decoder has no hidden units.
    """

    offset: Float[NDArray, " variable"]
    slopes: Float[NDArray, "variable latent"]
    weights: Float[NDArray, "variable hidden latent"]
    biases: Float[NDArray, "variable hidden"]
    readout: Float[NDArray, "variable hidden"]

    @classmethod
    def linear(cls, slopes: NDArray) -> "Decoder":
        n_variables, n_sources = slopes.shape
        return cls(
            offset=np.zeros(n_variables, np.float32),
            slopes=slopes.astype(np.float32),
            weights=np.zeros((n_variables, 0, n_sources), np.float32),
            biases=np.zeros((n_variables, 0), np.float32),
            readout=np.zeros((n_variables, 0), np.float32),
        )

    def with_hidden_units(self, rng: np.random.Generator) -> "Decoder":
        """Nearly the same linear map, now free to bend. Each unit starts out on one source."""
        n_variables, n_sources = self.slopes.shape
        shape = (n_variables, HIDDEN_UNITS)
        turns = np.arange(max(HIDDEN_UNITS, n_sources)) % n_sources
        watched = rng.permuted(np.tile(turns, (n_variables, 1)), axis=1)[:, :HIDDEN_UNITS]
        jitter = rng.normal(0, 0.1 / n_sources**0.5, (*shape, n_sources))
        return replace(
            self,
            weights=(np.eye(n_sources)[watched] + jitter).astype(np.float32),
            biases=rng.normal(0, 0.7, shape).astype(np.float32),
            readout=rng.normal(0, 0.02, shape).astype(np.float32),
        )

    def __call__(self, sources: Array) -> Array:
        """The variables, (variable, row), of sources, (source, row)."""
        return self._output(sources, self._hidden(sources))

    def linearise(self, sources: Array) -> tuple[Array, Array]:
        """The variables, and their Jacobian, (variable, source, row)."""
        hidden = self._hidden(sources)
        gains = (self.weights * self.readout[:, :, None]).swapaxes(1, 2)
        return self._output(sources, hidden), self.slopes[:, :, None] + gains @ (1 - hidden**2)

    def linearise_with_vjp(self, sources: Array) -> tuple[Array, Array, Callable]:
        """With what `jax.vjp` of `linearise` gives, but without transposing any large array."""
        hidden, gains = self._hidden(sources), self.weights * self.readout[:, :, None]
        derivative, flat = 1 - hidden**2, self.weights.reshape(-1, len(sources))

        def vjp(grad_output: Array, grad_jacobian: Array) -> tuple["Decoder", Array]:
            grad_hidden = self.readout[:, :, None] * grad_output[:, None]
            grad_hidden -= 2 * hidden * (gains @ grad_jacobian)
            grad_sums, grad_gains = grad_hidden * derivative, derivative @ grad_jacobian.mT
            grad_flat = grad_sums.reshape(len(flat), -1)
            grad_decoder = Decoder(
                offset=grad_output.sum(axis=1),
                slopes=grad_output @ sources.T + grad_jacobian.sum(axis=2),
                weights=(grad_flat @ sources.T).reshape(gains.shape)
                + grad_gains * self.readout[..., None],
                biases=grad_sums.sum(axis=2),
                readout=(hidden * grad_output[:, None]).sum(axis=2)
                + (grad_gains * self.weights).sum(axis=2),
            )
            return grad_decoder, flat.T @ grad_flat + self.slopes.T @ grad_output

        return *self.linearise(sources), vjp

    def reparametrised(self, basis: Float[NDArray, "source new"], origin: NDArray) -> "Decoder":
        """The decoder of new sources `t`, where `s = origin + basis @ t`."""
        basis, origin = basis.astype(np.float32), origin.astype(np.float32)
        return replace(
            self,
            offset=self.offset + self.slopes @ origin,
            slopes=self.slopes @ basis,
            weights=self.weights @ basis,
            biases=self.biases + self.weights @ origin,
        )

    def masked(self, allowed: Float[NDArray, "variable latent"]) -> "Decoder":
        """The decoder in which each variable sees only its allowed sources."""
        return replace(self, slopes=self.slopes * allowed, weights=self.weights * allowed[:, None])

    def _hidden(self, sources: Array) -> Array:
        xp = sources.__array_namespace__()
        sums = self.weights.reshape(-1, len(sources)) @ sources
        sums += self.biases.reshape(-1, 1)
        return xp.tanh(sums).reshape(*self.biases.shape, sources.shape[1])

    def _output(self, sources: Array, hidden: Array) -> Array:
        curve = (self.readout[:, None, :] @ hidden)[:, 0]
        return self.offset[:, None] + self.slopes @ sources + curve
