"""What the rows before a row, and its condition, say of its values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray
from scipy.sparse import csr_array

LAGS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
LEAST_SCALE = 0.03  # of a value's own, or one that stands still would be worth without end
PRIOR_ROWS = 5.0  # of all conditions, which steady the spread of a rare one


@dataclass(frozen=True, eq=False)
class Context:
    """Where each row stands.

    Attributes:
        ticks: Rises along the table, by exactly 1 where a row follows on from the one before.
        labels: Each row's condition, from 1. It is 0 with none, or with one that is too rare.
        is_ordered: Whether a row's past counts as evidence.
    """

    ticks: Int[NDArray, " row"]
    labels: Int[NDArray, " row"]
    is_ordered: bool

    def __getitem__(self, rows: NDArray) -> "Context":
        if not len(self.ticks):
            return self
        return replace(self, ticks=self.ticks[rows], labels=self.labels[rows])

    @property
    def is_evidence(self) -> bool:
        return self.is_ordered or bool(self.labels.any())

    @cached_property
    def depths(self) -> NDArray:
        """How many rows lead up to each without a break."""
        rows = np.arange(len(self.ticks))
        is_first = np.r_[True, np.diff(self.ticks) != 1] | (not self.is_ordered)
        return rows - np.maximum.accumulate(rows * is_first)

    @cached_property
    def earlier(self) -> Int[NDArray, "row lag"]:
        """The rows at each lag. The first of a chain stands in for those before it."""
        lags = np.array(LAGS if self.is_ordered else (), int)
        return (np.arange(len(self.ticks)) - np.minimum(lags[:, None], self.depths)).T

    @cached_property
    def groups(self) -> NDArray:
        """Rows that share a mean and a scale: of one condition, and all with a past or without."""
        return 2 * self.labels + (self.depths > 0)

    def past(self, values: Float[NDArray, "*column row"]) -> Float[NDArray, "*column lag row"]:
        return values.take(self.earlier.T, axis=-1) * (self.depths > 0)

    def centred(self, values: Float[NDArray, "*column row"], weights: NDArray) -> NDArray:
        """The values less their group's weighted mean."""
        means = self._sums(values * weights) / (self._sums(weights) + weights.mean())
        return values - self._of_rows(means)

    def autoregression(self, values: NDArray, weights: NDArray) -> Float[NDArray, " lag"]:
        """The coefficients of one column on its past, by weighted ridge regression."""
        past = self.centred(self.past(values), weights)
        weighted, ridge = past * weights, LEAST_SCALE**2 * weights.sum() * np.eye(len(past))
        return np.linalg.solve(weighted @ past.T + ridge, weighted @ values).astype(past.dtype)

    def scales(self, squares: NDArray, is_training: NDArray) -> NDArray:
        """The root mean of these squares in each row's group."""
        sums, counts = self._sums(np.array([squares * is_training, is_training]))
        kinds = np.arange(len(sums)) % 2
        pooled = np.bincount(kinds, sums) + PRIOR_ROWS * sums.sum() / counts.sum()
        pooled /= np.bincount(kinds, counts) + PRIOR_ROWS
        means = (sums + PRIOR_ROWS * pooled[kinds]) / (counts + PRIOR_ROWS)
        return self._of_rows(np.sqrt(means + LEAST_SCALE**2).astype(squares.dtype))

    def innovations(self, values: NDArray, is_training: NDArray) -> tuple[NDArray, NDArray]:
        """What each cell's context does not foretell, and its scale, by the training rows alone."""
        weights = is_training.astype(float)
        columns = np.ascontiguousarray(values.T)
        left = [x - self.autoregression(x, weights) @ self.past(x) for x in columns]
        errors = self.centred(np.array(left), weights)
        return errors.T, np.transpose([self.scales(x**2, is_training) for x in errors])

    def within_conditions(self, values: Float[NDArray, "row column"]) -> NDArray:
        """The values, without the mean and the scale that each condition gives them."""
        if not self.labels.any():
            return values
        return np.divide(*replace(self, is_ordered=False).innovations(values, self.labels >= 0))

    @cached_property
    def _runs(self) -> tuple[NDArray, NDArray, csr_array]:
        """Where each stretch of one group starts, its length, and the (group, stretch) matrix."""
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        places = self.groups[starts], np.arange(len(starts))
        members = csr_array((np.ones(len(starts), np.float32), places))
        return starts, np.diff(starts, append=len(self.groups)), members

    def _sums(self, values: NDArray) -> Float[NDArray, "*column group"]:
        return (self._runs[2] @ np.add.reduceat(values, self._runs[0], axis=-1).T).T

    def _of_rows(self, values: Float[NDArray, "*column group"]) -> NDArray:
        return values[..., self.groups[self._runs[0]]].repeat(self._runs[1], axis=-1)


NO_CONTEXT = Context(np.empty(0, int), np.empty(0, int), is_ordered=False)
