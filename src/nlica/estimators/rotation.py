"""`sparsest_rotation`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from nlica.arrays import unmasked
from nlica.errors import InputError
from nlica.jacobian.rotation import FINE_SOFTNESS, second_moments, sparse_rotation

N_STARTS = 6


@dataclass(frozen=True, eq=False)
class SparsestRotation:
    """What `sparsest_rotation` found.

    Attributes:
        rotation: The orthogonal matrix, (old source, new source), which multiplies from the right.
            If no sources were given, the new Jacobians are `jacobians @ rotation`.
        jacobians: The mixing Jacobians with respect to the new sources, in the variables' own
            units. If sources were given, there is one for each row.
        sources: The Gaussianised and rotated sources, (row, source); None if none were given.
    """

    rotation: NDArray[np.float64]
    jacobians: NDArray[np.float64]
    sources: NDArray[np.float64] | None


def sparsest_rotation(
    jacobians: ArrayLike,
    sources: ArrayLike | None = None,
    *,
    random_state: int | np.random.Generator | None = None,
) -> SparsestRotation:
    """Rotate Gaussian sources so that the mixing Jacobian is sparsest.

    A rotation leaves standard Gaussian sources independent, so no likelihood can choose one, but
    sparsity can (Zheng, Ng and Zhang 2022, Theorem 3). The variables' units do not matter.

    Args:
        jacobians: One mixing matrix, (variable, source), or `∂x/∂s` at a sample of rows,
            (row, variable, source).
        sources: The sources at those rows, (row, source). Each is first made standard normal by a
            monotone change. Without them, the sources must be standard normal already.
        random_state: A seed or a generator.
    """
    slopes, gaussian = _as_numbers(jacobians, "jacobians", (2, 3)), None
    if sources is not None:
        gaussian, stretches = _gaussianise(_as_sources(sources, slopes.shape))
        slopes = slopes * stretches[:, None, :]
    gradients = _balanced(slopes.reshape(-1, *slopes.shape[-2:]))
    rng = np.random.default_rng(random_state)
    rotation = sparse_rotation(
        second_moments(gradients), rng, n_starts=N_STARTS, softness=FINE_SOFTNESS
    )
    rotation = rotation @ _fixed_order(gradients @ rotation)
    rotated = None if gaussian is None else gaussian @ rotation
    return SparsestRotation(rotation, slopes @ rotation, rotated)


def _gaussianise(sources: NDArray) -> tuple[NDArray, NDArray]:
    """Each source's normal scores `g`, and `∂s/∂g`."""
    gaussian, stretches = np.empty_like(sources), np.empty_like(sources)
    reach = 2 * len(sources) ** -0.2  # of the difference quotient; it balances bias against noise
    for index, source in enumerate(sources.T):
        values, places, counts = np.unique(source, return_inverse=True, return_counts=True)
        if len(values) == 1:
            raise InputError(f"Source {index + 1} is constant.")
        scores = ndtri((counts.cumsum() - counts / 2) / len(source))
        near, far = (_quotients(scores, values, width) for width in (reach, 2 * reach))
        # Richardson's extrapolation, held above zero because the change is monotone.
        slopes = np.maximum((4 * near - far) / 3, near / 1000)
        gaussian[:, index], stretches[:, index] = scores[places], slopes[places]
    return gaussian, stretches


def _quotients(scores: NDArray, values: NDArray, reach: float) -> NDArray:
    low, high = np.clip([scores - reach, scores + reach], scores[0], scores[-1])
    return (np.interp(high, scores, values) - np.interp(low, scores, values)) / (high - low)


def _balanced(jacobians: NDArray) -> NDArray:
    """The same directions at a length of 1 or less, so that no unit or steep row dominates."""
    lengths = np.linalg.norm(jacobians, axis=2, keepdims=True)
    divisors = np.maximum(lengths, np.median(lengths, axis=0))
    return jacobians / np.where(divisors > 0, divisors, 1)


def _fixed_order(gradients: NDArray) -> NDArray:
    """The most influential source first, signed to rise with the variables that it moves most."""
    signs = np.where((gradients.mean(axis=0) ** 3).sum(axis=0) < 0, -1.0, 1.0)
    return np.diag(signs)[:, np.argsort(-(gradients**2).sum(axis=(0, 1)), kind="stable")]


def _as_sources(sources: ArrayLike, jacobian_shape: tuple[int, ...]) -> NDArray:
    values = _as_numbers(sources, "sources", (2,))
    n_rows = jacobian_shape[0] if len(jacobian_shape) == 3 else len(values)
    if values.shape != (expected := (n_rows, jacobian_shape[-1])):
        raise InputError(f"These jacobians need sources of shape {expected}, not {values.shape}.")
    return values


def _as_numbers(values: ArrayLike, name: str, dimensions: tuple[int, ...]) -> NDArray:
    try:
        array = np.asarray(unmasked(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The {name} must be an array of numbers.") from None
    if array.ndim not in dimensions or array.size == 0:
        allowed = " or ".join(f"{count}-D" for count in dimensions)
        raise InputError(f"The {name} must be a non-empty {allowed} array, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"The {name} hold NaN or infinity.")
    return array
