"""A row's tries at its sources: the first, and more if it fits badly."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nlica.model.decoder import Decoder
from nlica.model.modes import Landscape, Modes
from nlica.model.noise import cell_energies, residuals

RETRIES = 4
FAR, HINTED = (0.5, 8), (0, 3)  # the descents of a retry, and from sources found before
AMPLE_SPARE = 10
PROBES = 64  # points at which to see which variables a source drives


@dataclass(frozen=True)
class Tries:
    """How hard a row's sources are searched for.

    Attributes:
        first: The slack and the steps of the descent from the encoder's guess.
        margin: The standard deviations of surprise that pass without a retry.
        is_local: Whether a retry leaves alone the sources whose variables fit.
    """

    first: tuple[float, int]
    margin: float
    is_local: bool
    most_retries: int = RETRIES


QUICK = Tries((0.3, 3), 6.0, is_local=True)
THOROUGH = Tries((0.05, 4), 2.5, is_local=False)
LINEAR = replace(THOROUGH, most_retries=1)  # a line has no folds to jump over


def tries_for(decoder: Decoder) -> Tries:
    if not decoder.readout.size:
        return LINEAR
    return QUICK if has_ample_spare(decoder) else THOROUGH


def has_ample_spare(decoder: Decoder) -> bool:
    """Many more variables than sources hold a row near its mode, and betray a wrong one."""
    n_variables, n_sources = decoder.slopes.shape
    return n_variables - n_sources >= AMPLE_SPARE


def towards(target: NDArray, found: Modes, table: NDArray, landscape: Landscape) -> NDArray:
    """Each source moved towards the target by its share in the misfit; the worst, all the way.

    Among many sources, few are lost at once. Moving them all would lose others.
    """
    probes = np.random.default_rng(0).standard_normal((target.shape[1], PROBES), np.float32)
    reach = (landscape.decoder.linearise(probes)[1] ** 2).mean(axis=2) + 1e-9
    cells = cell_energies(residuals(table, found.fitted), landscape.noise(found.fitted.T).T)
    blame = cells @ (reach / reach.sum(axis=0)) + 1e-9
    return found.sources + blame / blame.max(axis=1, keepdims=True) * (target - found.sources)
