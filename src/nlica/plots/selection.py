"""What a plot takes from a model and a table, and how much of it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nlica.arrays import as_pandas, unmasked
from nlica.diagnostics.record import Diagnostics
from nlica.errors import InputError
from nlica.estimators.bands import driven_columns
from nlica.estimators.base import BaseICA
from nlica.estimators.frames import label_text
from nlica.plots.measured import measured_of

MOST_ROWS = 2000
MOST_VARIABLES = 100


def require_fitted(model: Any) -> None:
    if hasattr(model, "influence_"):
        return
    kind = type(model).__name__
    if isinstance(model, BaseICA):
        raise InputError(f"This {kind} is not fitted yet: call its fit method first.")
    raise InputError(f"The plot needs one of nlica's fitted estimators, not a {kind}.")


def require_same_rows(true: Any, found: Any) -> None:
    if len(true) != len(found):
        raise InputError(f"The true sources have {len(true):,} rows, not {len(found):,}.")


def diagnostics_of(model: Any) -> Diagnostics:
    require_fitted(model)
    if not hasattr(model, "diagnostics_"):
        kind = type(model).__name__
        raise InputError(f"The plot needs a SparseICA or LinearSparseICA: {kind} has no verdicts.")
    return model.diagnostics_


def chosen_variables(model: Any, variables: Iterable[str] | None) -> tuple[NDArray, str]:
    """The positions to draw, and a note if that leaves out any that were wanted.

    By default they are the strongest, grouped by the source that drives each most. An input is
    a cause, so it is never among them.
    """
    if variables is not None:
        return _positions(model, [variables] if np.isscalar(variables) else variables), ""
    places, inputs = driven_columns(model), measured_of(model)
    influence = model.influence_[places]
    strengths = np.column_stack([influence, *(cause.explained[places] for cause in inputs)])
    strongest = np.sort(_strongest(strengths)[:MOST_VARIABLES])
    is_driven = model.support_[places].any(axis=1)
    groups = np.where(is_driven, influence.argmax(axis=1), influence.shape[1])
    note = f"The {len(strongest)} most strongly driven of {len(influence):,} variables."
    order = np.argsort(groups[strongest], kind="stable")
    return places[strongest[order]], note if len(strongest) < len(influence) else ""


def thinned(table: ArrayLike, most: int = MOST_ROWS) -> tuple[Any, NDArray]:
    """At most so many rows, and their positions."""
    table = as_pandas(table)
    rows: Any = table if isinstance(table, pd.DataFrame) else np.asarray(unmasked(table))
    if rows.ndim != 2 or not len(rows):
        raise InputError(f"The plot needs a table with rows, not an array of shape {rows.shape}.")
    # A row at random from each stretch, as a fixed stride would turn a fast cycle into a slow one.
    edges = np.linspace(0, len(rows), min(len(rows), most) + 1).round().astype(int)
    positions = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions], positions


def thinning_note(n_shown: int, table: Any) -> str:
    return f"{n_shown:,} of the {len(table):,} rows are shown." if n_shown < len(table) else ""


def _strongest(influence: NDArray) -> NDArray:
    """Each cause picks in turn, so that a weak one keeps its own variables."""
    picks = np.argsort(-influence, axis=0, kind="stable").ravel()
    return pd.unique(picks)


def _positions(model: Any, variables: Iterable[Any]) -> NDArray:
    places = {name: place for place, name in enumerate(model.variable_names_)}
    wanted = [name if name in places else label_text(name) for name in variables]
    if unknown := [name for name in wanted if name not in places]:
        raise InputError(f"The model has no variable {unknown[0]!r}.")
    if not wanted:
        raise InputError("Name at least one variable to plot.")
    positions = np.array([places[name] for name in wanted])
    if not (is_driven := np.isin(positions, driven_columns(model))).any():
        raise InputError(f"{wanted[0]!r} is an input: name a variable that it may drive.")
    return positions[is_driven]
