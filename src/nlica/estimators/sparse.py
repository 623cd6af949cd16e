"""`SparseICA`."""

from typing import Any, Literal

from nlica.estimators.mixing import MixingICA
from nlica.search.search import search


class SparseICA(MixingICA):
    """Nonlinear ICA for `x = f(s) + noise`, where each variable depends on few sources.

    Among the mixings that explain the table, it looks for the one whose Jacobian has the smallest
    support (Zheng, Ng and Zhang 2022, Theorem 1). Each source has a learned shape, and a
    variable's noise may grow with its reading.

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
        max_iter: About how many training steps each start takes.
        n_init: The most starts, each on its own rows. Held-out rows choose among them, and if the
            first two find the same sources, no more are made. With one start, no nonlinear source
            can be called reliable.
        n_jobs: How many starts, or blocks of new rows, run at once, as in joblib. It does not
            change the result.
        verbose: Whether to draw a progress bar on standard error.
        random_state: A seed, or a NumPy generator.

    Attributes:
        n_components_: The number of sources, which come most influential first. Each has a spread
            of about 1, and is signed to rise with the variables that follow it most closely.
        influence_: The RMS of each entry of the mixing Jacobian, (variable, source), with the
            variables standardised.
        support_: Whether each source drives each variable: an influence above 0.1, or above a
            quarter of the source's largest if that is under 0.4. Where `support` was given as 0 or
            1, it is that.
        diagnostics_: Each source's verdict and the evidence for it; see `Diagnostics`.
        model_: The fitted `TableModel`, which gives each row's posterior.
        changes_: After `update`, how each variable has moved. A model file does not keep it.
        loss_curve_: The training rows' mean `−log p(x)` in standardised units, every 16 steps.
            A linear mixing is solved at once, and has one value.
        n_iter_: The number of steps that `loss_curve_` covers.
        n_features_in_: The number of variables, with any inputs.
        feature_names_in_: Their names, if the table's column labels were all text.
        column_labels_: The text of its column labels, if they were not, as wavelengths are not.
        read_options_: The options of `read_table`, if that read the table.
    """

    _search = staticmethod(search)

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        inputs: Any = None,
        support: Any = None,
        nonnegative: bool = False,
        ordered: Literal["auto"] | bool = "auto",
        max_iter: int = 6000,
        n_init: int = 4,
        n_jobs: int | None = -1,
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
