"""Scores of recovered sources and supports against the true ones."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from nlica.arrays import unmasked
from nlica.errors import InputError

__all__ = ["Matching", "SupportScores", "match_sources", "mcc", "support_scores"]

_Method = Literal["spearman", "pearson"]


class Matching(NamedTuple):
    """Pairs of columns: source `true[k]` goes with `found[k]`, at absolute `correlation[k]`."""

    true: NDArray[np.intp]
    found: NDArray[np.intp]
    correlation: NDArray[np.float64]


class SupportScores(NamedTuple):
    """How well the entries of a support were found. A ratio of 0 to 0 counts as 1."""

    precision: float
    recall: float
    f1: float


def mcc(true: ArrayLike, found: ArrayLike, *, method: _Method = "spearman") -> float:
    """Mean correlation coefficient: the mean over true sources of |corr| with their match.

    A true source left without a match counts as 0, and surplus found sources cost nothing.

    Args:
        true: The true sources, (row, source).
        found: The recovered sources, (row, source), in any order and of any number.
        method: "spearman" ignores a monotone change of each source, "pearson" only a linear one.
    """
    matching = match_sources(true, found, method=method)
    return float(matching.correlation.sum() / np.shape(true)[1])


def match_sources(true: ArrayLike, found: ArrayLike, *, method: _Method = "spearman") -> Matching:
    """Pair true and found sources one to one, for the largest sum of absolute correlations.

    The arguments are those of `mcc`. A constant column correlates 0 with everything.
    """
    if method not in ("spearman", "pearson"):
        raise InputError(f"The method must be 'spearman' or 'pearson', not {method!r}.")
    correlations = _absolute_correlations(*_as_matrices(true, found, "sources"), method)
    pairs = linear_sum_assignment(correlations, maximize=True)
    return Matching(pairs[0], pairs[1], correlations[pairs])


def support_scores(
    true: ArrayLike, found: ArrayLike, *, matching: Matching | None = None
) -> SupportScores:
    """Precision, recall and F1 of a support. Entries of an unmatched source count as errors.

    Args:
        true: The true support, boolean (variable, source).
        found: The recovered support, boolean (variable, source).
        matching: Which columns go together, from `match_sources`. By default they are paired
            for the largest overlap, which gives the most generous scores.
    """
    true, found = _as_matrices(true, found, "support")
    if not (np.isin(true, (0, 1)).all() and np.isin(found, (0, 1)).all()):
        raise InputError("A support must hold only booleans, or 0 and 1.")
    overlap = true.T @ found
    if matching is None:
        hits = overlap[linear_sum_assignment(overlap, maximize=True)].sum()
    else:
        hits = overlap[matching.true, matching.found].sum()
    return SupportScores(
        precision=_ratio(hits, found.sum()),
        recall=_ratio(hits, true.sum()),
        f1=_ratio(2 * hits, true.sum() + found.sum()),
    )


def _as_matrices(true: ArrayLike, found: ArrayLike, what: str) -> tuple[NDArray, NDArray]:
    true, found = _as_matrix(true, f"true {what}"), _as_matrix(found, f"found {what}")
    if len(true) != len(found):
        raise InputError(
            f"The true and found {what} must have as many rows, not {len(true)} and {len(found)}."
        )
    return true, found


def _as_matrix(values: ArrayLike, what: str) -> NDArray:
    matrix = np.asarray(unmasked(values), dtype=np.float64)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"The {what} must be a non-empty 2-D array, not of shape {matrix.shape}.")
    finite = np.isfinite(matrix).all(axis=0)
    if not finite.all():
        raise InputError(f"Column {finite.argmin()} of the {what} holds NaN or infinity.")
    return matrix


def _absolute_correlations(true: NDArray, found: NDArray, method: _Method) -> NDArray:
    if len(true) < 2:
        raise InputError("A correlation needs at least 2 rows.")
    if method == "spearman":
        true, found = rankdata(true, axis=0), rankdata(found, axis=0)
    return np.abs(_unit_columns(true).T @ _unit_columns(found)).clip(max=1)


def _unit_columns(matrix: NDArray) -> NDArray:
    shifted = matrix - matrix[0]  # makes a constant column exactly zero, which its mean may not
    centred = shifted - shifted.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 1.0
