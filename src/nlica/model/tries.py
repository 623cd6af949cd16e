"""A row's tries at its sources: the first, and more if it fits badly."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nlica.model.modes import Landscape, Modes
from nlica.model.noise import cell_energies, residuals

RETRIES = 4
FAR, HINTED = (0.5, 8), (0, 3)  # the descents of a retry, and from sources found before
LEAST_MARGIN = 2.5
PROBES = 64  # points at which to see which variables a source drives


@dataclass(frozen=True)
class Tries:
    """How hard a row's sources are searched for.

    Attributes:
        first: The slack and the steps of the descent from the encoder's guess.
        margin: The most standard deviations of surprise that pass without a retry.
        is_local: Whether a retry leaves alone the sources whose variables fit.
    """

    first: tuple[float, int]
    margin: float
    is_local: bool

    def tolerable(self, n_seen: NDArray) -> NDArray:
        """The surprise of a row with so many cells. In a wide one, some cell is always odd."""
        margins = np.clip(n_seen / 4, LEAST_MARGIN, self.margin)
        return (n_seen + margins * np.sqrt(2 * n_seen)) / 2 + 1e-3


USUAL = Tries((0.3, 3), 6.0, is_local=True)
VERSION_1 = Tries((0.05, 4), LEAST_MARGIN, is_local=False)


def towards(target: NDArray, found: Modes, table: NDArray, landscape: Landscape) -> NDArray:
    """Each source moved towards the target by its share in the misfit; the worst, all the way.

    Among many sources, few are lost at once. Moving them all would lose others.
    """
    probes = np.random.default_rng(0).standard_normal((target.shape[1], PROBES), np.float32)
    reach = (landscape.decoder.linearise(probes)[1] ** 2).mean(axis=2) + 1e-9
    cells = cell_energies(residuals(table, found.fitted), landscape.noise(found.fitted.T).T)
    blame = cells @ (reach / reach.sum(axis=0)) + 1e-9
    return found.sources + blame / blame.max(axis=1, keepdims=True) * (target - found.sources)
