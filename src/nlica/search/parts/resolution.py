"""Which of the non-negative resolutions of a subspace to believe.

They all fit alike, and lie between two extremes. In one the components are as sparse as can be,
which is right if each part has bands where it is silent (Theorem 1). In the other the amounts are,
which is right if each part is nearly absent from some rows.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import log_ndtr

from nlica.search.parts.cones import Side, dual, purest, tightest, with_unit_means
from nlica.search.parts.subspace import Cloud, Subspace

ZERO = 3.0  # standard errors
TELLING = 0.1  # of a point's size. A zero that is vaguer than this says nothing
MANY_ZEROS = 0.15  # of the points. A smooth curve that only touches zero has fewer
ZEROS_PER_NAT = 0.25  # the further share that outweighs a nat a row
DECISIVE = 2.0  # nats for each free entry of the faces


class Choice(NamedTuple):
    """The faces of the rows' cone, the two extremes, and the evidence that decided between them.

    That is "sparsity" for zeros in the components, "shape" for amounts that reach zero, or empty.
    Without evidence, the faces lie between the extremes.
    """

    faces: Float[NDArray, "axis part"]
    by_rows: Float[NDArray, "axis part"]
    by_bands: Float[NDArray, "axis part"]
    evidence: str


def factors_of(space: Subspace, faces: NDArray) -> tuple[NDArray, NDArray]:
    """The amounts, (row, part), and components, (variable, part). Noise may leave some negative."""
    components = space.variables.points @ dual(faces, space.singular_values)
    return space.rows.points @ faces, components * space.level[:, None]


def resolve(
    space: Subspace, known: NDArray | None, n_starts: int, rng: np.random.Generator
) -> Choice:
    """`known` is the support, (variable, part), whose order the parts then keep."""
    sizes, rows, variables = space.singular_values, Side(space.rows), Side(space.variables)
    draws = [None, *[rng] * (n_starts - 1)]
    by_rows = tightest(rows, variables, sizes, [purest(space.rows, draw) for draw in draws])
    starts = [dual(by_rows, sizes), *(purest(space.variables, draw) for draw in draws)]
    by_bands = dual(tightest(variables, rows, sizes, starts), sizes)
    if known is not None:
        variables = Side(space.variables, known == 0)
        starts = [_in_known_order(space, faces, known) for faces in (by_rows, by_bands)]
        by_rows = tightest(rows, variables, sizes, starts)
        by_bands = dual(tightest(variables, rows, sizes, [dual(x, sizes) for x in starts]), sizes)
    else:
        by_bands = _in_order_of(space, by_bands, by_rows)
    return _chosen(space, by_rows, with_unit_means(space.rows, by_bands))


def _chosen(space: Subspace, by_rows: NDArray, by_bands: NDArray) -> Choice:
    """Broad bands can be pulled apart until they have zeros, but the amounts then go together."""
    silent = _share_of_zeros(space.variables, dual(by_bands, space.singular_values))
    absent = _share_of_zeros(space.rows, by_rows)
    gain = _log_likelihood(space, by_rows) - _log_likelihood(space, by_bands)
    if silent > max(absent, MANY_ZEROS + ZEROS_PER_NAT * max(gain, 0) / len(space.rows.points)):
        return Choice(by_bands, by_rows, by_bands, "sparsity")
    n_free = max(len(by_rows) * (len(by_rows) - 1), 1)
    if absent > MANY_ZEROS or gain > DECISIVE * n_free:
        return Choice(by_rows, by_rows, by_bands, "shape")
    lean = np.clip((1 + gain / n_free) / (1 + DECISIVE), 0, 1)
    return Choice(lean * by_rows + (1 - lean) * by_bands, by_rows, by_bands, "")


def _share_of_zeros(cloud: Cloud, faces: NDArray) -> float:
    """On a typical face, beyond the points through which any face can be drawn."""
    values = cloud.points @ faces
    sizes = np.linalg.norm(values, axis=0)
    values, vague = values / sizes, ZERO * np.outer(cloud.errors, np.linalg.norm(faces, axis=0))
    is_telling = vague / sizes < TELLING * values.sum(axis=1, keepdims=True)
    n_zeros = (is_telling & (values < vague / sizes)).sum(axis=0) - (len(faces) - 1)
    return float(np.median(n_zeros / np.maximum(is_telling.sum(axis=0), 1)))


def _log_likelihood(space: Subspace, faces: NDArray) -> float:
    """Of the rows, if the amounts are independent Gaussians that are cut off at zero.

    Amounts that sum to one are taken as such, given their total.
    """
    amounts = space.rows.points @ faces
    spreads = amounts.std(axis=0)
    density = np.linalg.slogdet(faces)[1] - np.log(spreads).sum()
    density -= log_ndtr(amounts.mean(axis=0) / spreads).sum()
    if (total := space.total) is not None:
        density += np.log(np.linalg.norm(np.linalg.solve(faces, total) * spreads))
    return float(len(amounts) * density)


def _in_order_of(space: Subspace, faces: NDArray, others: NDArray) -> NDArray:
    """By how much of each of the other amounts lies in each of these."""
    blend = np.linalg.solve(others, with_unit_means(space.rows, faces))
    return faces[:, linear_sum_assignment(-blend)[1]]


def _in_known_order(space: Subspace, faces: NDArray, known: NDArray) -> NDArray:
    shares = abs(space.variables.points @ dual(faces, space.singular_values))
    shares /= shares.sum(axis=1, keepdims=True) + space.variables.errors[:, None]
    agreement = np.nan_to_num(2 * known - 1).T @ shares
    return faces[:, linear_sum_assignment(-agreement)[1]]
