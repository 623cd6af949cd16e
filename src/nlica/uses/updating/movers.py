"""The few sensors that have changed far more than the others.

Let sensor `i` read `θᵢ·φ` too high, in units of its noise, where `φ` is 1 followed by the whitened
sources. The sources soak up the part of that along the Jacobian, so the errors show only

    u = mean(error · φᵀ) = H θ,        H = mean(I − G (GᵀG)⁻¹ Gᵀ),

with `G` the whitened Jacobian. Many `θ` give one `u`. The one with the fewest sensors is found
by forward selection, up to half the spare sensors, within which it is the only one so sparse.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import stdtrit

from nlica.model.latent import LatentModel
from nlica.model.noise import TAIL
from nlica.uses.updating.reading import Reading, modes_of, without_wild_cells

LEAST_MOVE = 0.25  # standard deviations of the noise
OTHER_UNITS = 10.0  # a variable's own standard deviations
QUIET, PLAIN = 0.15, 10.0  # beside sensors so still, a change so many times as large needs no test
CHANCE = 0.01
ROUNDS, CLEARER = 4, 100.0
FLAT = 1e-5  # the precision of a prior that only keeps a matrix invertible
UNCHECKED = 1e-4  # of a sensor's change, which is all that the others would let show
ALIKE = 0.99  # a correlation between the marks that two sensors' changes leave
STARTS, CLOSE = 8, 4.0  # within this factor of the best account, the shortest is taken
FEW_SENSORS, MOST_ROWS = 64, 256


class Movers(NamedTuple):
    """What the errors show.

    Attributes:
        found: The sensors that stand out.
        doubles: For any of those, another whose change would look just the same.
        unchecked: Those whose every change the sources would soak up.
        drift: The typical change of level among the rest, in standard deviations of the noise.
        unexplained: The mean square of all their changes, in the same unit.
    """

    found: list[int]
    doubles: dict[int, int]
    unchecked: list[int]
    drift: float
    unexplained: float


def movers_of(model: LatentModel, rows: NDArray) -> tuple[Movers, Reading]:
    """With the reading of the rows by the other sensors."""
    most = ((~np.isnan(rows)).any(axis=0).sum() - model.n_latents + 1) // 2
    best = _in_rounds(model, rows, [], most)
    if best[0].unexplained < LEAST_MOVE**2:
        return best
    # A gross change drags the sources beyond where the decoder is straight, or the noise even.
    predicted = model.decoder(modes_of(model, rows).T).T
    errors = abs(rows - predicted) / model.noise_scales(predicted)
    for sizes, limit in ((errors, TAIL), (abs(rows), OTHER_UNITS)):
        medians = np.ma.filled(np.ma.median(np.ma.masked_invalid(sizes), axis=0), 0)
        if 0 < len(gross := np.flatnonzero(medians > limit).tolist()) <= most:
            other = _in_rounds(model, rows, gross, most)
            best = other if CLEARER * other[0].unexplained < best[0].unexplained else best
    return best


def _in_rounds(
    model: LatentModel, rows: NDArray, found: list[int], most: int
) -> tuple[Movers, Reading]:
    """The rows are read again without the movers, until no more are found."""
    doubles: dict[int, int] = {}
    if found:
        found, doubles = _likeliest(found, _Evidence.of(rows, Reading.of(model, rows)), rows)
    for turn in range(ROUNDS, -1, -1):
        still = np.where(np.isin(np.arange(rows.shape[1]), found), np.nan, rows)
        reading = Reading.of(model, still)
        still = without_wild_cells(still, reading.predicted)
        reading = reading.again(model, still)
        more = _further_movers(still, reading, most - len(found) if turn else 0)
        found, doubles = found + more.found, doubles | more.doubles
        if not more.found:
            break
    return more._replace(found=found, doubles=doubles), reading


def _further_movers(rows: NDArray, reading: Reading, most: int) -> Movers:
    """At most so many, among the sensors that the reading has heard."""
    evidence = _Evidence.of(rows, reading)
    # Two sensors that move together look most like a third that moves the other way.
    firsts = np.argsort(-evidence.gains)[: STARTS if rows.shape[1] <= FEW_SENSORS else 1]
    accounts = [_selected(evidence, int(first), most) for first in firsts]
    left = [evidence.without(*account).unexplained for account in accounts]
    is_close = np.array(left) <= CLOSE * min(left)
    best = min(range(len(left)), key=lambda k: (not is_close[k], len(accounts[k]), left[k]))

    found, doubles = _likeliest(accounts[best], evidence, rows)
    rest = evidence.without(*found)
    unchecked = np.flatnonzero((evidence.shown <= UNCHECKED) & reading.is_heard.any(axis=0))
    return Movers(found, doubles, unchecked.tolist(), rest.drift, rest.unexplained)


class _Evidence(NamedTuple):
    marks: Float[NDArray, "variable term"]
    visibility: Float[NDArray, "variable variable"]

    @classmethod
    def of(cls, rows: NDArray, reading: Reading) -> "_Evidence":
        return cls(_marks(rows, reading), _visibility(reading))

    @property
    def shown(self) -> NDArray:
        return np.diag(self.visibility).clip(min=UNCHECKED)

    @property
    def gains(self) -> NDArray:
        """How much of the marks each sensor alone would explain."""
        return (self.marks**2).sum(axis=1) / self.shown * (self.shown > UNCHECKED)

    @property
    def n_spare(self) -> float:
        return max(float(np.trace(self.visibility)), 1)

    @property
    def unexplained(self) -> float:
        return float((self.marks**2).sum() / self.n_spare)

    @property
    def drift(self) -> float:
        return float(np.sqrt((self.marks[:, 0] ** 2).sum() / self.n_spare))

    def alike(self, sensor: int) -> NDArray:
        is_alike = self.visibility[sensor] ** 2 > ALIKE**2 * self.shown * self.shown[sensor]
        return np.union1d(np.flatnonzero(is_alike), sensor)

    def without(self, *sensors: int) -> "_Evidence":
        """What is left if these are free to change."""
        chosen = list(sensors)
        rows = self.visibility[chosen]
        pivots = np.linalg.lstsq(rows[:, chosen], rows, rcond=None)[0].T
        return _Evidence(self.marks - pivots @ self.marks[chosen], self.visibility - pivots @ rows)


def _likeliest(
    movers: list[int], evidence: _Evidence, rows: NDArray
) -> tuple[list[int], dict[int, int]]:
    """Of sensors that only check each other, it is the one that has left its usual range."""
    strangeness = np.ma.filled(np.ma.masked_invalid(rows**2).mean(axis=0), 0)
    found = list(movers)
    doubles: dict[int, int] = {}
    for place, mover in enumerate(movers):
        alike = evidence.without(*found[:place], *found[place + 1 :]).alike(mover)
        found[place], *others = alike[np.argsort(-strangeness[alike])].tolist()
        doubles |= {found[place]: others[0]} if others else {}
    return found, doubles


def _selected(whole: _Evidence, first: int, most: int) -> list[int]:
    picked: list[int] = []
    evidence, count = whole, 0
    for rank in range(1, most + 1):
        best = int(evidence.gains.argmax()) if picked else first
        if (gain := evidence.gains[best]) < LEAST_MOVE**2 * evidence.shown[best]:
            break
        picked.append(best)
        evidence = evidence.without(best)
        # One mover hides another, so a test that fails does not end the search (Rosner 1983).
        limit = stdtrit(evidence.n_spare, CHANCE / (2 * rank * len(whole.marks))) ** 2
        limit = min(limit, PLAIN**2) if evidence.unexplained < QUIET**2 else limit
        count = rank if gain > limit * evidence.unexplained else count
    picked = picked[:count]
    moves = np.linalg.solve(whole.visibility[np.ix_(picked, picked)], whole.marks[picked])
    return [k for k, move in zip(picked, moves, strict=True) if move @ move > LEAST_MOVE**2]


def _marks(rows: NDArray, reading: Reading) -> NDArray:
    """`u`, (variable, 1 + latent), with the mean taken over each row's posterior too."""
    errors = np.nan_to_num(rows - reading.predicted) / reading.noise
    by_source = errors.T @ (reading.coordinates - reading.mean)
    by_source -= (reading.whitened @ reading.covariances).sum(axis=0)
    whitened = np.linalg.solve(np.linalg.cholesky(reading.spread), by_source.T).T
    return np.c_[errors.sum(axis=0), whitened] / len(rows)


def _visibility(reading: Reading) -> NDArray:
    """`H`, (variable, variable)."""
    step = -(len(reading.is_heard) // -MOST_ROWS) if reading.is_heard.shape[1] > FEW_SENSORS else 1
    whitened, is_heard = reading.whitened[::step], reading.is_heard[::step]
    roots = np.linalg.cholesky(whitened.mT @ whitened + FLAT * np.eye(whitened.shape[2]))
    bases = np.linalg.solve(roots, whitened.mT).reshape(-1, is_heard.shape[1])
    return np.diag(is_heard.mean(axis=0)) - bases.T @ bases / len(is_heard)
