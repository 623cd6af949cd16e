"""`LinearSparseICA`."""

from typing import Any, Literal

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from nlica.estimators.mixing import MixingICA
from nlica.preparation.sample import Split
from nlica.search.effort import Effort
from nlica.search.search import Found, Further, linear_search


class LinearSparseICA(MixingICA):
    """Linear ICA for `x = A s + mean + noise` with a sparse A. The sources may be Gaussian.

    Factor analysis finds A up to a rotation, and the sparsest rotation (Zheng, Ng and Zhang 2022,
    Proposition 1 and Theorem 2) or the sources' shapes settle that. It has the methods and
    attributes of `SparseICA`.

    Args:
        n_components: The number of sources, or "auto" to let held-out rows choose it, up to 64.
        inputs: The names, or positions from 0, of the columns that are measured causes. Each holds
            numbers, or words such as a batch, and may have gaps. The sources are what is left.
        support: What is already known, (variable, source): 1 where the source drives the variable,
            0 where it does not, and NaN where that is unknown. A data frame's rows are matched by
            name, and its columns name the sources, which then keep that order.
        nonnegative: Whether the rows are sums of parts, as spectra are. The mixing is then linear,
            the sources are amounts with a true zero, and no entry of `components_` is negative.
        ordered: Whether the rows are a log, in which each source moves at a pace of its own. With
            "auto", they are if a row is like those before it, and not merely by sorting.
        max_iter: The most iterations that the factor analysis may take.
        n_init: The number of starts of the rotation. The sparsest result is kept.
        n_jobs: How many fits run at once, as in joblib. It does not change the result.
        verbose: Whether to draw a progress bar on standard error.
        random_state: A seed, or a NumPy generator. Only a `nonnegative` fit draws on it.
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        inputs: Any = None,
        support: Any = None,
        nonnegative: bool = False,
        ordered: Literal["auto"] | bool = "auto",
        max_iter: int = 300,
        n_init: int = 6,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.inputs = inputs
        self.support = support
        self.nonnegative = nonnegative
        self.ordered = ordered
        self.max_iter = max_iter
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @property
    def mixing_(self) -> NDArray:
        """A, (variable, source), in the variables' own units, for `transform`'s sources."""
        check_is_fitted(self)
        return self.mixing_jacobian([[0.0] * self.n_components_])[0]

    @staticmethod
    def _search(split: Split, n_sources: int | None, effort: Effort, _: Further) -> Found:
        """A line has too few parameters to gain from further rows."""
        return linear_search(split, n_sources, effort)
