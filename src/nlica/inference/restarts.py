"""The search for a row's mode from the encoder's guess, and from others if it fits badly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.inference.linear import LinearModeSearch
from nlica.inference.modes import Joint, Modes, ModeSearch
from nlica.model.decoder import Decoder
from nlica.model.latent import LatentModel

RESTARTS = 4
FAR, HINTED = (0.5, 8), (0, 3)  # the descents of a restart, and from a mode found before
AMPLE_SPARE = 10
PROBES = 64  # points at which to see which variables a source drives
FARTHEST_GUESS = 5  # in standard deviations of the prior's widest component


class Schedule(NamedTuple):
    """How hard a row's mode is searched for.

    Attributes:
        first: The extra noise and the steps of the descent from the encoder's guess.
        margin: The standard deviations of surprise that pass without a restart.
        is_local: Whether a restart leaves alone the sources whose variables fit.
    """

    first: tuple[float, int]
    margin: float
    is_local: bool


QUICK, THOROUGH = Schedule((0.3, 3), 6.0, is_local=True), Schedule((0.05, 4), 2.5, is_local=False)


def has_ample_spare(decoder: Decoder) -> bool:
    """Many more variables than sources hold a row near its mode, and betray a wrong one."""
    n_variables, n_latents = decoder.slopes.shape
    return n_variables - n_latents >= AMPLE_SPARE


def search_of(model: LatentModel, root: NDArray | None = None) -> ModeSearch:
    """Of a model without a correlation. `root` is that of the one that was whitened away."""
    decoder, noise, shapes = model.decoder, model.noise, model.prior.shapes
    if decoder.readout.size:
        return ModeSearch(Joint.of(decoder, noise, shapes), root)
    return LinearModeSearch(Joint.of(decoder, noise, shapes.compact()), root)


def find_modes(model: LatentModel, table: NDArray, hint: NDArray | None, restarts: int) -> Modes:
    """In the decoder's coordinates. Each `energy` is less that of a row which fits exactly."""
    search, usual = search_of(model), (model.prior.shapes.entropy() - 1 / 2).sum()
    is_curved = bool(model.decoder.readout.size)
    schedule = QUICK if is_curved and has_ample_spare(model.decoder) else THOROUGH
    if hint is not None:
        best = search.descend(table, hint.astype(np.float32), *HINTED)
    else:
        # The guess takes a censored cell at its bound, and so is far from the mode.
        first = schedule.first if model.noise.bounds is None else FAR
        best = search.descend(table, _guess(model, table, search), *first)
    n_seen = (~np.isnan(table)).sum(axis=1)
    tolerable = usual + (n_seen + schedule.margin * np.sqrt(2 * n_seen)) / 2 + 1e-3
    shifts = np.random.default_rng(0).standard_normal((RESTARTS, model.n_latents), np.float32)
    shifts[0] = 0
    for shift in shifts[: restarts if is_curved else min(restarts, 1)]:  # a line has no folds
        if not len(rows := np.flatnonzero(best.energy > tolerable)):
            break
        cells, before = table[rows], Modes(*(array[rows] for array in best))
        start = _guess(model, np.where(np.isnan(cells), before.predicted, cells), search) + shift
        if schedule.is_local:
            start = towards(start, before, cells, search.joint)
        after = search.descend(cells, start, *FAR)
        # A growing noise lessens the energy of a high reading, which must not count.
        is_better = after.energy + after.log_normaliser < before.energy + before.log_normaliser
        for kept, new in zip(best, after, strict=True):
            kept[rows[is_better]] = new[is_better]
    return best._replace(energy=best.energy - usual)


def towards(target: NDArray, found: Modes, table: NDArray, joint: Joint) -> NDArray:
    """Each source moved towards the target by its share in the misfit; the worst, all the way.

    Among many sources, few are lost at once. Moving them all would lose others.
    """
    probes = np.random.default_rng(0).standard_normal((target.shape[1], PROBES), np.float32)
    reach = (joint.decoder.linearise(probes)[1] ** 2).mean(axis=2) + 1e-9
    cells = joint.residuals(table.T, found.predicted.T).energies.T
    blame = cells @ (reach / reach.sum(axis=0)) + 1e-9
    return found.latents + blame / blame.max(axis=1, keepdims=True) * (target - found.latents)


def _guess(model: LatentModel, table: NDArray, search: ModeSearch) -> NDArray:
    farthest = FARTHEST_GUESS * model.prior.shapes.scales.max()
    return search.guess(model.encoder, np.nan_to_num(table)).clip(-farthest, farthest)
