"""One order and one sign for the sources, so that two good fits agree."""

import numpy as np
from numpy.typing import NDArray


def fixed_order(table: NDArray, sources: NDArray, strengths: NDArray) -> NDArray:
    """The signed permutation that puts the most influential source first.

    A source is signed to rise with the variables that follow it most closely. Cubing lets those
    decide, yet spares the sign a jump when two of them change places.
    """
    centred = sources - sources.mean(axis=0)
    slopes = np.nan_to_num(table).T @ centred / len(table)
    signs = np.where((slopes**3).sum(axis=0) < 0, -1.0, 1.0)
    return np.diag(signs)[:, np.argsort(-(strengths**2).sum(axis=0), kind="stable")]
