"""How far off a regression will be on the rows that the model meets.

Leaving each reference out says so if the references are a fair sample of those rows. If they are
clustered, each has neighbours nearer than a new row's will be, and the error of a new row is

    error² = held-out error² + inflation · (mean variance on typical rows − that on held-out rows)

where the inflation is the factor by which the variances fall short on held-out blocks of rows.
Near copies tell no more of that factor than so many independent rows would. So it is widened by
`ν / (ν − 2)`, the variance of Student's t, with a degree of freedom for each block.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform
from scipy.stats import beta

from nlica.uses.calibration.processes import HeldOut, Regression

CHANCE = 0.01  # how often a fair sample may be taken for a narrow one
N_BLOCKS = 4


def is_clustered(predictors: NDArray, n_sources: int) -> bool:
    """Whether the rows span too little of some source, or come in runs of near copies."""
    # The share of a distribution that n fair draws span is Beta(n − 1, 2).
    span = np.ptp(predictors[:, -n_sources:], axis=0).min() / np.sqrt(12)
    is_narrow = span < beta.ppf(CHANCE / n_sources, len(predictors) - 1, 2)
    distances = squareform(pdist(predictors))
    np.fill_diagonal(distances, np.inf)
    is_adjacent = np.abs(distances.argmin(axis=1) - np.arange(len(predictors))) <= 2
    # By chance, 4 rows in n are as near in the order.
    return bool(is_narrow or is_adjacent.mean() > 1 / 2 + 4 / len(predictors))


def accuracy_of(
    regression: Regression, held_out: HeldOut, typical: NDArray | None
) -> tuple[float, float]:
    """The error, and the inflation of the variances. Clustered rows need `typical` predictors."""
    if typical is None:
        return held_out.mean_square**0.5, held_out.overconfidence
    blocks = np.array_split(np.arange(len(regression.predictors)), N_BLOCKS)
    trials = [_without(regression, block) for block in blocks]
    inflation = max(trial.overconfidence for trial in (held_out, HeldOut(*np.hstack(trials))))
    inflation *= N_BLOCKS / (N_BLOCKS - 2)
    excess = max(regression(typical)[1].mean() - held_out.variances.mean(), 0)
    return float(np.sqrt(held_out.mean_square + inflation * excess)), inflation


def _without(regression: Regression, block: NDArray) -> NDArray:
    """The errors and the variances of a block, unless all the other targets are the same."""
    predictors, targets = (
        np.delete(a, block, axis=0) for a in (regression.predictors, regression.targets)
    )
    if not np.ptp(targets):
        return np.empty((2, 0))
    means, variances = replace(regression, predictors=predictors, targets=targets)(
        regression.predictors[block]
    )
    return np.array([regression.targets[block] - means, variances])
