"""Simulated tables whose sources are known."""

from nlica.datasets.mixture import Mixture
from nlica.datasets.sparse import make_sparse_mixture

__all__ = ["Mixture", "make_sparse_mixture"]
