"""Columns that only restate others: copies, in any unit, and totals."""

import numpy as np
from numpy.typing import NDArray

from nlica.preparation.sparse_matrix import SparseMatrix

TOLERANCE = 2e-3  # of a column's standard deviation, which allows for rounding in a file
SLIGHT = 0.02  # a standardised weight that is only rounding
SPARE_ROWS = 10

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
    counts = is_seen.T @ is_seen
    means = values.T @ is_seen / np.maximum(counts, 1)  # of one column, where the other is seen
    variances = (values**2).T @ is_seen / np.maximum(counts, 1) - means**2
    covariances = values.T @ values / np.maximum(counts, 1) - means * means.T
    products = variances * variances.T
    is_copy = (covariances**2 > (1 - TOLERANCE**2) * products) & (products > 1e-6)
    n_seen = np.diag(counts)
    is_copy &= counts >= np.maximum(0.5 * np.minimum.outer(n_seen, n_seen), SPARE_ROWS)
    copies: Recipes = {}
    order = np.argsort(-n_seen, kind="stable")  # the most complete is the original
    for column, original in order[np.argwhere(np.tril(is_copy[np.ix_(order, order)], -1))]:
        if column not in copies and original not in copies:
            slope = covariances[column, original] / variances[original, column]
            copies[int(column)] = slope * np.eye(1, len(counts), original)[0]
    return copies


def _totals(table: NDArray, scale: NDArray, columns: list[int], least_kept: int) -> Recipes:
    complete = table[~np.isnan(table[:, columns]).any(axis=1)]
    if len(complete) < 2 * len(columns) + SPARE_ROWS:
        return {}
    covariance = np.atleast_2d(np.cov(np.nan_to_num(complete).T))
    sums = [_sum_in(*relation) for relation in _relations(covariance, columns).items()]
    totals = _relations(covariance, sorted(columns, key=sums.__contains__))
    n_kept = len(columns) - len(totals)
    if n_kept > least_kept and len(totals) <= max(n_kept // 4, 1):
        return totals
    # So many exact relations are a noiseless linear mixture, which the fit needs whole.
    return {column: parts for column, parts in totals.items() if _is_plain_sum(parts, scale)}


def _relations(covariance: NDArray, columns: list[int]) -> Recipes:
    """Each column that is an exact blend of earlier ones, by Gram-Schmidt."""
    basis = np.zeros_like(covariance)  # its rows are blends of unit variance, uncorrelated
    relations: Recipes = {}
    for column in columns:
        overlaps = basis @ covariance[column]
        weights, left = overlaps @ basis, covariance[column, column] - overlaps @ overlaps
        if left > TOLERANCE**2:
            basis[column] = (np.eye(1, len(weights), column)[0] - weights) / np.sqrt(left)
        else:
            relations[column] = weights
    return relations


def _sum_in(column: int, weights: NDArray) -> int:
    """Which member of a relation adds up the others: in `c = t − a − b`, it is t."""
    added, subtracted = np.flatnonzero(weights > SLIGHT), np.flatnonzero(weights < -SLIGHT)
    return int(added[0]) if len(added) == 1 and len(subtracted) else column


def _is_plain_sum(weights: NDArray, scale: NDArray) -> bool:
    raw = np.abs(weights / scale)[np.abs(weights) > SLIGHT]
    return len(raw) > 1 and bool(raw.max() < 1.01 * raw.min())
