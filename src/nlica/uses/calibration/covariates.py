"""The measured causes as a calibration sees them. A quantity may depend on those too."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.preparation.inputs.record import Inputs

MOST_LEVELS = 8  # of a word; the rarer ones count as one


def covariates_of(inputs: Inputs | None, readings: NDArray) -> Float[NDArray, "row covariate"]:
    """A number as a line, and a word as its levels, each with a spread of about 1."""
    parts = [
        2 * x.terms(readings[:, x.column])[:, : min(x.n_plain, MOST_LEVELS)]
        for x in (inputs.each if inputs else [])
    ]
    return np.hstack([readings[:, :0], *parts])


def drawn_covariates(inputs: Inputs | None, n_rows: int) -> Float[NDArray, "row covariate"]:
    rng, readings = (
        np.random.default_rng(1),
        np.zeros((n_rows, len(inputs.effects) if inputs else 0)),
    )
    for x in inputs.each if inputs else []:
        readings[:, x.column] = x.drawn(n_rows, rng)
    return covariates_of(inputs, readings)
