"""Which references are not measurements: codes for "not measured", and slips of the keyboard.

Size alone cannot tell, since a real quantity may have heavy tails or rest at zero. The rows can: a
true extreme comes with readings that foretell it.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nlica.stats.samples import some_of
from nlica.uses.calibration.processes import SHORTLIST_ROWS, Family, Regression

LEAST_REFERENCES = 10
SUSPECT, GROSS = 3.0, 6.0  # in standard deviations
MOST_SUSPECTS = 0.25  # as a share
NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")


def find_codes(predictors: NDArray, values: NDArray, families: list[Family]) -> NDArray:
    """Which values are codes: repeated, far beyond all the others, and unrelated to the rows.

    A code may fill a stretch of a slow log, which the rows do foretell. So a run of nines, such as
    −999, need only be far.
    """
    is_code = np.zeros(len(values), bool)
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return is_code
    # By distinct values, so that a code that fills most rows does not set the scale.
    distances = np.abs(levels - np.median(levels))
    for place in np.argsort(-distances)[: max(int(MOST_SUSPECTS * len(levels)), 1)]:
        level, is_nearer = levels[place], distances < distances[place]
        if is_nearer.sum() < 2:
            break
        is_far = np.abs(levels[is_nearer] - level).min() > SUSPECT * levels[is_nearer].std()
        if is_far and counts[place] > 1:
            is_level, is_other = values == level, np.isin(values, levels[is_nearer])
            is_nines = NINES.fullmatch(f"{level:.7g}")
            if is_nines or not _are_distinct(predictors[is_level], predictors[is_other], families):
                is_code |= is_level
    return is_code


def find_outliers(predictors: NDArray, values: NDArray, families: list[Family]) -> NDArray:
    """Which values the other references contradict, on every scale that the quantity may have.

    All the suspects are set aside at once, so that none hides another. Those that the rest predict
    return, and vouch for more extreme ones in turn (a forward search).
    """
    levels, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    most = min(int(MOST_SUSPECTS * len(values)), len(values) - LEAST_REFERENCES + 1)
    is_suspect = np.zeros(len(values), bool)

    def suspect(scores: NDArray) -> None:
        # A value that comes three times is a setting, and no slip.
        scores = np.where(is_suspect | (counts[places] > 2), 0, scores)
        worst = np.argsort(-scores)[: most - is_suspect.sum()]
        is_suspect[worst[scores[worst] > SUSPECT]] = True

    if len(levels) < 3:
        return is_suspect
    suspect(np.abs(values - np.median(levels)) / _scale(levels))
    suspect(_scores(predictors, values, is_suspect, families, is_widened=False))
    n_before = 0
    while (n_suspects := is_suspect.sum()) not in (0, n_before):
        n_before = n_suspects
        for scaled in _scalings(values, is_suspect):
            if is_suspect.any():
                is_suspect &= _scores(predictors, scaled, is_suspect, families) > GROSS
    return is_suspect


def _are_distinct(first: NDArray, second: NDArray, families: list[Family]) -> bool:
    """Whether a regression tells two sets of rows apart, by more than half of the way."""
    first, second = (some_of(rows, SHORTLIST_ROWS // 2) for rows in (first, second))
    is_first = np.repeat([1.0, 0.0], [len(first), len(second)])
    held_out = Regression.of(np.vstack([first, second]), is_first, families)[1]
    return bool(held_out.mean_square < is_first.var() / 2)


def _scores(
    predictors: NDArray,
    values: NDArray,
    is_suspect: NDArray,
    families: list[Family],
    *,
    is_widened: bool = True,
) -> NDArray:
    """Each value's error in standard errors, by a regression without it or the suspects."""
    trusted = np.flatnonzero(~is_suspect)
    # The extremes are what a suspect is extrapolated from.
    order = trusted[np.argsort(values[trusted], kind="stable")]
    rows = order[np.linspace(0, len(order) - 1, min(len(order), SHORTLIST_ROWS)).astype(int)]
    if not np.ptp(values[rows]):
        return np.zeros(len(values))
    regression, held_out = Regression.of(predictors[rows], values[rows], families)
    means, variances = regression(predictors)
    errors = values - means
    errors[rows], variances[rows] = held_out
    variances *= held_out.overconfidence if is_widened else 1
    # An error that is small beside the quantity's spread does little harm, however sure the fit.
    least = values[rows].std() / GROSS
    return np.abs(errors) / np.maximum(np.sqrt(variances), least)


def _scalings(values: NDArray, is_suspect: NDArray) -> Iterator[NDArray]:
    """The values as they are, with both tails drawn in, and as logarithms."""
    yield values
    levels = np.unique(values[~is_suspect])
    scale = _scale(levels)
    if not scale:
        return
    yield np.arcsinh((values - np.median(levels)) / scale)
    if (values > 0).all() or (values < 0).all():
        yield np.log(np.abs(values))


def _scale(levels: NDArray) -> float:
    """A standard deviation, from the median absolute deviation."""
    return float(1.4826 * np.median(np.abs(levels - np.median(levels))))
