"""Linear independent components."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from nlica.stats.samples import effective_sample_size, negentropy, some_of, standardised

MOST_STEPS = 100
MOST_ROWS = 4000
FREEDOM = 8  # of the χ² that the dependence of independent columns follows
SLIGHT = 0.003  # the dependence that slight curves give


def independent_rotation(values: NDArray, rng: np.random.Generator) -> NDArray:
    """The rotation of the whitened columns that is farthest from Gaussian.

    Symmetric FastICA (Hyvärinen 1999), from the columns as they are and from random rotations.
    """
    white = polar(values - values.mean(axis=0))[0] * np.sqrt(len(values))
    count = values.shape[1]
    starts = [np.eye(count), *(polar(rng.normal(size=(count, count)))[0] for _ in range(2))]
    white = white.astype(np.float32)
    rotations = [_fixed_point(white, start, is_skewed=k == 2) for k, start in enumerate(starts)]
    return max(rotations, key=lambda rotation: negentropy(white @ rotation).sum())


def _fixed_point(white: NDArray, rotation: NDArray, *, is_skewed: bool) -> NDArray:
    for _ in range(MOST_STEPS):
        found = white @ rotation.astype(np.float32)
        scores = found**2 if is_skewed else np.tanh(found)
        slopes = 0 if is_skewed else (1 - scores**2).mean(axis=0)
        rotation, before = polar(white.T @ scores / len(white) - rotation * slopes)[0], rotation
        if np.abs((rotation * before).sum(axis=0)).min() > 1 - 1e-6:
            break
    return rotation


def shape_contrasts(white: NDArray) -> NDArray:
    """How many times more dependent each two columns would be if they were blended evenly.

    A curve or a designed experiment gives a blend a shape too, but leaves it dependent on the
    others. So does a handful of odd rows, and a contrast must hold in both halves of the table.
    """
    blocks = np.arange(len(white)) * min(16, len(white)) // len(white)
    halves = [standardised(some_of(white[blocks % 2 == half], MOST_ROWS // 2)) for half in (0, 1)]
    contrasts = np.zeros((2, white.shape[1], white.shape[1]))
    for half, contrast in zip(halves, contrasts, strict=True):
        columns, n_effective = half.T.astype(np.float32), effective_sample_size(half)
        for index, column in enumerate(columns[:-1]):
            others = columns[index + 1 :]
            unit = 1 / np.maximum(n_effective[index], n_effective[index + 1 :])
            pairs = (column[None], others), ((column + others) / 2**0.5, (column - others) / 2**0.5)
            plain, blended = (np.maximum(_dependence(*pair) - FREEDOM * unit, 0) for pair in pairs)
            contrast[index, index + 1 :] = blended / (plain + SLIGHT + np.sqrt(FREEDOM) * unit)
    return (contrasts + contrasts.mT).min(axis=0)


def _dependence(first: NDArray, second: NDArray) -> NDArray:
    """The sum of the squared canonical correlations of three functions of each pair of series."""
    features = [np.stack([x, np.sqrt(1 + x**2), np.tanh(x)], axis=1) for x in (first, second)]
    a, b = (x - x.mean(axis=2, keepdims=True) for x in features)
    cross, ridge = a @ b.mT, 1e-5 * a.shape[2] * np.eye(3)
    products = (
        np.linalg.solve(a @ a.mT + ridge, cross) * np.linalg.solve(b @ b.mT + ridge, cross.mT).mT
    )
    return products.sum(axis=(1, 2))
