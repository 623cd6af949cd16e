"""`OrthogonalICA`."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from nlica.estimators.base import BaseICA, require_finite
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.moebius.fit import MoebiusMixing, fit_moebius, starting_curvatures
from nlica.preparation.units import Units
from nlica.progress import track_progress
from nlica.stats.ordering import fixed_order
from nlica.stats.rank_dependence import rank_dependence

LARGE_DEPENDENCE = 0.1
# Two variances blur their axes when they differ, relatively, by less than this over √rows.
LEAST_GAP = 10
JACOBIAN_ENTRIES = 2**20  # held in memory at once


class OrthogonalICA(BaseICA):
    """Nonlinear ICA for independent influences: the mixing Jacobian has orthogonal columns.

    It fits `x = Möbius(scales · s)` by maximum likelihood, with standard normal sources and
    distinct scales (Zheng, Ng and Zhang 2022, Propositions 2 and 3). Right angles depend on the
    units, so give all variables the same one, and do not standardise them.

    Args:
        n_components: The number of sources; None for as many as there are variables. With fewer,
            the map lies in the table's leading principal directions, and the rest is noise.
        max_iter: The most L-BFGS steps that a start may take.
        n_init: The number of starts. The likelihood chooses among them.
        n_jobs: How many starts run at once, as in joblib. It does not change the result.
        verbose: Whether to draw a progress bar on standard error.
        random_state: A seed, or a NumPy generator.

    Attributes:
        n_components_: The number of sources, which come most influential first.
        influence_: The RMS of each entry of the mixing Jacobian, (variable, source), with the
            variables standardised.
        support_: Whether each source drives each variable: an influence above 0.1.
        dependence_: How far the table is from the assumption: a correlation, from 0 to 1, for the
            dependence left among the sources beyond chance. Above 0.1 the fit warns.
        n_iter_: The number of steps that the best start took.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 200,
        n_init: int = 4,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _fit(self, table: NDArray) -> None:
        n_sources = self._check_n_components(table.shape[1])
        units = Units.of(table, self.variable_names_)
        self._warn_of_few_rows(len(table))
        starts = starting_curvatures(self.n_init, n_sources, self._generator())
        with track_progress(self.verbose) as progress:
            mixing, descent = fit_moebius(table, starts, self.max_iter, self.n_jobs, progress)

        sources = _finite(mixing.inverse, table, "its sources to be found")
        influence = _rms_jacobian(mixing, sources) / units.scale[:, None]
        order = fixed_order(units.standardise(table), sources, influence)
        self._mixing = mixing.reordered(order)
        self.influence_ = influence @ np.abs(order)
        self.support_ = self.influence_ > SUPPORT_THRESHOLD
        self.dependence_ = rank_dependence(sources)
        self.n_iter_ = descent.n_steps
        self.n_components_ = n_sources

        if not descent.has_converged:
            self._warn_of_no_convergence()
        self._warn_of_close_variances(len(table))
        self._warn_of_dependence()

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's sources, (row, source)."""
        table = self.check_table(X)
        return _finite(self._mixing.inverse, table, "its sources to be found")

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, in their own units."""
        sources = self._check_sources(X)
        return self._as_variables(_finite(self._mixing, sources, "its variables to be found"), X)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's exact log-likelihood, in the variables' own units."""
        table = self.check_table(X)
        return _finite(self._mixing.log_likelihood, table, "a likelihood")

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        values = self._check_sources(sources)
        return _finite(self._mixing.jacobian, values, "a Jacobian")

    def _warn_of_no_convergence(self) -> None:
        message = (
            f"The fit had not converged after max_iter={self.max_iter} steps: allow more."
            if self.n_iter_ >= self.max_iter
            else "The likelihood has no proper maximum: many rows may repeat, or lie on a sphere."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _warn_of_close_variances(self, n_rows: int) -> None:
        order = np.argsort(self._mixing.source_scales)
        variances = self._mixing.source_scales[order] ** 2
        gaps = np.diff(variances) / variances[1:]
        names = self.get_feature_names_out()
        pairs = [
            " and ".join(names[np.sort(order[index : index + 2])])
            for index in np.flatnonzero(gaps < LEAST_GAP / np.sqrt(n_rows))
        ]
        if pairs:
            warnings.warn(
                f"The variances behind {', '.join(pairs)} are too close for {n_rows} rows to tell "
                "apart: such sources may be blends of each other.",
                stacklevel=4,
            )

    def _warn_of_dependence(self) -> None:
        if self.dependence_ > LARGE_DEPENDENCE:
            warnings.warn(
                f"The sources still depend on each other (dependence_ = {self.dependence_:.2f}), "
                "so the table is not a Möbius map of Gaussian sources: try SparseICA or FlowICA.",
                stacklevel=4,
            )


def _finite(function: Callable[[NDArray], NDArray], rows: NDArray, what: str) -> NDArray:
    """Apply a map, and name the row that overflows or falls on its pole."""
    with np.errstate(all="ignore"):
        return require_finite(function(rows), what)


def _rms_jacobian(mixing: MoebiusMixing, sources: NDArray) -> NDArray:
    n_blocks = min(len(sources), 1 + len(sources) * mixing.basis.size // JACOBIAN_ENTRIES)
    blocks = np.array_split(sources, n_blocks)
    squares = sum((mixing.jacobian(block) ** 2).sum(axis=0) for block in blocks)
    return np.sqrt(squares / len(sources))
