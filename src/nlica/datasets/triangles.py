"""Images of one triangle each, after the paper's Triangles data set."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import truncnorm

from nlica.datasets.mixture import Mixture
from nlica.datasets.settings import Seed, require_count

SIDE = 32
# Rotation (radians), width and height (pixels), grey level. Within three deviations a triangle
# stays in the frame, and turns less than the 60° at which one corner could pass for another.
MEANS = np.array([0.0, 16.0, 15.0, 0.6])
SCALES = np.array([0.25, 2.5, 2.5, 0.13])
CUT_OFF = 3
BLOCK_ROWS = 64  # small enough for the drawing to stay in the processor's cache


def make_triangles(*, n_rows: int = 25_000, random_state: Seed = None) -> Mixture:
    """Draw isosceles triangles on black, in images of 32 × 32 with values from 0 to 1.

    The four sources are rotation (radians, anticlockwise), width and height (pixels) and grey
    level: independent Gaussians, cut off at three standard deviations. Each row of the table is
    an image, top line first. The support holds the pixels that a source moves in any of the images.

    Args:
        n_rows: The number of images.
        random_state: A seed or a generator.
    """
    require_count("n_rows", n_rows, minimum=1)
    rng = np.random.default_rng(random_state)
    sources = truncnorm.rvs(-CUT_OFF, CUT_OFF, MEANS, SCALES, (n_rows, 4), random_state=rng)
    table, support = np.empty((n_rows, SIDE**2)), np.zeros((SIDE**2, 4), bool)
    for start in range(0, n_rows, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        table[block] = draw_triangles(sources[block])
        for source, nudge in enumerate(np.diag(1e-4 * SCALES)):
            unseen = np.flatnonzero(~support[:, source])
            change = draw_triangles(sources[block] + nudge, unseen) - table[block][:, unseen]
            support[unseen, source] = (np.abs(change) > 1e-12).any(axis=0)
    return Mixture(table, sources, support)


def draw_triangles(sources: NDArray, pixels: NDArray | slice = slice(None)) -> NDArray:
    """These pixels of each image. The centroid is in the middle, and edges fade over one pixel."""
    rotation, width, height, grey = sources.T[:, :, None]
    line, column = np.divmod(np.arange(SIDE**2)[pixels], SIDE)
    right, up = column - (SIDE - 1) / 2, (SIDE - 1) / 2 - line
    across = np.cos(rotation) * right + np.sin(rotation) * up
    along = np.cos(rotation) * up - np.sin(rotation) * right
    inside_base = along + height / 3
    half_width = width / 2 * (2 / 3 - along / height)
    inside_sides = (half_width - np.abs(across)) * height / np.hypot(height, width / 2)
    return grey * np.clip(0.5 + inside_base, 0, 1) * np.clip(0.5 + inside_sides, 0, 1)
