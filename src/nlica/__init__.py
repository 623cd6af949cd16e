"""Nonlinear independent component analysis: a table in, its hidden sources out."""

from importlib import import_module
from typing import TYPE_CHECKING

from nlica.errors import FitError, InputError

__all__ = [
    "FitError",
    "FlowICA",
    "InputError",
    "LinearSparseICA",
    "OrthogonalICA",
    "SparseICA",
    "check_orthogonality",
    "check_span",
    "check_support",
    "datasets",
    "load",
    "metrics",
    "plots",
    "read_table",
    "save",
    "sparsest_rotation",
    "write_report",
]

# Loaded on first use: JAX and scikit-learn take seconds to import, and `--help` needs neither.
_LAZY_MODULES = {"datasets", "metrics", "plots"}
_LAZY_NAMES = {
    "FlowICA": "nlica.estimators.flow",
    "LinearSparseICA": "nlica.estimators.linear",
    "OrthogonalICA": "nlica.estimators.orthogonal",
    "SparseICA": "nlica.estimators.sparse",
    "check_orthogonality": "nlica.identifiability.numerical",
    "check_span": "nlica.identifiability.numerical",
    "check_support": "nlica.identifiability.support",
    "load": "nlica.io.models.files",
    "read_table": "nlica.io.tables.read",
    "save": "nlica.io.models.files",
    "sparsest_rotation": "nlica.estimators.rotation",
    "write_report": "nlica.report.writing",
}

if TYPE_CHECKING:
    from nlica import datasets, metrics, plots
    from nlica.estimators.flow import FlowICA
    from nlica.estimators.linear import LinearSparseICA
    from nlica.estimators.orthogonal import OrthogonalICA
    from nlica.estimators.rotation import sparsest_rotation
    from nlica.estimators.sparse import SparseICA
    from nlica.identifiability.numerical import check_orthogonality, check_span
    from nlica.identifiability.support import check_support
    from nlica.io.models.files import load, save
    from nlica.io.tables.read import read_table
    from nlica.report.writing import write_report

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return import_module(f"nlica.{name}")
        if name in _LAZY_NAMES:
            return getattr(import_module(_LAZY_NAMES[name]), name)
        if name == "__version__":
            return import_module("importlib.metadata").version("nlica")
        raise AttributeError(f"module 'nlica' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
