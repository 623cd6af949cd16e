"""How much of each variable each source explains, and in which direction."""

import numpy as np
from numpy.typing import NDArray

from nlica.model.latent import LatentModel

ONE_WAY = 0.6  # a mean slope of this share of the mean absolute slope: four parts in five agree


def explained_shares(model: LatentModel, latents: NDArray, expansion: NDArray) -> NDArray:
    """Sobol's total effects, (variable, source), scaled to add up to all but the noise."""
    predicted = model.predict(latents).T
    shuffled = np.random.default_rng(0).permutation(latents)
    is_source = np.eye(model.n_sources, model.n_latents, dtype=bool)
    groups = [*is_source, ~is_source.any(axis=0)]  # the last is the shared noise
    changes = (model.predict(np.where(group, shuffled, latents)).T - predicted for group in groups)
    effects = np.transpose([((expansion @ change) ** 2).mean(axis=1) for change in changes])
    signal = (expansion @ predicted).var(axis=1)
    noise = expansion**2 @ (model.noise(predicted) ** 2).mean(axis=1)
    share = np.where(signal > 0, np.maximum(1 - noise, 0), 0)
    return effects[:, :-1] * (share / np.maximum(effects.sum(axis=1), 1e-12))[:, None]


def directions(jacobians: NDArray, support: NDArray) -> NDArray:
    mean = jacobians.mean(axis=0)
    is_one_way = np.abs(mean) > ONE_WAY * np.abs(jacobians).mean(axis=0)
    return np.sign(mean).astype(int) * (is_one_way & support)


def shared_noise_notes(model: LatentModel, latents: NDArray, most: int) -> list[str]:
    notes = []
    if model.n_shared:
        share = (model.influence(latents)[:, model.n_sources :] ** 2).mean(axis=0).sum()
        directions = f"{model.n_shared} further direction{'s' * (model.n_shared > 1)}"
        size = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
        notes.append(f"The variables share noise along {directions}: {size} of their variance.")
    if model.n_sources >= most:
        notes.append(f"The count stops at {most}, so there may be more sources: give their number.")
    return notes
