"""The most probable latent variables where none may lie below its zero."""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.optimize import nnls

from nlica.model.latent import LatentModel
from nlica.model.noise import Residuals


def at_least_zero(
    model: LatentModel, table: NDArray, modes: NDArray
) -> Float[NDArray, "row latent"]:
    """From the unconstrained `modes` of a linear model.

    With the posterior's precision `RᵀR`, that is the least `|R (s − mode)|` with `s ≥ zero`. Only
    clipping would leave in the other amounts what they had taken on to balance a negative one.
    """
    assert model.prior.amounts is not None
    zero, slopes = model.prior.amounts.zero, model.decoder.slopes.astype(float)
    rows = np.flatnonzero((modes < zero).any(axis=1) & np.isfinite(modes).all(axis=1))
    predicted, latents = model.predict(modes[rows]).T, modes.astype(float)
    weights = Residuals(model.noise, table[rows].T, predicted, model.noise(predicted)).weights
    for row, weight in zip(rows, weights.T, strict=True):
        root = np.linalg.cholesky((slopes.T * weight) @ slopes + np.eye(len(zero))).T
        latents[row] = zero + nnls(root, root @ (modes[row] - zero))[0]
    return latents
