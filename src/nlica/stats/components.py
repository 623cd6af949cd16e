"""Linear independent components."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from nlica.stats.samples import negentropy

MOST_STEPS = 100


def independent_rotation(values: NDArray, rng: np.random.Generator) -> NDArray:
    """The rotation of the whitened columns that is farthest from Gaussian.

    Symmetric FastICA (Hyvärinen 1999), from the columns as they are and from random rotations.
    """
    white = polar(values - values.mean(axis=0))[0] * np.sqrt(len(values))
    count = values.shape[1]
    starts = [np.eye(count), *(polar(rng.normal(size=(count, count)))[0] for _ in range(2))]
    white = white.astype(np.float32)
    turns = [_fixed_point(white, start, is_skewed=k == 2) for k, start in enumerate(starts)]
    return max(turns, key=lambda turn: negentropy(white @ turn).sum())


def _fixed_point(white: NDArray, turn: NDArray, *, is_skewed: bool) -> NDArray:
    for _ in range(MOST_STEPS):
        found = white @ turn.astype(np.float32)
        scores = found**2 if is_skewed else np.tanh(found)
        slopes = 0 if is_skewed else (1 - scores**2).mean(axis=0)
        turn, before = polar(white.T @ scores / len(white) - turn * slopes)[0], turn
        if np.abs((turn * before).sum(axis=0)).min() > 1 - 1e-6:
            break
    return turn
