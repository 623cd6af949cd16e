"""What the two sparse estimators share: a model `x = f(s) + noise`, and its uses."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from nlica.estimators.base import BaseICA
from nlica.estimators.units import Units
from nlica.fitting.mixing import influence
from nlica.fitting.ordering import in_fixed_order
from nlica.fitting.progress import track_progress
from nlica.fitting.search import POLISH_ROWS, Effort, Found
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD


class MixingICA(BaseICA):
    """A subclass says how to search for the mixing."""

    n_jobs: int | None
    verbose: bool
    _search: Callable[..., Found]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the mixing behind a table, (row, variable)."""
        table = self._check_training_table(X)
        n_sources = self._check_n_components(table.shape[1])
        units = Units.of(table, self._variable_names())
        self._warn_of_few_rows(len(table))
        sample, rng = units.sample(table), self._generator()
        effort = Effort(self.max_iter, self.n_init, self.n_jobs)
        with track_progress(self.verbose) as progress:
            found = self._search(sample, n_sources, effort, rng, progress)
        if not found.has_settled:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        rows = sample.at_most(POLISH_ROWS, rng).table
        self._units, self._mixing = units, in_fixed_order(found.mixing, rows)
        self.influence_ = influence(self._mixing.decoder, self._mixing.infer(rows).sources)
        self.support_ = self.influence_ > SUPPORT_THRESHOLD
        self.loss_curve_ = np.array(found.losses)
        self.n_iter_ = found.n_steps
        self.n_components_ = n_sources
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's most probable sources, (row, source)."""
        table = self._check_table(X)
        return self._mixing.infer(self._units.standardise(table)).sources.astype(float)

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, in their own units and without noise."""
        sources = self._check_sources(X)
        return self._units.restore(self._mixing.decoder(sources.T).T)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's log-likelihood, by Laplace's approximation, in the variables' own units."""
        table = self._check_table(X)
        standardised = self._mixing.infer(self._units.standardise(table)).log_likelihood
        return standardised - ~np.isnan(table) @ np.log(self._units.scale)

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        values = self._check_sources(sources)
        jacobian = self._mixing.decoder.linearise(values.T)[1].transpose(2, 0, 1)
        return jacobian * self._units.scale[:, None]
