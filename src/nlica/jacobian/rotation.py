"""The rotation of the sources that makes a Jacobian sparsest."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.stats import ortho_group

SOFTNESS = (0.3, 0.1, 0.03)
# Where gradients keep their directions, a rotation can make entries small by luck, but not zero.
FINE_SOFTNESS = (*SOFTNESS, 0.005)
MAX_SWEEPS = 12
FEW_SOURCES = 8
TRIES = 96
REWEIGHTINGS = 5
# A quarter turn only swaps two sources, so these angles cover every distinct plane rotation.
COARSE_ANGLES = np.arange(-6, 6) * np.pi / 24
REFINEMENTS = np.pi / 24 / 3.0 ** np.arange(1, 5)


def second_moments(
    jacobians: Float[NDArray, "row variable source"],
) -> Float[NDArray, "variable source source"]:
    """The mean outer product of each variable's gradient: all that a rotation's score needs."""
    gradients = np.asarray(jacobians, float).transpose(1, 0, 2)
    return gradients.transpose(0, 2, 1) @ gradients / len(jacobians)


def density(moments: Float[NDArray, "variable source source"], softness: float) -> float:
    """`Σ log(1 + S²/ε²)` over the entries' RMS values S: a concave stand-in for their count."""
    return float(np.log1p(np.einsum("ijj->ij", moments) / softness**2).sum())


def sparse_rotation(
    moments: Float[NDArray, "variable source source"],
    rng: np.random.Generator,
    *,
    n_starts: int = 3,
    softness: Sequence[float] = SOFTNESS,
) -> Float[NDArray, "source source"]:
    """The orthogonal R for which `J @ R` has the least `density`, as `softness` steps down.

    Jacobi sweeps of plane rotations, from the identity and then from random rotations. The soft
    steps can lead every start into one basin, so the starts skip different numbers of them.
    """
    n_sources = moments.shape[-1]
    if n_sources < 2:
        return np.eye(n_sources)
    starts = [np.eye(n_sources)]
    starts += [ortho_group.rvs(n_sources, random_state=rng) for _ in range(n_starts - 1)]
    rotations = [_descend(moments, starts[0], softness[-1:])]
    if n_sources <= FEW_SOURCES:
        built = _column_by_column(moments, rng, softness[-1])
        rotations.append(_descend(moments, built, softness[-1:]))
    for index, start in enumerate(starts):
        rotations.append(_descend(moments, start, softness[index % len(softness) :]))
    return min(rotations, key=lambda turn: density(turn.T @ moments @ turn, softness[-1]))


def _column_by_column(moments: NDArray, rng: np.random.Generator, softness: float) -> NDArray:
    """The best of many rotations whose columns are chosen in turn, each to spare some variables.

    With few sources most entries are in use, and the true basin is too narrow for a random start.
    """
    n_sources = moments.shape[-1]
    n_tries = round(TRIES * max(SOFTNESS[-1] / softness, 1))  # the basins narrow with it
    turns = np.tile(np.eye(n_sources), (n_tries, 1, 1))
    for column in range(n_sources - 1):
        rest = turns[:, :, column:]
        directions = rest @ rng.normal(size=(n_tries, n_sources - column, 1)) / np.sqrt(n_sources)
        for _ in range(REWEIGHTINGS):
            squares = np.tensordot(directions * directions.mT, moments, ([1, 2], [1, 2]))
            blend = np.tensordot(1 / (squares + softness**2), moments, 1)
            axes = rest @ np.linalg.eigh(rest.mT @ blend @ rest)[1]
            directions = axes[:, :, :1]
        turns[:, :, column:] = axes
    return min(turns, key=lambda turn: density(turn.T @ moments @ turn, softness))


def _descend(moments: NDArray, rotation: NDArray, softness: Sequence[float]) -> NDArray:
    moments = rotation.T @ moments @ rotation
    for epsilon in softness:
        for _ in range(MAX_SWEEPS):
            before = density(moments, epsilon)
            for first, second in _disjoint_pairs(len(rotation)):
                angles = _best_angles(moments, first, second, epsilon)
                turn = np.eye(len(rotation))
                turn[first, first] = turn[second, second] = np.cos(angles)
                turn[second, first], turn[first, second] = np.sin(angles), -np.sin(angles)
                moments, rotation = turn.T @ moments @ turn, rotation @ turn
            if density(moments, epsilon) > before * (1 - 1e-4):
                break
    return rotation


def _best_angles(moments: NDArray, first: NDArray, second: NDArray, epsilon: float) -> NDArray:
    own, other = moments[:, first, first, None], moments[:, second, second, None]
    middle, gap = (own + other) / 2 + epsilon**2, (own - other) / 2
    cross, pairs = moments[:, first, second, None], np.arange(len(first))

    def best_of(angles: NDArray) -> NDArray:
        swing = gap * np.cos(2 * angles) + cross * np.sin(2 * angles)
        costs = np.log(middle**2 - swing**2).sum(axis=0) + 1e-9 * angles**2  # ties stay put
        return angles[pairs, costs.argmin(axis=1), None]

    angles = best_of(np.tile(COARSE_ANGLES, (len(first), 1)))
    for step in REFINEMENTS:
        angles = best_of(angles + step * np.array([-1, 0, 1]))
    return angles[:, 0]


def _disjoint_pairs(n: int) -> Iterator[tuple[NDArray, NDArray]]:
    """Every pair once, in rounds whose pairs share no member, so that a round is one array step."""
    first, second = np.triu_indices(n, 1)
    for total in range(n):
        chosen = (first + second) % n == total
        if chosen.any():
            yield first[chosen], second[chosen]
