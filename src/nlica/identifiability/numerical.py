"""Measure, on a sample, the assumptions that depend on a map's values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nlica.errors import InputError
from nlica.identifiability.condition import Condition, counted, default_names, listed
from nlica.identifiability.jacobians import Floats, Map, as_jacobians, as_sources, differentiate

__all__ = ["check_orthogonality", "check_span"]

ROUNDING = 1e-6  # what float32 cannot tell from zero, relatively
MAX_PAIRS = 256  # of rows, for the determinant


@dataclass(frozen=True)
class OrthogonalityConditions:
    """Assumptions i and iii of Proposition 2. Printing this gives both explanations."""

    columns: Condition
    determinant: Condition

    def __str__(self) -> str:
        return f"{self.columns}\n\n{self.determinant}"


def check_span(
    mixing: Map | ArrayLike, sources: ArrayLike | None = None, *, tolerance: float = 1e-3
) -> Condition:
    """Theorem 1's span assumption: each variable's gradients span all the sources that drive it.

    This is the half of assumption ii that concerns the true map. No data can confirm the other.

    Args:
        mixing: A function that JAX can differentiate, from one row of sources to one row of
            variables; or a sample of its Jacobians, (row, variable, source).
        sources: Where to differentiate a function, (row, source).
        tolerance: A direction counts if its singular value exceeds this share of the largest.
    """
    _check_tolerance(tolerance)
    jacobians = as_jacobians(mixing, sources)
    variables, _ = default_names(*jacobians.shape[1:])
    spans = {name: _span(jacobians[:, i], tolerance) for i, name in enumerate(variables)}
    ranks = {name: rank for name, (rank, _) in spans.items()}
    needed = {name: size for name, (_, size) in spans.items()}
    witness = {"rank": ranks, "needed": needed}
    short = [name for name in variables if ranks[name] < needed[name]]
    if not short:
        return Condition(True, witness, "The span assumption holds on this sample.")
    failing = [name for name in short if needed[name] <= len(jacobians)]
    if not failing:
        return Condition(
            None,
            witness,
            f"The span assumption is undecided: it takes at least {max(needed.values())} rows.",
        )
    lines = ["The span assumption fails on this sample."] + [
        f"{name} depends on {needed[name]} sources, "
        f"but its gradient spans only {counted(ranks[name], 'direction')}."
        for name in failing
    ]
    return Condition(False, witness, "\n  ".join(lines))


def _span(gradients: Floats, tolerance: float) -> tuple[int, int]:
    """The rank of one variable's gradients, and the number of sources that drive it."""
    sizes = np.linalg.norm(gradients, axis=0)
    driving = sizes > ROUNDING * sizes.max()
    if not driving.any():
        return 0, 0
    # Unit columns keep the sources' units out of the answer.
    singular = np.linalg.svd(gradients[:, driving] / sizes[driving], compute_uv=False)
    return int((singular > tolerance * singular[0]).sum()), int(driving.sum())


def check_orthogonality(
    mixing: Map | ArrayLike, sources: ArrayLike | None = None, *, tolerance: float = 1e-3
) -> OrthogonalityConditions:
    """Proposition 2's assumptions: orthogonal `columns`, and a `determinant` of ∏ yₖ(sₖ).

    Args:
        mixing: A function that JAX can differentiate, from one row of sources to one row of
            variables; or a sample of its Jacobians, which leaves `determinant` undecided.
        sources: Where to differentiate a function, (row, source).
        tolerance: The largest cosine between columns, and the largest error in log|det|.
    """
    _check_tolerance(tolerance)
    jacobians = as_jacobians(mixing, sources)
    names = list(getattr(sources, "columns", default_names(*jacobians.shape[1:])[1]))
    if callable(mixing):
        determinant = _factorising_determinant(mixing, as_sources(sources), names, tolerance)
    else:
        determinant = _undecided_determinant("it takes the map itself, not its Jacobians")
    return OrthogonalityConditions(_orthogonal_columns(jacobians, names, tolerance), determinant)


def _orthogonal_columns(
    jacobians: Floats, names: Sequence[Hashable], tolerance: float
) -> Condition:
    directions, _ = _unit_columns(jacobians)
    cosines = np.abs(np.triu(directions.mT @ directions, k=1))
    row, *pair = np.unravel_index(cosines.argmax(), cosines.shape)
    cosine = float(cosines.max())
    if cosine <= tolerance:
        return Condition(True, {"cosine": cosine}, "The columns are orthogonal on this sample.")
    worst = tuple(names[int(k)] for k in pair)
    return Condition(
        False,
        {"cosine": cosine, "sources": worst, "row": int(row)},
        f"The columns are not orthogonal: those of {listed(worst)} "
        f"have a cosine of {cosine:.3g} at row {row}.",
    )


def _factorising_determinant(
    mixing: Map, sources: Floats, names: Sequence[Hashable], tolerance: float
) -> Condition:
    """log|det| is a sum of one term a source exactly if no exchange of one source between two
    points changes their total. Independent sources make the exchanged points valid ones."""
    if (np.ptp(sources, axis=0) == 0).any():
        return _undecided_determinant("every source must vary over the sample")
    pairs = _row_pairs(sources)
    variants = [pairs] + [np.where(one, pairs[::-1], pairs) for one in np.eye(len(names)) > 0]
    volumes = np.array([_log_volumes(mixing, np.concatenate(points)) for points in variants])
    if not np.isfinite(volumes).all():
        return _undecided_determinant("the Jacobian is singular on this sample")
    totals = volumes.reshape(len(variants), 2, -1).sum(axis=1)
    errors = np.abs(totals[1:] - totals[0]).max(axis=1)
    coupled = tuple(name for name, error in zip(names, errors, strict=True) if error > tolerance)
    witness = {"error": float(errors.max()), "sources": coupled}
    if not coupled:
        return Condition(True, witness, "The determinant factorises on this sample.")
    return Condition(
        False,
        witness,
        f"The determinant does not factorise: it couples {listed(coupled)}, "
        f"by up to {errors.max():.3g} in its logarithm.",
    )


def _row_pairs(sources: Floats) -> Floats:
    """(2, pair, source). Shuffled, as neighbouring rows of a sorted sample hardly differ."""
    n_pairs = min(len(sources) // 2, MAX_PAIRS)
    rows = np.random.default_rng(0).permutation(len(sources))[: 2 * n_pairs]
    return sources[rows.reshape(2, n_pairs)]


def _log_volumes(mixing: Map, sources: Floats) -> Floats:
    """½ log det(JᵀJ), which is log|det J| for a square map; −∞ where J is singular."""
    directions, lengths = _unit_columns(differentiate(mixing, sources))
    singular = np.linalg.svd(directions, compute_uv=False)
    regular = (singular > ROUNDING).sum(axis=1) == sources.shape[1]
    with np.errstate(divide="ignore"):
        volumes = np.log(singular).sum(axis=1) + np.log(lengths).sum(axis=(1, 2))
    return np.where(regular, volumes, -np.inf)


def _unit_columns(jacobians: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(jacobians, axis=1, keepdims=True)
    return jacobians / np.where(lengths > 0, lengths, 1), lengths


def _undecided_determinant(reason: str) -> Condition:
    return Condition(None, {}, f"Whether the determinant factorises is undecided: {reason}.")


def _check_tolerance(tolerance: float) -> None:
    if not 0 < tolerance < 1:
        raise InputError(f"The tolerance must lie between 0 and 1, not {tolerance}.")
