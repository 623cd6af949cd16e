"""What each recovered source does to an image."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


def traverse(mix: Callable[[NDArray], NDArray], sources: NDArray) -> NDArray:
    """Each source moved through its quantiles, the others at their medians: (source, stop, pixel).

    Args:
        mix: Turns sources, (row, source), into flat images.
        sources: A sample of the sources, (row, source).
    """
    n_sources = sources.shape[1]
    stops = np.quantile(sources, QUANTILES, axis=0)
    is_moving = np.eye(n_sources, dtype=bool)[:, None]
    grid = np.where(is_moving, stops, np.median(sources, axis=0))
    return mix(grid.reshape(-1, n_sources)).reshape(n_sources, len(QUANTILES), -1)
