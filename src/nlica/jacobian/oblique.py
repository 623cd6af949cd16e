"""The basis of the sources that makes a Jacobian sparsest, if they may be correlated.

The old sources are uncorrelated, with a variance of 1. The new ones are `U @ old`, for any `U` with
rows of length 1, so their correlation is `UUᵀ` and their Jacobian `J @ B`, with `B = U⁻¹`. As `U`
nears a singular matrix the entries of `B` grow, which each criterion resists.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import minimize

DIRECTIONS = 400
NARROWING = np.geomspace(0.06, 0.005, 12)  # the softness of each reweighting
MOST_SEARCHED = 12  # sources, past which there are so many zeros that a descent finds them
LEAST_SINE = 0.3  # of a column's angle with those before it
EXACT = 0.03  # the influence at which an entry counts as half in use
CORRELATION_COST = 2.0  # entries for each nat that the sources share, which settles a tie
MOST_STEPS = 100

Moments = Float[NDArray, "variable source source"]
# From the mean squares S² of the entries to a value, and its gradient in them.
Criterion = Callable[[NDArray], tuple[float, NDArray]]


def influence_in(moments: Moments, basis: Float[NDArray, "source new"]) -> NDArray:
    """The RMS of each entry of `J @ basis`."""
    return np.sqrt((basis * (moments @ basis)).sum(axis=1).clip(0))


def sparse_basis(moments: Moments, start: NDArray, softness: Sequence[float]) -> NDArray:
    """The `B` with the fewest entries, from a `start` or from the sparsest columns one by one."""
    steps = [partial(soft_entries, softness=epsilon) for epsilon in softness]
    bases = [descended(moments, start, steps)]
    if len(start) <= MOST_SEARCHED:
        bases.append(descended(moments, _sparsest_columns(moments), steps[-1:]))
    return min(bases, key=lambda basis: _count(influence_in(moments, basis)).sum() + _cost(basis))


def soft_entries(squares: NDArray, softness: float) -> tuple[float, NDArray]:
    """`Σ log(1 + S²/ε²)`, which seeks exact zeros."""
    return float(np.log1p(squares / softness**2).sum()), 1 / (squares + softness**2)


def quartimin(squares: NDArray) -> tuple[float, NDArray]:
    """`Σ Sᵢⱼ² Sᵢₖ²` over `j ≠ k` (Carroll 1953), which seeks one main source for each variable."""
    others = squares.sum(axis=1, keepdims=True) - squares
    return float((squares * others).sum()), 2 * others


def descended(moments: Moments, start: NDArray, criteria: Sequence[Criterion]) -> NDArray:
    """The best `B` near a `start` by each criterion in turn, by L-BFGS on `U`."""
    rows, options = _unit(np.linalg.pinv(start)), {"maxiter": MOST_STEPS, "ftol": 1e-7}
    for criterion in criteria:
        loss = partial(value_and_gradient, moments=moments, criterion=criterion)
        found = minimize(loss, rows.ravel(), method="L-BFGS-B", jac=True, options=options)
        rows = _unit(found.x.reshape(rows.shape))
    return np.linalg.pinv(rows)


def value_and_gradient(
    flat: NDArray, moments: Moments, criterion: Criterion
) -> tuple[float, NDArray]:
    """Of the rows of `U`, at any length. With `G = ∂/∂B`, the gradient in `U` is `−BᵀGBᵀ`."""
    rows = flat.reshape(moments.shape[1:])
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    basis = np.linalg.pinv(rows := rows / lengths)
    products = moments @ basis
    value, slopes = criterion((basis * products).sum(axis=1).clip(0))
    gradient = -2 * basis.T @ np.einsum("ijk,ik->jk", products, slopes) @ basis.T
    gradient -= rows * (gradient * rows).sum(axis=1, keepdims=True)
    return value, (gradient / lengths).ravel()


def _sparsest_columns(moments: Moments) -> NDArray:
    """Directions that each spare many variables, by reweighted inverse iteration from fixed starts.

    Without right angles a column's zeros do not depend on the others, so each is found alone.
    """
    n, flat = moments.shape[-1], moments.reshape(len(moments), -1)
    columns = _unit(np.r_[np.eye(n), np.random.default_rng(0).normal(size=(DIRECTIONS, n))])
    total = moments.sum(axis=0)

    def squares() -> NDArray:
        return ((columns[:, :, None] * columns[:, None]).reshape(-1, n * n) @ flat.T).clip(0)

    for epsilon in NARROWING:
        blends = (1 / (squares() + epsilon**2) @ flat).reshape(-1, n, n) + 1e-9 * np.eye(n)
        columns = _unit(np.linalg.solve(blends, (columns @ total)[..., None])[..., 0])
    sizes = np.sqrt(squares())
    return _cheapest(
        columns, _count(sizes / (sizes.max(axis=1, keepdims=True) + 1e-12)).sum(axis=1)
    )


def _cheapest(columns: Float[NDArray, "candidate source"], counts: NDArray) -> NDArray:
    """A basis of those with the fewest entries: chosen greedily, and then by exchanges."""
    n = columns.shape[1]
    rest, chosen = columns, []
    for _ in range(n):
        sines = np.linalg.norm(rest, axis=1)
        chosen.append(np.where(sines >= min(LEAST_SINE, sines.max()), counts, np.inf).argmin())
        axis = _unit(rest[chosen[-1]])
        rest = rest - np.outer(rest @ axis, axis)
    for place in [*range(n)] * 2:
        bases = np.tile(columns[chosen].T, (len(columns), 1, 1))
        bases[:, :, place] = columns
        is_basis = abs(np.linalg.det(bases)) >= abs(np.linalg.det(bases[chosen[place]])) / 10
        costs = counts[is_basis] + _cost(bases[is_basis])
        chosen[place] = np.flatnonzero(is_basis)[costs.argmin()]
    return columns[chosen].T


def _count(influence: NDArray) -> NDArray:
    """Flat near 0, so that a zero gains nothing by being fitted more closely than its noise."""
    return influence**2 / (influence**2 + EXACT**2)


def _cost(bases: NDArray) -> NDArray:
    """That of the total correlation, `−½ log det UUᵀ`, which the columns' lengths do not change."""
    return -CORRELATION_COST * np.linalg.slogdet(_unit(np.linalg.inv(bases)))[1]


def _unit(rows: NDArray) -> NDArray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
