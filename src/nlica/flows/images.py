"""The convolutional GIN of Sorrenson et al. 2020, on grey images laid out as (pixel, row)."""

from functools import partial

import equinox as eqx
import numpy as np

from nlica.model.coupling import Array, CouplingFlow

SIDE_MULTIPLE = 4  # an image is halved twice
FINE_CHANNELS = 16
COARSE_CHANNELS = 32
DENSE_UNITS = 392


class ImageFlow(eqx.Module):
    """Halve the image, couple; halve it again, couple; then couple all the pixels at once."""

    fine: CouplingFlow
    coarse: CouplingFlow
    dense: CouplingFlow
    height: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    @classmethod
    def random(
        cls, shape: tuple[int, int], n_blocks: int, rng: np.random.Generator, bend: float = 0.0
    ) -> "ImageFlow":
        """Ten blocks are shared out as 4, 4 and 2; each stage gets at least one."""
        height, width = map(int, shape)
        n_pixels, n_each = height * width, max(2 * n_blocks // 5, 1)
        stage = partial(CouplingFlow.random, rng=rng, preserves_volume=True, bend=bend)
        return cls(
            stage(4, FINE_CHANNELS, n_each, convolutional=True),
            stage(16, COARSE_CHANNELS, n_each, convolutional=True),
            stage(n_pixels, min(n_pixels, DENSE_UNITS), max(n_blocks - 2 * n_each, 1)),
            height,
            width,
        )

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The mapped values, and each row's `log |det J|`, which is 0."""
        images, fine = self.fine(_halved(values.reshape(1, self.height, self.width, -1)))
        images, coarse = self.coarse(_halved(images))
        latent, dense = self.dense(images.reshape(values.shape))
        return latent, fine + coarse + dense

    def inverse(self, values: Array) -> tuple[Array, Array]:
        flat, dense = self.dense.inverse(values)
        images = flat.reshape(16, self.height // 4, self.width // 4, -1)
        images, coarse = self.coarse.inverse(images)
        images, fine = self.fine.inverse(_doubled(images))
        return _doubled(images).reshape(values.shape), fine + coarse + dense


def _halved(images: Array) -> Array:
    """Each square of 2 × 2 pixels becomes four channels of one pixel."""
    n_channels, height, width, n_rows = images.shape
    squares = images.reshape(n_channels, height // 2, 2, width // 2, 2, n_rows)
    return squares.transpose(2, 4, 0, 1, 3, 5).reshape(-1, height // 2, width // 2, n_rows)


def _doubled(images: Array) -> Array:
    _, height, width, n_rows = images.shape
    squares = images.reshape(2, 2, -1, height, width, n_rows)
    return squares.transpose(2, 3, 0, 4, 1, 5).reshape(-1, 2 * height, 2 * width, n_rows)
