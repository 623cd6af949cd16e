"""`SparseICA`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from nlica.estimators.base import BaseICA
from nlica.estimators.units import Units
from nlica.fitting.chunks import CHUNK_STEPS
from nlica.fitting.mixing import influence
from nlica.fitting.ordering import in_fixed_order
from nlica.fitting.progress import track_progress
from nlica.fitting.search import POLISH_ROWS, Effort, search
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD


class SparseICA(BaseICA):
    """Nonlinear ICA for `x = f(s) + noise`, where each variable depends on few sources.

    Among the mixings that explain the table, it looks for the one whose Jacobian has the smallest
    support (Zheng, Ng and Zhang 2022, Theorem 1). The sources have a standard normal prior.

    Args:
        n_components: The number of sources; None for as many as there are variables.
        max_iter: About how many training steps each start takes.
        n_init: The number of starts. Held-out rows choose among them.
        n_jobs: How many starts run at once, as in joblib. It does not change the result.
        verbose: Whether to draw a progress bar on standard error.
        random_state: A seed, or a NumPy generator.

    Attributes:
        n_components_: The number of sources, which come most influential first.
        influence_: The RMS of each entry of the mixing Jacobian, (variable, source), with the
            variables standardised.
        support_: Whether each source drives each variable: an influence above 0.1.
        loss_curve_: The training rows' mean `−log p(x)` in standardised units, every 16 steps.
            A linear mixing is solved at once, and has one value.
        n_iter_: The number of steps that `loss_curve_` covers.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 6000,
        n_init: int = 4,
        n_jobs: int | None = -1,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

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
            found = search(sample, n_sources, effort, rng, progress)
        if not found.has_settled:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        rows = sample.at_most(POLISH_ROWS, rng).table
        self._units, self._mixing = units, in_fixed_order(found.mixing, rows)
        self.influence_ = influence(self._mixing.decoder, self._mixing.infer(rows).sources)
        self.support_ = self.influence_ > SUPPORT_THRESHOLD
        self.loss_curve_ = np.array(found.losses)
        self.n_iter_ = 1 if found.mixing.is_linear else len(found.losses) * CHUNK_STEPS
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
