"""The terms through which all the inputs act together."""

from collections.abc import Sequence
from itertools import chain, combinations

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.preparation.inputs.input import Input

MOST_PRODUCTS = 200
MOST_SCALING = 12


def terms_of(inputs: Sequence[Input], rows: NDArray) -> Float[NDArray, "row term"]:
    return np.hstack(grouped_terms(inputs, rows))


def grouped_terms(inputs: Sequence[Input], rows: NDArray) -> list[NDArray]:
    """A constant; each input's line or levels; its broad bends; its fine ones; and products.

    There are products for as many pairs of inputs as there is room for.
    """
    own = [x.terms(rows[:, x.column]) for x in inputs]
    parts = [
        np.split(terms, x.n_plain + np.r_[0, 2], axis=1)
        for x, terms in zip(inputs, own, strict=True)
    ]
    groups = [np.ones((len(rows), 1)), *chain(*zip(*parts, strict=True))]
    broad, room = [x.broad_terms(rows[:, x.column]) for x in inputs], MOST_PRODUCTS
    for first, second in combinations(broad, 2):
        if (size := first.shape[1] * second.shape[1]) <= room:
            groups.append((first[:, :, None] * second[:, None]).reshape(len(rows), size))
            room -= size
    return groups


def scaling_terms_of(inputs: Sequence[Input], rows: NDArray) -> Float[NDArray, "row scaling"]:
    """Those that may change how the sources act: a constant, the broad terms, and the fine ones.

    The inputs take turns. Past its range, a number is taken at its end.
    """
    parts = [x.terms(x.within_range(rows[:, x.column])) for x in inputs]
    ranks = [np.arange(part.shape[1]) for part in parts]
    is_fine = [rank >= x.n_broad for x, rank in zip(inputs, ranks, strict=True)]
    chosen = np.lexsort([np.concatenate(ranks), np.concatenate(is_fine)])[:MOST_SCALING]
    return np.c_[np.ones(len(rows)), np.hstack(parts)[:, chosen]]
