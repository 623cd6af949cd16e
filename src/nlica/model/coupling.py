"""Affine coupling blocks: GLOW's, and GIN's, which preserve volume (Sorrenson et al. 2020).

Values are (channel, row), or (channel, height, width, row) for images. They are JAX's arrays while
training and NumPy's afterwards, in float64 and with nothing to compile.
"""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.model.encoder import silu

LOG_SCALE_GAIN = 2 * 0.636  # times an arctangent, so that a log-scale stays within ±2
PATCH_SIDE = 3

Array = Any


class Layer(eqx.Module):
    """An affine map of the channels; on images, a 3 × 3 convolution."""

    weights: Float[NDArray, "*block unit input"]
    biases: Float[NDArray, "*block unit"]

    @classmethod
    def random(cls, shape: tuple[int, int, int], gain: float, rng: np.random.Generator) -> "Layer":
        spread = gain / shape[-1] ** 0.5
        weights, biases = rng.normal(0, spread, shape), rng.normal(0, spread, shape[:-1])
        return cls(weights.astype(np.float32), biases.astype(np.float32))

    def __call__(self, values: Array) -> Array:
        if values.ndim > 2 and not isinstance(values, np.ndarray):
            kernel: Any = self.weights.reshape(len(self.weights), PATCH_SIDE, PATCH_SIDE, -1)
            kernel = kernel.astype(values.dtype)
            layout = "CHWN", "OHWI", "CHWN"
            images = jax.lax.conv_general_dilated(
                values, kernel, (1, 1), "SAME", None, None, layout
            )
            return images + self.biases[:, None, None, None]
        inputs = values if values.ndim == 2 else _patches(values)
        outputs = self.weights @ inputs.reshape(len(inputs), -1) + self.biases[:, None]
        return outputs.reshape(-1, *values.shape[1:])


class Subnet(eqx.Module):
    """Two hidden layers of ReLU units, or of smooth SiLU ones."""

    first: Layer
    second: Layer
    last: Layer
    is_smooth: bool = eqx.field(static=True, default=False)

    def __call__(self, values: Array) -> Array:
        unit = silu if self.is_smooth else _relu
        return self.last(unit(self.second(unit(self.first(values)))))


class Block(eqx.Module):
    """Each half of the channels scales and shifts the other; then the channels are shuffled."""

    of_top: Subnet
    of_bottom: Subnet
    shuffle: Int[NDArray, "*block channel"]
    unshuffle: Int[NDArray, "*block channel"]
    preserves_volume: bool = eqx.field(static=True)

    def __call__(self, values: Array) -> tuple[Array, Array]:
        xp = values.__array_namespace__()
        top, bottom = xp.split(values, [len(values) // 2])
        top_scale, shift = self._scale_and_shift(self.of_bottom, bottom)
        top = top * xp.exp(top_scale) + shift
        bottom_scale, shift = self._scale_and_shift(self.of_top, top)
        bottom = bottom * xp.exp(bottom_scale) + shift
        return xp.concat([top, bottom])[self.shuffle], _total(top_scale) + _total(bottom_scale)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        xp = values.__array_namespace__()
        top, bottom = xp.split(values[self.unshuffle], [len(values) // 2])
        bottom_scale, shift = self._scale_and_shift(self.of_top, top)
        bottom = (bottom - shift) * xp.exp(-bottom_scale)
        top_scale, shift = self._scale_and_shift(self.of_bottom, bottom)
        top = (top - shift) * xp.exp(-top_scale)
        return xp.concat([top, bottom]), -_total(top_scale) - _total(bottom_scale)

    def _scale_and_shift(self, subnet: Subnet, half: Array) -> tuple[Array, Array]:
        xp = half.__array_namespace__()
        unbounded, shift = xp.split(subnet(half), 2)
        log_scale = LOG_SCALE_GAIN * xp.atan(unbounded)
        return log_scale - log_scale.mean(axis=0) if self.preserves_volume else log_scale, shift


class CouplingFlow(eqx.Module):
    """A chain of blocks. They are stacked along a first axis, so that only one is compiled."""

    blocks: Block

    @classmethod
    def random(
        cls,
        n_channels: int,
        n_hidden: int,
        n_blocks: int,
        rng: np.random.Generator,
        *,
        preserves_volume: bool,
        bend: float = 0.0,
        gain: float = 3**-0.5,
        convolutional: bool = False,
        is_smooth: bool = False,
    ) -> "CouplingFlow":
        """`gain` scales the hidden layers and `bend` the last, so at 0 the flow only permutes."""
        patch = PATCH_SIDE**2 if convolutional else 1

        def subnet(n_read: int) -> Subnet:
            return Subnet(
                Layer.random((n_blocks, n_hidden, patch * n_read), gain, rng),
                Layer.random((n_blocks, n_hidden, patch * n_hidden), gain, rng),
                Layer.random((n_blocks, 2 * (n_channels - n_read), patch * n_hidden), bend, rng),
                is_smooth,
            )

        n_top = n_channels // 2
        shuffle = rng.permuted(np.tile(np.arange(n_channels), (n_blocks, 1)), axis=1)
        subnets = subnet(n_top), subnet(n_channels - n_top)
        return cls(Block(*subnets, shuffle, shuffle.argsort(axis=1), preserves_volume))

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The mapped values, and each row's `log |det J|`."""
        return chain(Block.__call__, self.blocks, values, reverse=False)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        """The values mapped back, and each row's `log |det J|` of that inverse."""
        return chain(Block.inverse, self.blocks, values, reverse=True)


def chain(apply: Callable, stacked: Any, values: Array, *, reverse: bool) -> tuple[Array, Array]:
    """Apply each of the stacked maps in turn, and add up their log-determinants."""
    # On a CPU, a convolution is ten times slower inside a compiled loop. A small map's loop is
    # quicker if it computes its values again for the gradient than if it stores them.
    if values.ndim == 2 and not isinstance(values, np.ndarray):
        step = jax.checkpoint(lambda carried, one: apply(one, carried))
        values, terms = jax.lax.scan(step, values, stacked, reverse=reverse)
        return values, terms.sum(axis=0)
    leaves, structure = jax.tree.flatten(stacked)
    maps = [jax.tree.unflatten(structure, parts) for parts in zip(*leaves, strict=True)]
    total = 0
    for one in reversed(maps) if reverse else maps:
        values, term = apply(one, values)
        total = total + term
    return values, total


def _relu(values: Array) -> Array:
    # By the real part, so that a complex step passes through it.
    return values.__array_namespace__().where(values.real > 0, values, 0)


def _total(log_scales: Array) -> Array:
    return log_scales.reshape(-1, log_scales.shape[-1]).sum(axis=0)


def _patches(images: Array) -> Array:
    """Each pixel's neighbours as further channels."""
    height, width = images.shape[1:3]
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    corners = np.ndindex(PATCH_SIDE, PATCH_SIDE)
    return np.concat([padded[:, top : top + height, left : left + width] for top, left in corners])
