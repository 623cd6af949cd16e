"""Small random networks, each of which makes one variable from standard normal parents."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

HIDDEN_UNITS = 8
CALIBRATION_ROWS = 2000


@dataclass(frozen=True)
class Network:
    """`s·slopes + tanh(s·weights + biases)·readout`, for the parents `s`."""

    slopes: NDArray
    weights: NDArray
    biases: NDArray
    readout: NDArray

    def __call__(self, parents: NDArray) -> NDArray:
        return parents @ self.slopes + self.curve(parents)

    def curve(self, parents: NDArray) -> NDArray:
        return np.tanh(parents @ self.weights + self.biases) @ self.readout

    def gradients(self, parents: NDArray) -> NDArray:
        steepness = 1 - np.tanh(parents @ self.weights + self.biases) ** 2
        return self.slopes + (steepness * self.readout) @ self.weights.T


def monotone_network(slopes: NDArray, rng: np.random.Generator) -> Network:
    """A network that strictly rises or falls with each parent, as the sign of its slope says."""
    network = Network(
        slopes=0.3 * slopes,
        weights=slopes[:, None] * rng.exponential(size=(len(slopes), HIDDEN_UNITS)),
        biases=rng.normal(scale=1.5, size=HIDDEN_UNITS),
        readout=2 * rng.dirichlet(np.ones(HIDDEN_UNITS)),
    )
    return _with_unit_variance(network, rng)


def curved_network(slopes: NDArray, rng: np.random.Generator) -> Network:
    """A network, free to fold, of whose variance a linear fit explains half."""
    network = Network(
        slopes=slopes,
        weights=rng.normal(scale=len(slopes) ** -0.5, size=(len(slopes), HIDDEN_UNITS)),
        biases=rng.normal(size=HIDDEN_UNITS),
        readout=rng.normal(size=HIDDEN_UNITS),
    )
    # A random curve is mostly a plane: cancel that, and scale up what is left.
    parents = rng.normal(size=(CALIBRATION_ROWS, len(slopes)))
    curve = network.curve(parents)
    plane = np.linalg.lstsq(parents - parents.mean(axis=0), curve)[0]
    gain = np.linalg.norm(slopes) / np.std(curve - parents @ plane)
    network = replace(network, slopes=slopes - gain * plane, readout=gain * network.readout)
    return _with_unit_variance(network, rng)


def _with_unit_variance(network: Network, rng: np.random.Generator) -> Network:
    spread = network(rng.normal(size=(CALIBRATION_ROWS, len(network.slopes)))).std()
    return replace(network, slopes=network.slopes / spread, readout=network.readout / spread)
