"""Whether a loaded model's arrays fit together. A checksum shows only that none has changed."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.estimators.mixing import MixingICA
from nlica.io.models.names import FITTED_ATTRIBUTES, RECORD_NAMES, RECORDS
from nlica.model.dynamics import Dynamics
from nlica.model.encoder import Encoder
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise
from nlica.model.prior import Prior
from nlica.preparation.columns import Columns
from nlica.preparation.inputs.record import Inputs
from nlica.stats.context import LAGS
from nlica.uses.baseline import SCORES
from nlica.uses.calibration.covariates import drawn_covariates
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.monitoring.charts import Charts

# By their names in the file. A score may be undefined, and a bound infinite.
MAY_BE_NAN = {"diagnostics", "dependence", "loss_curve", "cells", "sampling"}
MAY_BE_INFINITE = {
    "bounds",
    "seen",
    "log_weights",
    "levels",
    "held_out",
    "most_missing",
    "most_repeats",
}
AXES = {"influence": "variable source", "support": "variable source", "variable_names": "variable"}


def check_soundness(model: Any) -> None:
    """Hold each array to the axes in its annotation, and run a row through the layers."""
    sizes = {"variable": model.n_features_in_, "source": model.n_components_}
    sizes |= {"latent": sizes["source"], "fitted": sizes["variable"], "score": len(SCORES)}
    if isinstance(model, MixingICA):
        sizes["latent"] += model.model_.latent_model.n_shared
        sizes["fitted"] = len(model.model_.columns.fitted)
        sizes["covariate"] = drawn_covariates(model.model_.inputs, 1).shape[1]
    for name, attribute in FITTED_ATTRIBUTES.items():
        _check(getattr(model, attribute, None), [name], AXES.get(name, ""), dict(sizes))
    repr(getattr(model, "diagnostics_", None))  # its sentences must refer to sources that exist
    model.inverse_transform(np.zeros((1, sizes["source"])))
    if isinstance(model, MixingICA):
        model.model_.baseline.scales(np.zeros((1, sizes["latent"])))  # by its two drifts
        model.model_.read(np.full((1, sizes["variable"]), np.nan))  # by any inputs


def _check(value: Any, path: list[str], axes: str, sizes: dict[str, int]) -> None:
    if axes and value is not None and not _has_axes(np.shape(value), axes.split(), sizes):
        raise InputError(f"its {'.'.join(path)} has the wrong shape, {np.shape(value)}")
    if isinstance(value, Columns) and np.isin(value.given, value.fitted).any():
        raise InputError(f"its {'.'.join(path)} has an input among the fitted variables")
    if is_dataclass(value):
        inner = sizes | _sizes_within(value, sizes)  # a copy, so that its own axes stay within it
        attributes = RECORDS[RECORD_NAMES[type(value)]].attributes
        axes_of = {field.name: _axes_in(field.type) for field in fields(value)}
        for name, attribute in sorted(attributes.items(), key=lambda pair: not axes_of[pair[1]]):
            _check(getattr(value, attribute), [*path, name], axes_of[attribute], inner)
    elif (
        path[-1] in ("witnesses", "given", "column")
        and not np.isin(value, np.arange(sizes["variable"])).all()
    ):
        raise InputError(f"its {'.'.join(path)} names a variable that it does not have")
    elif path[-1] == "correlation" and value is not None and not _is_correlation(value):
        raise InputError(f"its {'.'.join(path)} is no matrix of correlations")
    elif isinstance(value, list):
        for item in filter(is_dataclass, value):
            _check(item, path, "", sizes)
    if isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f":
        is_bad = np.isnan(value) if path[-1] in MAY_BE_INFINITE else ~np.isfinite(value)
        if is_bad.any() and MAY_BE_NAN.isdisjoint(path) and path[-2:] != ["noise", "bounds"]:
            raise InputError(f"its {'.'.join(path)} holds a value that is not a finite number")


def _is_correlation(matrix: NDArray) -> bool:
    return bool(np.allclose(matrix, matrix.T, atol=1e-5) and np.linalg.eigvalsh(matrix)[0] > 0)


def _axes_in(annotation: Any) -> str:
    """Those of an array, or of an optional one."""
    return "".join(getattr(kind, "dim_str", "") for kind in (annotation, *get_args(annotation)))


def _sizes_within(record: Any, sizes: dict[str, int]) -> dict[str, int]:
    """The axes whose meaning depends on the record that has them."""
    match record:
        case LatentModel():
            return {"variable": sizes["fitted"]}
        case Dynamics():
            return {"lag": len(LAGS) if record.coefficients.size else 0}  # none without an order
        case Inputs():
            return {"cause": len(record.each)}
        case Prior():
            return {"column": sizes["latent"]}
        case Noise():
            return {"column": sizes["fitted"]}
        case Charts():
            return {"column": 3 * sizes["fitted"] + sizes["source"]}
        case Encoder():
            return {"output": sizes["latent"]}
        case Surrogate():
            return {"input": sizes["fitted"] + sizes["covariate"] + 2 * sizes["source"]}
    return {}


def _has_axes(shape: tuple[int, ...], axes: list[str], sizes: dict[str, int]) -> bool:
    """The first array to have an axis sets its size."""
    return len(shape) == len(axes) and all(
        size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size))
        for size, axis in zip(shape, axes, strict=True)
    )
