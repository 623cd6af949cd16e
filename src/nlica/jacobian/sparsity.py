"""How many entries of a Jacobian are in use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# An entry whose RMS is above this, with variables and sources both standardised, is in the support.
SUPPORT_THRESHOLD = 0.1
USUAL, FAINTEST = 0.4, 0.005  # of a source's largest influence


def sized(influence: NDArray) -> NDArray:
    """The influence, (…, variable, source), with each weak source's scaled up to a usual size.

    What a source drives is then judged against its own largest effect, however small that is.
    """
    largest = np.maximum(influence.max(axis=-2, keepdims=True), FAINTEST)
    return influence * np.maximum(USUAL / largest, 1)


def support_of(influence: NDArray) -> NDArray:
    return sized(influence) > SUPPORT_THRESHOLD


def soft_count(influence: Any, softness: Any) -> Any:
    """`S / (S + ε)`: near 1 for an entry well above ε. Unlike L1, it spares the strong entries."""
    return influence / (influence + softness)
