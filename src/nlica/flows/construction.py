"""GIN and GLOW flows of tables: to start a fit from, or to mix simulated sources with."""

from dataclasses import replace
from operator import itemgetter
from typing import Literal

import jax
import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.flows.tables import TableFlow
from nlica.model.coupling import CouplingFlow, Layer, Subnet

Kind = Literal["gin", "glow"]

LEAST_HIDDEN_UNITS = 10
MOST_HIDDEN_UNITS = 128

# How much a random flow scales and shifts a variable, over all its blocks.
LOG_SCALE_SPREAD = 0.06
SHIFT_SPREAD = 0.6
LEAST_OUTPUT_SPREAD = 0.02
CALIBRATION_ROWS = 256


def untrained_flow(kind: Kind, n: int, rng: np.random.Generator, n_blocks: int) -> TableFlow:
    """A flow of `n` variables that so far only rotates them."""
    if kind not in ("gin", "glow"):
        raise InputError(f"flow must be 'gin' or 'glow', not {kind!r}.")
    if n < 2:
        raise InputError(f"A coupling flow needs at least 2 variables (n_features = {n}).")
    n_hidden = min(2 * n + 8, MOST_HIDDEN_UNITS)
    couplings = CouplingFlow.random(
        n, n_hidden, n_blocks, rng, preserves_volume=kind == "gin", gain=1.5, is_smooth=True
    )
    return TableFlow.around(couplings, rng)


def random_flow(kind: Kind, n: int, rng: np.random.Generator, n_blocks: int = 8) -> CouplingFlow:
    """A flow that is clearly nonlinear, yet well conditioned, on sources of variance near 1."""
    n_hidden = min(max(n, LEAST_HIDDEN_UNITS), MOST_HIDDEN_UNITS)
    flow = CouplingFlow.random(n, n_hidden, n_blocks, rng, preserves_volume=kind == "gin")
    share = n_blocks**-0.5
    subnets = [_bent(subnet, share, rng) for subnet in (flow.blocks.of_top, flow.blocks.of_bottom)]
    return CouplingFlow(replace(flow.blocks, of_top=subnets[0], of_bottom=subnets[1]))


def mix(flow: CouplingFlow, sources: NDArray) -> NDArray:
    """The variables, (row, variable), that the flow makes of sources, (row, source)."""
    return flow(np.asarray(sources, dtype=np.float64).T)[0].T


def _bent(stacked: Subnet, share: float, rng: np.random.Generator) -> Subnet:
    """Random last layers, scaled so that the outputs vary as asked on standard normal inputs."""
    inputs = rng.normal(size=(stacked.first.weights.shape[-1], CALIBRATION_ROWS))
    last = Layer.random(stacked.last.weights.shape, 1.0, rng)
    n_moved = last.biases.shape[1] // 2
    scales = share * np.repeat([LOG_SCALE_SPREAD, SHIFT_SPREAD], n_moved)
    for index in range(len(last.weights)):
        outputs = jax.tree.map(itemgetter(index), replace(stacked, last=last))(inputs)
        # The floor spares a subnet whose units are nearly all dead from being blown up.
        gains = scales / np.maximum(outputs.std(axis=1), LEAST_OUTPUT_SPREAD)
        last.weights[index] *= gains[:, None]
        last.biases[index] = gains * (last.biases[index] - outputs.mean(axis=1))
    return replace(stacked, last=last)
