"""Nonlinear independent component analysis: a table in, its hidden sources out."""

from importlib import import_module
from typing import TYPE_CHECKING

from nlica.errors import FitError, InputError

__all__ = ["FitError", "InputError", "SparseICA", "datasets", "metrics"]

# Loaded on first use: JAX and scikit-learn take seconds to import, and `--help` needs neither.
_LAZY_MODULES = {"datasets", "metrics"}
_LAZY_NAMES = {"SparseICA": "nlica.estimators.sparse"}

if TYPE_CHECKING:
    from nlica import datasets, metrics
    from nlica.estimators.sparse import SparseICA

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
