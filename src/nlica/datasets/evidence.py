"""Dense mixtures, whose sources only the rows' order or their conditions can tell apart."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.stats import ortho_group

from nlica.datasets.mixture import Mixture
from nlica.datasets.networks import curved_network
from nlica.datasets.settings import Seed, require_count, require_noise

TIME_CONSTANTS = 1.5, 20.0  # in rows, of the quickest source and of the slowest
WARM_UP_ROWS = 400
SCALES = 0.4, 1.8
LAYERS = 2


def make_series_mixture(
    n_sources: int,
    n_variables: int | None = None,
    *,
    n_rows: int = 10_000,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Mixture:
    """Simulate a log, in which every source drives every variable through a random network.

    Each source is a damped swing that Gaussian noise keeps going, with a variance of 1. The first
    is the quickest and the last the slowest.

    Args:
        n_sources: The number of sources.
        n_variables: At least twice as many and one more, so that the mixing does not cross itself.
            By default three times as many.
        n_rows: The number of rows.
        noise: The standard deviation of Gaussian noise on each variable, whose own is about 1.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows and noise.
    """
    require_count("n_sources", n_sources, minimum=1)
    n_variables = 3 * n_sources if n_variables is None else n_variables
    require_count("n_variables", n_variables, minimum=2 * n_sources + 1)
    require_count("n_rows", n_rows, minimum=1)
    require_noise(noise)

    rng = np.random.default_rng(random_state)
    networks = [curved_network(row, rng) for row in rng.normal(size=(n_variables, n_sources))]
    paces = np.geomspace(*TIME_CONSTANTS, n_sources)
    sources = np.column_stack([_swing(pace, n_rows, rng) for pace in paces])
    table = np.column_stack([network(sources) for network in networks])
    table += noise * rng.normal(size=table.shape)
    return Mixture(table, sources, np.ones((n_variables, n_sources), bool))


def make_conditions_mixture(
    n_sources: int,
    *,
    n_conditions: int = 12,
    n_rows: int = 10_000,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Mixture:
    """Simulate runs in which each Gaussian source has another spread, behind a deep mixing.

    There are as many variables as sources. Each layer rotates them and bends each one monotonely,
    so the mixing is invertible. The labels are `run 1`, `run 2`, …, in stretches of equal length.

    Args:
        n_sources: The number of sources, and of variables: at least 2.
        n_conditions: The number of runs.
        n_rows: The number of rows.
        noise: The standard deviation of Gaussian noise on each variable, whose own is about 1.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows and noise.
    """
    require_count("n_sources", n_sources, minimum=2)
    require_count("n_conditions", n_conditions, minimum=1)
    require_count("n_rows", n_rows, minimum=1)
    require_noise(noise)

    rng = np.random.default_rng(random_state)
    *rotations, last = ortho_group.rvs(n_sources, LAYERS + 1, rng)
    scales = np.exp(rng.uniform(np.log(SCALES[0]), np.log(SCALES[1]), (n_conditions, n_sources)))
    runs = np.arange(n_rows) * n_conditions // n_rows
    table = sources = scales[runs] * rng.normal(size=(n_rows, n_sources))
    for rotation in rotations:
        table = table @ rotation
        table = 0.8 * table + 0.5 * (np.hypot(table, 0.5) - 1)
    table = table @ last + noise * rng.normal(size=table.shape)
    labels = np.array([f"run {run + 1}" for run in range(n_conditions)])[runs]
    return Mixture(table, sources, np.ones((n_sources, n_sources), bool), conditions=labels)


def _swing(time_constant: float, n_rows: int, rng: np.random.Generator) -> NDArray:
    poles = np.exp((-1 + np.array([1j, -1j])) / time_constant)
    feedback = np.poly(poles).real
    gain = np.linalg.norm(lfilter([1], feedback, np.eye(1, WARM_UP_ROWS)[0]))
    return lfilter([1 / gain], feedback, rng.normal(size=WARM_UP_ROWS + n_rows))[WARM_UP_ROWS:]
