"""What a quantity may depend on: a row's variables, its sources, and those sources' ranks.

A *view* is a vector of scales, one for each of these predictors, and 0 for one that it ignores.
"""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import ndtr

from nlica.uses.baseline import SCORES
from nlica.uses.calibration.processes import Family, Kernel

LENGTHS = np.array([0.5, 1.5, 5.0, 20.0])  # in standard deviations
LINEAR_LENGTH = 1.5  # it only sets the range of ridge penalties that the noises span
LEAKS = (0.0, 0.5)  # how much all the others count beside one source
TYPICAL_ROWS = 1024


def predictors_of(
    rows: NDArray, sources: NDArray, quantiles: Float[NDArray, "score source"]
) -> Float[NDArray, "row input"]:
    """From standardised rows with no gaps, and each source's quantiles at `SCORES`."""
    return np.c_[rows, sources, ranks_of(sources, quantiles)]


def ranks_of(sources: NDArray, quantiles: NDArray) -> NDArray:
    """Each source on a scale on which the fitted rows lie evenly. It goes on past their range."""
    even = np.sqrt(12) * (ndtr(SCORES) - 1 / 2)
    within = [np.interp(*pair, even) for pair in zip(sources.T, quantiles.T, strict=True)]
    return np.transpose(within) + sources - sources.clip(*quantiles[[0, -1]])


def drawn_sources(quantiles: NDArray, rng: np.random.Generator) -> NDArray:
    """Independent draws, each source from its distribution in the fitted rows."""
    draws = [np.interp(rng.normal(size=TYPICAL_ROWS), SCORES, column) for column in quantiles.T]
    return np.transpose(draws)


def families_of(n_variables: int, n_sources: int, n_covariates: int = 0) -> list[Family]:
    """Kernels on the table, on all the sources, and on each source, at every length.

    The table also has a linear one, since even a slight curvature drowns its faint directions.
    Covariates follow the variables, and each view comes with them and without.
    """

    def with_covariates(views: NDArray) -> NDArray:
        scales = (0, 1) if n_covariates else (0,)
        return np.vstack(
            [np.insert(views, [n_variables] * n_covariates, x, axis=1) for x in scales]
        )

    def of_sources(scales: NDArray) -> NDArray:
        return np.pad(np.kron(np.eye(2), scales), ((0, 0), (n_variables, 0)))

    table = np.pad(np.full((1, n_variables), n_variables**-0.5), ((0, 0), (0, 2 * n_sources)))
    even = np.full((1, n_sources), n_sources**-0.5)
    alone = np.vstack([of_sources(np.eye(n_sources) + leak * even) for leak in LEAKS])
    families = [
        [Kernel(view / length) for length in LENGTHS for view in with_covariates(views)]
        for views in (table, of_sources(even), alone)
    ]
    families[0] += [Kernel(view / LINEAR_LENGTH, is_linear=True) for view in with_covariates(table)]
    return families
