"""Columns that only restate others: copies, in any unit, and totals."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from nlica.preparation.sparse_matrix import SparseMatrix

TOLERANCE = 2e-3  # of a column's standard deviation, which allows for rounding in a file
SLIGHT = 0.02  # a standardised weight that is only rounding
SPARE_ROWS = 10
PROJECTIONS, BLOCK_VARIABLES = 8, 128

Recipes = dict[int, NDArray]  # for a derived column, its weights on all the columns


def derived_columns(table: NDArray, scale: NDArray, least_kept: int) -> Recipes:
    """The columns of a standardised table that hold nothing new.

    Fitted, such a column would repeat another's noise, and that noise would pass for a source.
    """
    copies = _copies(table)
    rest = [column for column in range(table.shape[1]) if column not in copies]
    totals = _totals(table, scale, rest, least_kept)
    for weights in copies.values():  # a copy of a total
        for column, parts in totals.items():
            weights += weights[column] * (parts - np.eye(1, len(parts), column)[0])
    return copies | totals


def lost_noise(table: NDArray, gains: SparseMatrix, scale: NDArray) -> NDArray:
    """Noise to add to standardised columns, for each group whose sum is held constant.

    Taking a group's mean from each member, as in an average reference, also takes the mean of their
    noise. What is left is correlated, and would pass for sources.

    Args:
        table: The fitted columns.
        gains: How far each variable moves, in its own unit, with each of those.
        scale: Their own standard deviations.
    """
    noise, rng = np.zeros(table.shape), np.random.default_rng(0)
    for slopes in gains[gains.count_above(0) > 1]:
        parts = np.flatnonzero(np.abs(slopes) > SLIGHT * scale)
        if len(parts) > 1 and np.allclose(slopes[parts], -scale[parts], rtol=0.01, atol=0):
            sizes = scale[parts] / scale[parts].max()
            members = np.nan_to_num(table[:, parts]) * sizes
            values = np.linalg.eigvalsh(np.cov(np.c_[members, -members.sum(axis=1)].T))
            level = np.sqrt(max(values[1], 0) / len(values))  # the first is the constant sum
            noise[:, parts] += rng.normal(0, level, (len(table), 1)) / sizes
    return noise


def _copies(table: NDArray) -> Recipes:
    is_seen, values = (~np.isnan(table)).astype(float), np.nan_to_num(table)
    n_seen, squares, suspects = is_seen.sum(axis=0), values**2, _may_be_copies(table)
    slopes: dict[tuple[int, int], float] = {}
    for block in np.array_split(suspects, 1 + len(suspects) // BLOCK_VARIABLES):
        counts = is_seen[:, block].T @ is_seen
        # Of each of a pair, where the other is seen.
        mean, mean_square, other_mean, other_square, product = (
            first[:, block].T @ second / np.maximum(counts, 1)
            for first, second in (
                (values, is_seen),
                (squares, is_seen),
                (is_seen, values),
                (is_seen, squares),
                (values, values),
            )
        )
        variance, other_variance = mean_square - mean**2, other_square - other_mean**2
        covariance, both = product - mean * other_mean, variance * other_variance
        is_copy = (covariance**2 > (1 - TOLERANCE**2) * both) & (both > 1e-6)
        is_copy &= counts >= np.maximum(0.5 * np.minimum.outer(n_seen[block], n_seen), SPARE_ROWS)
        for pair in zip(*np.nonzero(is_copy), strict=True):
            slopes[block[pair[0]], pair[1]] = covariance[pair] / other_variance[pair]
            slopes[pair[1], block[pair[0]]] = covariance[pair] / variance[pair]
    copies: Recipes = {}
    ranks = np.argsort(np.argsort(-n_seen, kind="stable"))  # the most complete is the original
    for column, original in sorted(slopes, key=lambda pair: (ranks[pair[0]], ranks[pair[1]])):
        if ranks[original] < ranks[column] and column not in copies and original not in copies:
            copies[int(column)] = slopes[column, original] * np.eye(1, len(ranks), original)[0]
    return copies


def _may_be_copies(table: NDArray) -> NDArray:
    """The columns with gaps, and those whose random projections are another's but for the sign."""
    directions = np.random.default_rng(0).normal(size=(PROJECTIONS, len(table)))
    points = abs(directions @ np.nan_to_num(table)).T / np.sqrt(len(table))
    distances = KDTree(points).query(points, [2], p=np.inf)[0][:, 0]
    return np.flatnonzero((distances < 6 * TOLERANCE) | np.isnan(table).any(axis=0))


def _totals(table: NDArray, scale: NDArray, columns: list[int], least_kept: int) -> Recipes:
    complete = table[~np.isnan(table[:, columns]).any(axis=1)]
    if len(complete) < 2 * len(columns) + SPARE_ROWS:
        return {}
    covariance = np.atleast_2d(np.cov(np.nan_to_num(complete).T))
    with suppress(np.linalg.LinAlgError):  # the usual case, and far quicker
        if np.linalg.cholesky(covariance[np.ix_(columns, columns)]).diagonal().min() > TOLERANCE:
            return {}
    sums = [_sum_in(*relation) for relation in _relations(covariance, columns).items()]
    totals = _relations(covariance, sorted(columns, key=sums.__contains__))
    totals = {column: parts for column, parts in totals.items() if _holds(table, column, parts)}
    n_kept = len(columns) - len(totals)
    if n_kept > least_kept and len(totals) <= max(n_kept // 4, 1):
        return totals
    # So many exact relations are a noiseless linear mixture, which the fit needs whole.
    return {column: parts for column, parts in totals.items() if _is_plain_sum(parts, scale)}


def _relations(covariance: NDArray, columns: list[int]) -> Recipes:
    """Each column that is an exact blend of earlier ones, by Gram-Schmidt."""
    basis = np.zeros_like(covariance)  # its rows are blends of unit variance, uncorrelated
    relations: Recipes = {}
    rank = 0
    for column in columns:
        overlaps = basis[:rank] @ covariance[column]
        weights, left = overlaps @ basis[:rank], covariance[column, column] - overlaps @ overlaps
        if left > TOLERANCE**2:
            basis[rank] = (np.eye(1, len(weights), column)[0] - weights) / np.sqrt(left)
            rank += 1
        else:
            relations[column] = weights
    return relations


def _holds(table: NDArray, column: int, weights: NDArray) -> bool:
    """Wherever its members are seen: a rare flag may be constant in the few complete rows."""
    members = np.flatnonzero(np.abs(weights) > 1e-9)
    is_whole = ~np.isnan(table[:, [column, *members]]).any(axis=1)
    return bool(
        np.std((table[:, column] - table[:, members] @ weights[members])[is_whole]) < SLIGHT
    )


def _sum_in(column: int, weights: NDArray) -> int:
    """Which member of a relation adds up the others: in `c = t − a − b`, it is t."""
    added, subtracted = np.flatnonzero(weights > SLIGHT), np.flatnonzero(weights < -SLIGHT)
    return int(added[0]) if len(added) == 1 and len(subtracted) else column


def _is_plain_sum(weights: NDArray, scale: NDArray) -> bool:
    raw = np.abs(weights / scale)[np.abs(weights) > SLIGHT]
    return len(raw) > 1 and bool(raw.max() < 1.01 * raw.min())
