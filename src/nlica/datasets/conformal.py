"""Mixtures with independent influences: the mixing Jacobian's columns are orthogonal."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ortho_group

from nlica.datasets.mixture import Mixture
from nlica.datasets.settings import Seed, random_scales, require_count
from nlica.moebius.transformation import Moebius

POLE_RADII = 2
POLE_DEVIATIONS = 6
POLAR_SCALES = (0.3, 0.6)  # the angle passes ±π, where the map overlaps, once in six million rows


def make_moebius_mixture(
    n_sources: int, *, n_rows: int = 10_000, random_state: Seed = None
) -> Mixture:
    """Simulate a Möbius map of scaled Gaussian sources: the paper's II setting.

    The sources' variances are drawn from U[0.5, 3]. Their scaling keeps volume, and leaves
    variances in geometric progression, the largest six times the smallest.

    Args:
        n_sources: The number of sources, and of variables: at least 2.
        n_rows: The number of rows.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    require_count("n_sources", n_sources, minimum=2)
    require_count("n_rows", n_rows, minimum=1)
    rng = np.random.default_rng(random_state)
    deviations = random_scales(n_sources, rng)
    scales = np.sqrt(rng.permutation(np.geomspace(0.5, 3, n_sources))) / deviations
    scales /= np.exp(np.log(scales).mean())
    mixing = _random_moebius(deviations * scales, rng)
    sources = deviations * rng.normal(size=(n_rows, n_sources))
    return Mixture(mixing(sources * scales), sources, np.ones((n_sources, n_sources), bool))


def make_polar_mixture(*, n_rows: int = 10_000, random_state: Seed = None) -> Mixture:
    """Simulate points in the plane whose log-radius and angle are the two Gaussian sources.

    Their standard deviations are 0.3 and 0.6, and the angle is measured from a random direction.
    The map keeps angles, but is no Möbius map.

    Args:
        n_rows: The number of rows.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    require_count("n_rows", n_rows, minimum=1)
    rng = np.random.default_rng(random_state)
    heading = rng.uniform(-np.pi, np.pi)
    sources = rng.normal(size=(n_rows, 2)) * POLAR_SCALES
    radius, angle = np.exp(sources[:, 0]), heading + sources[:, 1]
    table = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return Mixture(table, sources, np.ones((2, 2), bool))


def _random_moebius(deviations: NDArray, rng: np.random.Generator) -> Moebius:
    """The pole lies well outside the sources, or a few rows would dwarf the rest."""
    rotation = ortho_group.rvs(len(deviations), random_state=rng)
    direction = rng.normal(size=len(deviations))
    direction /= np.linalg.norm(direction)
    distance = max(
        POLE_RADII * np.linalg.norm(deviations),
        POLE_DEVIATIONS * np.linalg.norm(deviations * direction),
    )
    return Moebius(rotation @ direction / distance, rotation, np.zeros(len(deviations)))
