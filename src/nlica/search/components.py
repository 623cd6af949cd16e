"""Linear independent components, and whether they are clear enough to believe."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from nlica.stats.samples import mutual_information, negentropy, standardised

LEAST_ROWS = 500  # with fewer, dependence among the components would go unseen
CLEAR_NEGENTROPY = 0.03
MOST_INFORMATION = 0.04  # nats between two components that still count as independent
ICA_STEPS = 100


def independent_components(
    effects: NDArray, count: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Symmetric FastICA (Hyvärinen 1999), and which components it has clearly separated.

    None has been if they are still dependent, as they are when the effects do not add up linearly.
    """
    if effects.shape[1] < count:
        return effects, np.zeros(count, bool)
    white = np.linalg.svd(effects - effects.mean(axis=0), full_matrices=False)[0][:, :count]
    white *= np.sqrt(len(white))
    tries = [_fixed_point(white, rng, skewed=skewed) for skewed in (False, False, True)]
    components = max(tries, key=lambda found: negentropy(found).sum())
    chance = 1 / np.sqrt(len(white))
    is_clear = negentropy(components) > CLEAR_NEGENTROPY + chance
    is_independent = mutual_information(components).max() < MOST_INFORMATION + chance / 2
    return standardised(components), is_clear & is_independent


def _fixed_point(white: NDArray, rng: np.random.Generator, *, skewed: bool) -> NDArray:
    turn = polar(rng.normal(size=(white.shape[1],) * 2))[0]
    for _ in range(ICA_STEPS):
        found = white @ turn
        scores = found**2 if skewed else np.tanh(found)
        slopes = 0 if skewed else (1 - scores**2).mean(axis=0)
        turn, before = polar(white.T @ scores / len(white) - turn * slopes)[0], turn
        if np.abs((turn * before).sum(axis=0)).min() > 1 - 1e-6:
            break
    return white @ turn
