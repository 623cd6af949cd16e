"""A deep mixing: an invertible network between the sources and the decoder's own coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.model.coupling import CouplingFlow
from nlica.model.mixing import Mixing
from nlica.model.posterior import Posterior
from nlica.model.tries import RETRIES

STEP = 1e-6


@dataclass(frozen=True, eq=False)
class WarpedMixing(Mixing):
    """`x = decoder(z) + noise` and `s = (flow(z) − centre) @ turn`. The prior is that of `z`."""

    flow: CouplingFlow
    centre: Float[NDArray, " source"]
    turn: Float[NDArray, "source source"]

    @property
    def is_linear(self) -> bool:
        return False

    def turned(self, turn: Float[NDArray, "source new"]) -> "WarpedMixing":
        return replace(self, turn=self.turn @ turn)

    def variables(self, sources: NDArray) -> NDArray:
        return super().variables(self._coordinates(sources))

    def slopes(self, sources: NDArray) -> NDArray:
        inner = _slopes(self._coordinates, sources)
        return super().slopes(self._coordinates(sources)) @ inner

    def infer(
        self, table: NDArray, hint: NDArray | None = None, retries: int = RETRIES
    ) -> Posterior:
        found = super().infer(table, None if hint is None else self._coordinates(hint), retries)
        variances = np.einsum(
            "rij,rj->ri", _slopes(self._sources, found.sources) ** 2, found.variances
        )
        return found._replace(
            sources=self._sources(found.sources), variances=np.minimum(variances, 1)
        )

    def sources(
        self, table: NDArray, hint: NDArray | None = None, retries: int = RETRIES
    ) -> NDArray:
        inner = None if hint is None else self._coordinates(hint)
        return self._sources(super().sources(table, inner, retries))

    def _sources(self, coordinates: NDArray) -> NDArray:
        return (self.flow(coordinates.T.astype(float))[0].T - self.centre) @ self.turn

    def _coordinates(self, sources: NDArray) -> NDArray:
        return self.flow.inverse((sources @ np.linalg.inv(self.turn) + self.centre).T)[0].T


def _slopes(function: Callable[[NDArray], NDArray], rows: NDArray) -> NDArray:
    """(row, output, input), by differences in double precision."""
    here, steps = function(rows), STEP * np.eye(rows.shape[1])
    return np.stack([function(rows + step) - here for step in steps], axis=-1) / STEP
