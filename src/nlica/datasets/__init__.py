"""Simulated tables whose sources are known."""

from nlica.datasets.conformal import make_moebius_mixture, make_polar_mixture
from nlica.datasets.evidence import make_conditions_mixture, make_series_mixture
from nlica.datasets.flows import make_flow_mixture, make_volume_preserving_mixture
from nlica.datasets.linear import make_linear_mixture
from nlica.datasets.mixture import Mixture
from nlica.datasets.sparse import make_sparse_mixture
from nlica.datasets.structured import make_structured_mixture
from nlica.datasets.triangles import make_triangles
from nlica.datasets.unit_determinant import make_unit_determinant_mixture

__all__ = [
    "Mixture",
    "make_conditions_mixture",
    "make_flow_mixture",
    "make_linear_mixture",
    "make_moebius_mixture",
    "make_polar_mixture",
    "make_series_mixture",
    "make_sparse_mixture",
    "make_structured_mixture",
    "make_triangles",
    "make_unit_determinant_mixture",
    "make_volume_preserving_mixture",
]
