"""What the rows before a row, and its condition, say of its values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import NDArray
from scipy.sparse import csr_array

LAGS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
LEAST_SPREAD = 0.03  # of a value's own, or one that stands still would be worth without end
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
        return np.arange(len(self.ticks))[:, None] - np.minimum(lags, self.depths[:, None])

    @cached_property
    def groups(self) -> NDArray:
        """Rows that share a mean and a spread: of one condition, and all with a past or without."""
        return 2 * self.labels + (self.depths > 0)

    def past(self, values: NDArray) -> Float[NDArray, "row lag *column"]:
        return (values[self.earlier].T * (self.depths > 0)).T

    def centred(self, values: NDArray, weights: NDArray) -> NDArray:
        """The values less their group's weighted mean."""
        sums = csr_array((weights, (self.groups, np.arange(len(weights)))))
        return values - ((sums @ values).T / (sums.sum(axis=1) + weights.mean())).T[self.groups]

    def memory(self, values: NDArray, weights: NDArray) -> Float[NDArray, " lag"]:
        """The autoregression of one column."""
        past = self.centred(self.past(values), weights)
        gram = past.T * weights @ past + LEAST_SPREAD**2 * weights.sum() * np.eye(past.shape[1])
        return np.linalg.solve(gram, past.T @ (weights * values))

    def spreads(self, squares: NDArray, is_fitted: NDArray) -> NDArray:
        """The root mean of these squares in each row's group."""

        def mean(groups: NDArray, prior: NDArray | float) -> NDArray:
            sums, counts = (np.bincount(groups, own * is_fitted) for own in (squares, 1.0))
            return (sums[groups] + PRIOR_ROWS * prior) / (counts[groups] + PRIOR_ROWS)

        pooled = mean(self.groups % 2, np.average(squares, weights=is_fitted))
        return np.sqrt(mean(self.groups, pooled) + LEAST_SPREAD**2)

    def innovations(self, values: NDArray, is_fitted: NDArray) -> tuple[NDArray, NDArray]:
        """What each cell's context does not foretell, and its spread, by the fitted rows alone."""
        weights = is_fitted.astype(float)
        left = [own - self.past(own) @ self.memory(own, weights) for own in values.T]
        errors = self.centred(np.transpose(left), weights)
        return errors, np.transpose([self.spreads(own**2, is_fitted) for own in errors.T])


NO_CONTEXT = Context(np.empty(0, int), np.empty(0, int), is_ordered=False)
