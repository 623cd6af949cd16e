"""The user's labels of runs, subjects or operating modes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.stats.context import Context
from nlica.stats.samples import effective_sample_size, normal_scores

LEAST_LABELLED = 20  # of a condition, or it has too few to show a spread
SHORTEST_RUN = 10  # rows, on average, below which a change of label starts no new run
SLIGHT = 0.02  # twice the gain in nats that slight curves give
SURE = 5.0  # standard errors


def coded(conditions: Any, n_rows: int) -> tuple[NDArray, list[object]]:
    """Each row's label as a number from 1, or 0 if it is missing, and the labels in that order."""
    if isinstance(conditions, str):
        raise InputError(f"conditions must hold a label for each row, not the name {conditions!r}.")
    cells = np.asarray(conditions, dtype=object)
    if np.ma.is_masked(conditions):
        cells = np.where(np.ma.getmaskarray(conditions), np.nan, cells)
    if cells.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"conditions must hold one label for each of the {n_rows:,} rows, "
            f"but its shape is {cells.shape}."
        )
    try:
        codes, names = pd.factorize(cells.ravel())
    except TypeError as error:
        raise InputError(
            f"conditions must hold labels, such as words or numbers: {error}."
        ) from None
    return codes + 1, list(names)


def without_rare(labels: NDArray) -> NDArray:
    """Numbered afresh, with the rare ones as missing. One label on every row is as good as none."""
    counts = np.bincount(labels)
    is_kept = (counts >= LEAST_LABELLED) & (counts <= len(labels) - LEAST_LABELLED)
    is_kept[0] = False
    return (is_kept.cumsum() * is_kept)[labels]


def new_runs(labels: NDArray) -> NDArray:
    """Whether a run starts at each row. A missing label ends none."""
    carried = labels[np.maximum.accumulate(np.arange(len(labels)) * (labels > 0))]
    is_new = np.r_[False, carried[1:] != carried[:-1]]
    return is_new & (is_new.mean() < 1 / SHORTEST_RUN)


def labels_tell(components: NDArray, context: Context) -> bool:
    """Whether a component's mean or spread differs by label, beyond what its past foretells."""
    unlabelled = Context(context.ticks, 0 * context.labels, context.is_ordered)
    errors, scales = unlabelled.innovations(components, np.ones(len(components), bool))
    scores, counts = normal_scores(errors / scales), np.bincount(context.labels)
    moments = [
        [np.bincount(context.labels, column**power) for column in scores.T] for power in (1, 2)
    ]
    means, squares = np.array(moments) / np.maximum(counts, 1)
    ratios = (scores.var(axis=0)[:, None] + 1e-9) / (np.abs(squares - means**2) + 1e-9)
    gains = np.log(ratios) @ np.where(counts < LEAST_LABELLED, 0, counts) / len(scores)
    freedom = 2 * max(int((counts > 0).sum()) - 1, 1)
    n_effective = effective_sample_size(scores)
    # A slow series has fewer still, as evidence of its mean.
    n_effective /= 3 - 2 * n_effective / len(scores)
    chance = (freedom + SURE * np.sqrt(2 * freedom) + 2 * SURE) / n_effective
    return bool((gains > SLIGHT + chance).any())
