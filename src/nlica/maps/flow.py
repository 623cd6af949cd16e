"""GIN and GLOW flows of tables: to start a fit from, or to mix simulated sources with."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.maps.coupling import CouplingFlow

Kind = Literal["gin", "glow"]

LEAST_HIDDEN_UNITS = 10
MOST_HIDDEN_UNITS = 128
RANDOM_BEND = 1.5  # over all blocks: each gets this over the root of their number


def untrained_flow(kind: Kind, n: int, rng: np.random.Generator, n_blocks: int) -> CouplingFlow:
    """A flow of `n` variables that so far only permutes them."""
    return _flow(kind, n, rng, n_blocks, bend=0.0)


def random_flow(kind: Kind, n: int, rng: np.random.Generator, n_blocks: int = 8) -> CouplingFlow:
    """A flow that is clearly nonlinear, yet well conditioned, on sources of variance near 1."""
    return _flow(kind, n, rng, n_blocks, bend=RANDOM_BEND / n_blocks**0.5)


def mix(flow: CouplingFlow, sources: NDArray) -> NDArray:
    """The variables, (row, variable), that the flow makes of sources, (row, source)."""
    return flow(np.asarray(sources, dtype=np.float64).T)[0].T


def _flow(kind: Kind, n: int, rng: np.random.Generator, n_blocks: int, bend: float) -> CouplingFlow:
    if kind not in ("gin", "glow"):
        raise InputError(f"flow must be 'gin' or 'glow', not {kind!r}.")
    if n < 2:
        raise InputError(f"A coupling flow needs at least 2 variables (n_features = {n}).")
    n_hidden = min(max(n, LEAST_HIDDEN_UNITS), MOST_HIDDEN_UNITS)
    return CouplingFlow.random(
        n, n_hidden, n_blocks, rng, preserves_volume=kind == "gin", bend=bend
    )
