"""How far a row lies from healthy ones, and which single cause would explain the most of that.

    surprise = min over s of  Σᵢ ((xᵢ − fᵢ(s)) / σᵢ)² + Σⱼ (sⱼ / rⱼ)²  + Σ (broken relations)²

with `f` linearised at the row's sources: for a linear mixing, the squared Mahalanobis distance.
Unlike the model's own likelihood it has no heavy tails, and takes no outlying cell for a gap.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.latent import LatentModel
from nlica.model.noise import TAIL, Residuals
from nlica.preparation.columns import Columns
from nlica.preparation.redundancy import SLIGHT, TOLERANCE
from nlica.preparation.sparse_matrix import SparseMatrix
from nlica.stats.products import times

BLOCK_CELLS = 50_000
FARTHEST = 1e50  # standard deviations, whose squares do not overflow
CONSTANT_UNIT = 0.01  # of a constant's value, in place of a standard deviation
SOURCE_HANDICAP = 4.0  # where one sensor explains a row about as well, the sensor is blamed


class Scales(NamedTuple):
    """What counts as one standard deviation, in all rows or in each."""

    sources: Float[NDArray, "2 *row source"]  # below and above 0
    noise: Float[NDArray, "*row fitted"]  # times the model's

    def of_rows(self, rows: slice) -> "Scales":
        return self if self.noise.ndim == 1 else Scales(self.sources[:, rows], self.noise[rows])


class Surprise(NamedTuple):
    """Of each row.

    Attributes:
        parts: Each variable's squared error, and its share of those of the sources that it shows.
        n_seen: The fitted variables that have a value, which is about a healthy row's `total`.
        by_variable: By how much the total would fall if that variable alone were free to move.
        by_source: Likewise, if that source's range were unbounded.
        excess: How far each variable reads above what the others imply, in its own unit.
        errors: The same against the other fitted variables only, since a copy shares its faults.
        scores: Those errors in their standard deviations.
    """

    parts: Float[NDArray, "row variable"]
    n_seen: Float[NDArray, " row"]
    by_variable: Float[NDArray, "row variable"]
    by_source: Float[NDArray, "row source"]
    excess: Float[NDArray, "row variable"]
    errors: Float[NDArray, "row variable"]
    scores: Float[NDArray, "row variable"]

    @property
    def total(self) -> NDArray:
        return self.parts.sum(axis=1)

    @property
    def level(self) -> NDArray:
        """The total as a normal score (Wilson and Hilferty 1931), alike for any number of gaps."""
        n_seen = np.maximum(self.n_seen, 1)
        return (np.cbrt(self.total / n_seen) - 1 + 2 / (9 * n_seen)) * np.sqrt(9 * n_seen / 2)

    def against(self, limit: float) -> NDArray:
        """The total as a multiple of the one that would have this `level`."""
        n_seen = np.maximum(self.n_seen, 1)
        root = 1 - 2 / (9 * n_seen) + limit * np.sqrt(2 / (9 * n_seen))
        return self.total / (n_seen * np.maximum(root, 1e-3) ** 3)

    @property
    def culprit(self) -> NDArray:
        """A position among the variables followed by the sources."""
        return np.c_[self.by_variable, self.by_source - SOURCE_HANDICAP].argmax(axis=1)


def surprise_of(
    table: NDArray, latents: NDArray, columns: Columns, model: LatentModel, scales: Scales
) -> Surprise:
    size = max(BLOCK_CELLS // table.shape[1], 1)
    relations = _relations(columns)
    members = _members(relations)
    blocks = [np.s_[start : start + size] for start in range(0, len(table), size)]
    pieces = [
        _surprise(
            table[rows], latents[rows], columns, relations, members, model, scales.of_rows(rows)
        )
        for rows in blocks
    ]
    return Surprise(*map(np.concatenate, zip(*pieces, strict=True)))


def contributions_of(
    table: NDArray, latents: NDArray, columns: Columns, model: LatentModel, scales: Scales
) -> Float[NDArray, "row variable"]:
    """The surprise, shared out. One bad sensor makes its neighbours look bad, so it goes first."""
    whole = surprise_of(table, latents, columns, model, scales)
    is_culprit = whole.culprit[:, None] == np.arange(table.shape[1])
    rest = surprise_of(np.where(is_culprit, np.nan, table), latents, columns, model, scales)
    return rest.parts + is_culprit * np.maximum(whole.total - rest.total, 0)[:, None]


def breaches_of(table: NDArray, columns: Columns) -> Float[NDArray, "row set_aside"]:
    """How far each column that was not fitted lies from its relation; 0 if a part has a gap."""
    values, relations = _standardised(table, columns)[0], _relations(columns)
    is_whole = np.isnan(values) @ _members(relations).T == 0
    return np.nan_to_num(values) @ relations.T * is_whole


def _standardised(table: NDArray, columns: Columns) -> tuple[NDArray, NDArray]:
    """Every column, with its outlying cells, and its unit."""
    units = np.abs(np.where(columns.centre, columns.centre, 1)) * CONSTANT_UNIT
    units = np.where(columns.scale > 0, columns.scale, units)
    with np.errstate(over="ignore"):
        return ((table - columns.centre) / units).clip(-FARTHEST, FARTHEST), units


def _surprise(
    table: NDArray,
    latents: NDArray,
    columns: Columns,
    relations: Any,
    is_part: Any,
    model: LatentModel,
    scales: Scales,
) -> Surprise:
    values, units = _standardised(table, columns)
    is_gap = np.isnan(values)
    n_gaps, stand_ins = is_gap @ is_part.T, []
    # A copy or a total fills a lone gap among its parts, and then answers for that value.
    for place in np.flatnonzero(n_gaps.any(axis=0) & (is_part.count_above(0) > 1)):
        column, relation, members = columns.set_aside[place], relations[place], is_part[place] > 0
        is_open = np.isnan(values) & members
        rows = np.flatnonzero((is_open.sum(axis=1) == 1) & ~is_open[:, column])
        part = is_open[rows].argmax(axis=1)
        values[rows, part] = -np.nan_to_num(values[rows]) @ relation / relation[part]
        stand_ins.append((rows, part, column, -relation[column] / relation[part]))

    # With the total's slope and curvature along each variable, both halved.
    parts, slopes, curvatures = terms = np.zeros((3, *table.shape))
    by_source, terms[:, :, columns.fitted] = _of_fitted(
        values[:, columns.fitted], latents.astype(float), model, scales
    )
    for rows, part, column, gain in stand_ins:
        terms[:, rows, column] = terms[:, rows, part] * gain ** np.arange(3)[:, None]
        terms[:, rows, part] = 0
    errors = ~is_gap * slopes / np.maximum(curvatures, 1e-9)
    scores = errors * np.sqrt(np.maximum(curvatures, 1e-9))
    is_whole = n_gaps == 0
    breaches = np.nan_to_num(values) @ relations.T * is_whole
    parts[:, columns.set_aside] += breaches**2
    slopes += breaches @ relations
    curvatures += is_whole @ relations**2

    excess = ~is_gap * slopes / np.maximum(curvatures, 1e-9)
    n_seen = (~np.isnan(values[:, columns.fitted])).sum(axis=1)
    with np.errstate(over="ignore"):
        return Surprise(
            parts, n_seen, excess * slopes, by_source, excess * units, errors * units, scores
        )


def _of_fitted(
    values: NDArray, latents: NDArray, model: LatentModel, scales: Scales
) -> tuple[NDArray, tuple[NDArray, ...]]:
    predicted, ranges = model.predict(latents), np.where(latents < 0, *scales.sources)
    # No row has shown that the noise goes on shrinking, far out.
    noise = np.maximum(model.noise(predicted.T), model.noise(predicted.T.clip(-TAIL, TAIL)))
    residuals = Residuals(model.noise, values.T, predicted.T, noise)
    weights = (residuals.is_active / residuals.scales).T / scales.noise
    gains = np.ascontiguousarray(model.jacobians(latents)) * weights[..., None] * ranges[:, None]
    targets = residuals.errors.T * weights + times(gains, latents / ranges)
    covariances = np.linalg.inv(gains.mT @ gains + np.eye(model.n_latents))
    unmixing = gains @ covariances
    scores = times(unmixing.mT, targets)
    errors = targets - times(gains, scores)
    by_latent = scores**2 / np.maximum(1 - np.einsum("rjj->rj", covariances), 1e-9)
    parts = errors**2 + times(gains**2, scores**2 / ((gains**2).sum(axis=1) + 1e-300))
    curvatures = (1 - np.einsum("rij,rij->ri", unmixing, gains)) * weights**2
    return by_latent[:, : model.n_sources], (parts, errors * weights, curvatures)


def _relations(columns: Columns) -> Float[Any, "set_aside variable"]:
    """For each column that was not fitted, a blend that is under 1 in a healthy row."""
    parts, aside = columns.expansion, columns.set_aside
    is_aside = np.isin(parts.rows, aside)
    return SparseMatrix(
        np.r_[np.arange(len(aside)), np.searchsorted(aside, parts.rows[is_aside])],
        np.r_[aside, columns.fitted[parts.columns[is_aside]]],
        np.r_[np.ones(len(aside)), -parts.values[is_aside]] / TOLERANCE,
        (len(aside), len(columns.scale)),
    )


def _members(relations: SparseMatrix) -> Any:
    """1 for each variable that takes part in a relation."""
    return replace(relations, values=1.0 * (abs(relations.values) > SLIGHT / TOLERANCE))
