"""The rotation of the sources that makes a Jacobian sparsest."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.stats import ortho_group

from nlica.jacobian.sparsity import SUPPORT_THRESHOLD

SOFTNESS = (0.3, 0.1, 0.03)
# Where gradients keep their directions, a rotation can make entries small by luck, but not zero.
FINE_SOFTNESS = (*SOFTNESS, 0.005)
MAX_SWEEPS = 12
FEW_SOURCES = 8
MOST_RANK = 8
TRIES = 96
REWEIGHTINGS = 5
# A quarter turn only swaps two sources, so these angles cover every distinct plane rotation.
COARSE_TURNS = np.exp(2j * np.arange(-6, 6) * np.pi / 24)
REFINEMENTS = 3
NESTING_COST = 2.0  # about a third of an entry
TIE = 1e-5  # a pair that gains less stays as it is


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
    rng: np.random.Generator | None = None,
    *,
    n_starts: int = 3,
    softness: Sequence[float] = SOFTNESS,
) -> Float[NDArray, "source source"]:
    """The orthogonal R for which `J @ R` has the least `density`, as `softness` steps down.

    Jacobi sweeps of plane rotations, from the identity and then from scattered rotations, which are
    always the same ones unless an `rng` draws them. The soft steps can lead every start into one
    basin, so the starts skip different numbers of them.
    """
    n_sources = moments.shape[-1]
    if n_sources < 2:
        return np.eye(n_sources)
    if n_sources <= FEW_SOURCES and len(moments) <= n_sources:  # many basins are about as deep
        n_starts *= FEW_SOURCES
    rng = rng or np.random.default_rng(0)
    starts = [np.eye(n_sources)]
    starts += [ortho_group.rvs(n_sources, random_state=rng) for _ in range(n_starts - 1)]
    skips = [index % len(softness) for index in range(n_starts)]
    fine = [starts[0]]
    if n_sources <= FEW_SOURCES:
        fine.append(_column_by_column(moments, rng, softness[-1]))
    skips = [len(softness) - 1] * len(fine) + skips
    rotations = _descend(moments, np.array(fine + starts), np.array(skips), softness)
    rotated = rotations.mT[:, None] @ moments @ rotations[:, None]
    costs = [density(each, softness[-1]) + NESTING_COST * _n_nested(each) for each in rotated]
    return rotations[np.argmin(costs)]


def _n_nested(moments: NDArray) -> int:
    """How often one source's variables lie among another's, which Theorem 1 assumes away.

    A square cycle has a triangular twin with as many zeros, and only this tells them apart.
    """
    drives = (np.einsum("ijj->ij", moments) > SUPPORT_THRESHOLD**2).astype(int)
    is_inside = (drives.T @ (1 - drives) == 0) & drives.any(axis=0)[:, None]
    return int(is_inside.sum() - np.trace(is_inside))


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


def _factored(moments: NDArray) -> tuple[Float[NDArray, "source rank variable"], NDArray]:
    """Each variable's few main gradients, which are cheap to turn, and the mean of what is left."""
    values, axes = np.linalg.eigh(moments)
    rank = np.clip((values.max(axis=0) > 1e-12).sum(), 1, MOST_RANK)
    factors = axes[:, :, -rank:] * np.sqrt(values[:, None, -rank:].clip(0))
    return factors.transpose(1, 2, 0), values[:, :-rank].clip(0).sum(axis=1) / len(axes[0])


def _descend(
    moments: NDArray, starts: NDArray, skips: NDArray, softness: Sequence[float]
) -> NDArray:
    """All the starts at once, each without the first `skips` of the steps of softness."""
    (factors, rest), n = _factored(moments), starts.shape[-1]
    columns, rounds = starts.mT.reshape(-1, 1, n).copy(), list(_disjoint_pairs(n))
    factors = np.tensordot(columns[:, 0], factors, 1)
    for index, epsilon in enumerate(softness):
        is_moving, before = skips <= index, np.inf
        for _ in range(MAX_SWEEPS):
            costs = np.log1p(((factors**2).sum(axis=1) + rest) / epsilon**2)
            now = costs.reshape(len(starts), -1).sum(axis=1)
            is_moving, before = is_moving & (now < before * (1 - 1e-4)), now
            for pairs in rounds if is_moving.any() else ():
                first, second = (
                    np.add.outer(n * np.flatnonzero(is_moving), x).ravel() for x in pairs
                )
                angles = _best_angles(factors[first], factors[second], rest + epsilon**2)
                cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
                for turned in (factors, columns):
                    one, other = turned[first], turned[second]
                    turned[first], turned[second] = cos * one + sin * other, cos * other - sin * one
    return columns.reshape(starts.shape).mT


def _best_angles(first: NDArray, second: NDArray, least: NDArray) -> NDArray:
    """The best of a coarse grid, refined by reweighted least squares.

    After a turn by θ, a variable's two squares are `middle ± Re(swing · exp(−2iθ))`.
    """
    one, other = (np.einsum("pri,pri->pi", factors, factors) for factors in (first, second))
    middle = (one + other) / 2 + least
    swing = ((one - other) / 2 + 1j * np.einsum("pri,pri->pi", first, second)) / middle
    shares = np.multiply.outer(COARSE_TURNS.real, swing.real, dtype=np.float32)
    shares += np.multiply.outer(COARSE_TURNS.imag, swing.imag, dtype=np.float32)
    costs = np.log((1 - shares**2).clip(1e-7)).sum(axis=2) + TIE * abs(COARSE_TURNS - 1)[:, None]
    turns = COARSE_TURNS[costs.argmin(axis=0)]
    for _ in range(REFINEMENTS):
        shares = (swing * turns.conj()[:, None]).real
        turns = (shares / (1 - shares**2) * swing).sum(axis=1) + TIE * turns
        turns /= abs(turns)
    return np.angle(turns) / 2


def _disjoint_pairs(n: int) -> Iterator[tuple[NDArray, NDArray]]:
    """Every pair once, in rounds whose pairs share no member, so that a round is one array step."""
    first, second = np.triu_indices(n, 1)
    for total in range(n):
        chosen = (first + second) % n == total
        if chosen.any():
            yield first[chosen], second[chosen]
