"""Past an input's fitted range, nothing says how a sensor follows it.

Its correction is then in doubt, and only an error greater than that doubt is evidence of a fault.
"""

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.latent import LatentModel
from nlica.preparation.columns import Columns

N_STEPS = 4


def excused(
    readings: NDArray, doubts: NDArray, columns: Columns, model: LatentModel
) -> Float[NDArray, "row variable"]:
    """Each reading, moved by at most its doubt towards what the surer ones imply."""
    fitted, latents = columns.fitted, np.zeros((len(readings), model.n_latents))
    values, unsure = columns.standardise(readings), doubts[:, fitted] / columns.scale[fitted]
    for _ in range(1 if model.is_linear else N_STEPS):  # of Gauss and Newton
        predicted = model.predict(latents)
        weights = ~np.isnan(values) / np.hypot(model.noise_scales(predicted), unsure / 2)
        gains = model.jacobians(latents) * weights[:, :, None]
        targets = np.nan_to_num(values - predicted)[:, :, None] * weights[:, :, None]
        pulls = gains.mT @ (targets + gains @ latents[:, :, None])
        latents = np.linalg.solve(np.eye(model.n_latents) + gains.mT @ gains, pulls)[:, :, 0]
    expected = columns.centre + model.predict(latents) @ columns.gains.T
    return expected.clip(readings - doubts, readings + doubts)
