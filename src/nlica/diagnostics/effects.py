"""How much of each variable each source explains, and in which direction."""

import numpy as np
from numpy.typing import NDArray

from nlica.model.mixing import Mixing

ONE_WAY = 0.6  # a mean slope of this share of the mean absolute slope: four parts in five agree


def explained_shares(mixing: Mixing, sources: NDArray, expansion: NDArray) -> NDArray:
    """Sobol's total effects, (variable, source), scaled to add up to all but the noise."""
    fitted = mixing.variables(sources).T
    shuffled = np.random.default_rng(0).permutation(sources)
    is_own = np.eye(sources.shape[1], dtype=bool)
    changes = (mixing.variables(np.where(own, shuffled, sources)).T - fitted for own in is_own)
    effects = np.transpose([((expansion @ change) ** 2).mean(axis=1) for change in changes])
    signal = (expansion @ fitted).var(axis=1)
    noise = expansion**2 @ (mixing.noise(fitted) ** 2).mean(axis=1)
    share = np.where(signal > 0, np.maximum(1 - noise, 0), 0)
    return effects * (share / np.maximum(effects.sum(axis=1), 1e-12))[:, None]


def directions(jacobians: NDArray, support: NDArray) -> NDArray:
    mean = jacobians.mean(axis=0)
    is_one_way = np.abs(mean) > ONE_WAY * np.abs(jacobians).mean(axis=0)
    return np.sign(mean).astype(int) * (is_one_way & support)
