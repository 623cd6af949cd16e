"""From a map and a sample of sources to validated Jacobians."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nlica.arrays import unmasked
from nlica.errors import InputError

Floats = NDArray[np.float64]
Map = Callable[[Any], Any]


def as_jacobians(mixing: Map | ArrayLike, sources: ArrayLike | None) -> Floats:
    """The Jacobians of a map at the sources, or the given ones: (row, variable, source)."""
    if not callable(mixing):
        if sources is not None:
            raise InputError("Give either a map and its sources, or a sample of Jacobians alone.")
        return _as_finite(mixing, "Jacobians", ("row", "variable", "source"))
    if sources is None:
        raise InputError("A map needs a sample of sources to be checked on.")
    return differentiate(mixing, as_sources(sources))


def as_sources(sources: Any) -> Floats:
    return _as_finite(sources, "sources", ("row", "source"))


def differentiate(mixing: Map, sources: Floats) -> Floats:
    import jax  # slow, and given Jacobians do without it

    with jax.default_matmul_precision("highest"):  # a GPU would take TF32, with three digits
        jacobians = jax.vmap(jax.jacfwd(lambda row: jax.numpy.asarray(mixing(row))))(sources)
    return _as_finite(jacobians, "map's Jacobians", ("row", "variable", "source"))


def _as_finite(values: Any, name: str, axes: tuple[str, ...]) -> Floats:
    try:
        array = np.asarray(unmasked(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be an array of numbers.") from error
    if array.ndim != len(axes) or array.size == 0:
        raise InputError(f"The {name} must have shape ({', '.join(axes)}), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"The {name} hold NaN or an infinity.")
    return array
