"""The few sensors that have changed far more than the others.

Let sensor `i` read `θᵢ·φ` too high, in units of its noise, where `φ` is 1 followed by the whitened
sources. The sources soak up the part of that along the Jacobian, so the errors show only

    u = mean(error · φᵀ) = H θ,        H = mean(I − G (GᵀG)⁻¹ Gᵀ),

with `G` the whitened Jacobian. Many `θ` give one `u`. The one with the fewest sensors is found
by forward selection, up to half the spare sensors, within which it is the only one so sparse.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from nlica.uses.updating.reading import Reading

LEAST_MOVE = 0.25  # standard deviations of the noise
CHANCE = 0.01
FLAT = 1e-3  # the precision of a prior that only keeps a matrix invertible
UNCHECKED = 0.01  # of a sensor's change, which is all that the others would let show
ALIKE = 0.99  # a correlation between the marks that two sensors' changes leave
MOST_ROWS = 256


class Movers(NamedTuple):
    """What the errors show.

    Attributes:
        found: The sensors that stand out.
        doubles: For any of those, another whose change would look just the same.
        drift: The typical change of level among the rest, in standard deviations of the noise.
    """

    found: list[int]
    doubles: dict[int, int]
    drift: float


def movers_of(rows: NDArray, reading: Reading, most: int) -> Movers:
    """At most so many, among the sensors that the reading has heard."""
    whole = _marks(rows, reading), _visibility(reading)
    marks, visibility = whole
    strangeness = (np.nan_to_num(rows) ** 2).sum(axis=0) / reading.is_heard.sum(axis=0).clip(min=1)
    picked: list[int] = []
    doubles, count, drift = {}, 0, _drift(marks, visibility)
    for rank in range(1, most + 1):
        shown = np.diag(visibility).clip(min=UNCHECKED)
        gains = (marks**2).sum(axis=1) / shown * (shown > UNCHECKED)
        if gains[best := gains.argmax()] < LEAST_MOVE**2 * shown[best]:
            break
        # Of sensors that only check each other, it is the one that has left its usual range.
        alike = np.flatnonzero(visibility[best] ** 2 > ALIKE**2 * shown * shown[best])
        best, *others = alike[np.argsort(-strangeness[alike])].tolist()
        picked.append(best)
        doubles |= {best: others[0]} if others else {}
        pivot = visibility[:, best] / shown[best]
        marks = marks - np.outer(pivot, marks[best])
        visibility = visibility - np.outer(pivot, visibility[best])
        # One mover hides another, so a test that fails does not end the search (Rosner 1983).
        n_spare = max(np.trace(visibility), 1)
        limit = stdtrit(n_spare, CHANCE / (2 * rank * len(marks))) ** 2
        if gains[best] > limit * (marks**2).sum() / n_spare:
            count, drift = rank, _drift(marks, visibility)
    picked = picked[:count]
    moves = np.linalg.solve(whole[1][np.ix_(picked, picked)], whole[0][picked])
    found = [k for k, move in zip(picked, moves, strict=True) if move @ move > LEAST_MOVE**2]
    return Movers(found, {k: doubles[k] for k in found if k in doubles}, drift)


def _drift(marks: NDArray, visibility: NDArray) -> float:
    return float(np.sqrt((marks[:, 0] ** 2).sum() / max(np.trace(visibility), 1)))


def _marks(rows: NDArray, reading: Reading) -> NDArray:
    """`u`, (variable, 1 + latent), with the mean taken over each row's posterior too."""
    errors = np.nan_to_num(rows - reading.predicted) / reading.noise
    by_source = errors.T @ (reading.coordinates - reading.mean)
    by_source -= (reading.whitened @ reading.covariances).sum(axis=0)
    whitened = np.linalg.solve(np.linalg.cholesky(reading.spread), by_source.T).T
    return np.c_[errors.sum(axis=0), whitened] / len(rows)


def _visibility(reading: Reading) -> NDArray:
    """`H`, (variable, variable)."""
    step = -(len(reading.is_heard) // -MOST_ROWS) if reading.is_heard.shape[1] > 32 else 1
    whitened, is_heard = reading.whitened[::step], reading.is_heard[::step]
    roots = np.linalg.cholesky(whitened.mT @ whitened + FLAT * np.eye(whitened.shape[2]))
    bases = np.linalg.solve(roots, whitened.mT).reshape(-1, is_heard.shape[1])
    return np.diag(is_heard.mean(axis=0)) - bases.T @ bases / len(is_heard)
