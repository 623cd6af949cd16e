"""What the generators have in common: checked settings, and the paper's variances."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError

Seed = int | np.random.Generator | None


def random_scales(n_sources: int, rng: np.random.Generator) -> NDArray:
    """Standard deviations whose squares are drawn from U[0.5, 3]."""
    return np.sqrt(rng.uniform(0.5, 3, n_sources))


def require_count(name: str, value: int, minimum: int) -> None:
    if not isinstance(value, Integral) or value < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def require_noise(noise: float) -> None:
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be finite and not negative, not {noise!r}.")
