"""A `SparseMatrix` gives what the NumPy array would, and a model holds none of every pair."""

import numpy as np
import pytest

from nlica.preparation.columns import Columns
from nlica.preparation.sparse_matrix import SparseMatrix

RNG = np.random.default_rng(0)
STACK = RNG.normal(size=(3, 5, 2))


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x @ STACK,
        lambda x: x @ STACK[0],
        lambda x: x @ STACK[0, :, :0],
        lambda x: STACK[0].T @ x.T,
        lambda x: STACK[0, :, 0] @ x.T,
        lambda x: np.abs(x) @ STACK[0, :, 0],
        lambda x: x**2 @ STACK[0],
        lambda x: (x != 0) * x / 2,
        lambda x: x[2],
        lambda x: x[np.arange(7) > 3],
        lambda x: x[7:],
    ],
)
def test_it_stands_for_the_array(use):
    dense = RNG.normal(size=(7, 5)) * (RNG.random((7, 5)) < 0.4)
    np.testing.assert_allclose(use(SparseMatrix.of(dense)), use(dense), strict=True)


def test_a_wide_table_tells_a_wild_cell_from_an_event_by_a_few_witnesses():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(400, 3))
    causes[7, 1] = 30
    table = np.repeat(causes, 100, axis=1) + rng.normal(0, 0.1, (400, 300))
    table[9, 150] = 30
    table = np.c_[table, 2 * table[:, 5], np.ones(400)]
    columns = Columns.of(table, table, [f"x{k}" for k in range(302)], 0)
    assert np.argwhere(columns.is_outlying_cell(table)).tolist() == [[9, 150]]
    assert columns.copies == {300: 5}
    assert columns.screen.echoes.size + columns.expansion.values.size < 70 * 302
