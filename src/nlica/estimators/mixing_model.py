"""A fitted model `x = f(s) + noise`, as a scikit-learn transformer."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from nlica.errors import InputError
from nlica.estimators.base import BaseICA, require_finite
from nlica.estimators.blocks import map_blocks
from nlica.inference.posterior import Posterior, infer, map_estimate
from nlica.model.latent import LatentModel
from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.uses.misfit import log_likelihoods

BLOCK_ROWS = 4096  # bounds the memory of the hidden units


class MixingModel(BaseICA):
    n_jobs: int | None
    _cells: Cells
    _columns: Columns
    _model: LatentModel
    _source_names: list[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The sources' names: those of `rename_sources` or `support`, or `s1`, `s2`, …"""
        super().get_feature_names_out(input_features)
        return np.array(self._source_names, dtype=object)

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's most probable sources, (row, source), which have a spread of about 1.

        Args:
            X: Rows of the fitted variables, (row, variable), with NaN for a gap.
        """
        latents = self._latents(self._readings(X))
        return require_finite(latents[:, : self.n_components_], "sources")

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, in their own units and without noise."""
        sources = self._check_sources(X)
        return self._as_variables(
            self._cells.written(self._columns.centre + self._effects(sources)), X
        )

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's log-likelihood, by Laplace's approximation, in the variables' own units.

        A gap adds nothing. A constant or derived column counts only where it breaks its relation.
        """

        def score(block: NDArray) -> NDArray:
            return log_likelihoods(block, *self._posterior(block), self._columns, self._model)

        scores = list(map_blocks(score, self._readings(X), self.n_jobs))
        return require_finite(np.concatenate(scores), "a score")

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        blocks = _blocks(self._check_sources(sources))
        slopes = [self._model.jacobians(block) for block in blocks]
        return self._columns.gains @ np.concatenate(slopes)

    def _readings(self, X: ArrayLike) -> NDArray:
        table = self._check_table(X)
        return self._cells.read(table)

    def _latents(self, table: NDArray) -> NDArray:
        return np.vstack(list(map_blocks(self._block_latents, table, self.n_jobs)), dtype=float)

    def _block_latents(self, block: NDArray) -> NDArray:
        return self._map_estimate(self._columns.standardise(block))

    def _posterior(self, block: NDArray) -> tuple[NDArray, Posterior]:
        rows = self._columns.standardise(block)
        return rows, self._infer(rows)

    def _infer(self, rows: NDArray) -> Posterior:
        return infer(self._model, rows)

    def _map_estimate(self, rows: NDArray) -> NDArray:
        return map_estimate(self._model, rows)

    def _effects(self, sources: NDArray) -> NDArray:
        fitted = [self._model.predict(block.astype(float)) for block in _blocks(sources)]
        return np.vstack(fitted) @ self._columns.gains.T

    def _position(self, source: object) -> int:
        names = self._source_names
        if isinstance(source, str) and source in names:
            return names.index(source)
        if isinstance(source, Integral) and not isinstance(source, bool):
            if 0 <= int(source) < len(names):
                return int(source)
            raise InputError(f"There is no source {source}: they run from 0 to {len(names) - 1}.")
        raise InputError(f"There is no source {source!r}: the model has {', '.join(names)}.")


def _blocks(rows: NDArray) -> Iterator[NDArray]:
    return (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
