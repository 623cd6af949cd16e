"""A matrix that is nearly all zeros, and can stand wherever a NumPy array would."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array


@dataclass(frozen=True, eq=False)
class SparseMatrix(NDArrayOperatorsMixin):
    """Matrix products, `abs` and squares cost only as much as its entries. All else is dense.

    Unlike SciPy's, it multiplies a stack of matrices, and its rows come out as plain arrays.
    """

    rows: Int[NDArray, " entry"]
    columns: Int[NDArray, " entry"]
    values: Float[NDArray, " entry"]
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any) -> "SparseMatrix":
        """From an array of NumPy's or SciPy's."""
        entries = coo_array(matrix)
        return cls(entries.row, entries.col, entries.data, entries.shape)

    @cached_property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(self.columns, self.rows, self.values, self.shape[::-1])

    def with_rows_scaled(self, scales: NDArray) -> "SparseMatrix":
        return replace(self, values=self.values * scales[self.rows])

    def count_above(self, least: float) -> NDArray:
        """How many entries of each row are larger than that."""
        return np.bincount(self.rows[abs(self.values) > least], minlength=self.shape[0])

    def copy(self) -> NDArray:
        return self._compressed.toarray()

    def __getitem__(self, rows: Any) -> NDArray:
        chosen = np.arange(self.shape[0])[rows]
        return self._compressed[chosen.ravel()].toarray().reshape(*chosen.shape, self.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self.copy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            first, last = inputs[0], inputs[-1]
            if ufunc is np.matmul and first is self:
                return self._times(np.asarray(last))
            if ufunc is np.matmul and np.ndim(first) == 2:
                return self.T._times(np.transpose(first)).T
            if ufunc is np.absolute or (ufunc is np.power and np.isscalar(last) and last == 2):
                return replace(self, values=ufunc(self.values, *inputs[1:]))
        dense = (x.copy() if isinstance(x, SparseMatrix) else x for x in inputs)
        return getattr(ufunc, method)(*dense, **options)

    @cached_property
    def _compressed(self) -> csr_array:
        return csr_array((self.values, (self.rows, self.columns)), self.shape)

    def _times(self, other: NDArray) -> NDArray:
        axis = max(other.ndim - 2, 0)
        moved = np.moveaxis(other, axis, 0)
        product = self._compressed @ moved.reshape(len(moved), math.prod(moved.shape[1:]))
        return np.moveaxis(product.reshape(self.shape[0], *moved.shape[1:]), 0, axis)
