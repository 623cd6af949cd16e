"""What the two sparse estimators share: a `TableModel`, behind scikit-learn's interface."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from nlica.arrays import as_pandas
from nlica.diagnostics.record import Diagnostics
from nlica.errors import InputError
from nlica.estimators.base import BaseICA, require_finite
from nlica.estimators.blocks import blocks_of, map_blocks
from nlica.estimators.calibration import calibration_frame, joined_measurements, learn_quantities
from nlica.estimators.conclusion import conclude
from nlica.estimators.display import answer_html, summary_frame
from nlica.estimators.frames import are_positions, as_frame, labelled, require_aligned
from nlica.estimators.inputs import levels_of, with_codes, with_words
from nlica.estimators.parts import search_parts
from nlica.estimators.prepared import prepare
from nlica.estimators.sources import (
    Wanted,
    position_of,
    renamed,
    require_unlike_inputs,
    with_rows_for_inputs,
)
from nlica.estimators.update import update
from nlica.preparation.clock import clock_of
from nlica.preparation.inputs.learning import Levels
from nlica.preparation.rows import Ordered
from nlica.preparation.sampling import oldest_first, times_of
from nlica.progress import track_progress
from nlica.search.effort import Effort
from nlica.search.search import Found
from nlica.search.settings import Settings
from nlica.threads import one_blas_thread
from nlica.uses.alarms import Names, row_diagnostics_of
from nlica.uses.calibration.measurement import Measurements, measurements_of
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.references import references_of
from nlica.uses.imputation import imputed
from nlica.uses.monitoring.monitor import Monitor
from nlica.uses.smoothing import smoothed
from nlica.uses.table_model import TableModel

MANY_VARIABLES = 256  # with fewer, threads slow the small products down


class MixingICA(BaseICA):
    """A subclass says how to search for the mixing."""

    # A pipeline passes the conditions on without being asked to.
    __metadata_request__fit: ClassVar = {"conditions": True}

    support: Any
    inputs: Any
    nonnegative: bool
    ordered: Ordered
    n_jobs: int | None
    verbose: bool
    model_: TableModel
    influence_: NDArray
    support_: NDArray
    diagnostics_: Diagnostics
    _settings = Settings()
    _search: Callable[..., Found]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: None = None, *, conditions: ArrayLike | None = None) -> Self:
        """Learn the mixing behind a table. If that fails, an earlier fit stays.

        Args:
            X: The table, (row, variable). A data frame's index may be its clock.
            y: Ignored.
            conditions: Each row's run, subject or operating mode: a word, a number or a gap.

        Raises:
            InputError: The table or a setting cannot be used; the message names the cause.
            FitError: Every start diverged.
        """
        require_aligned(X, conditions, "conditions")
        with self._all_or_nothing():
            levels = levels_of(X, self.inputs)
            table = self._check_training_table(with_codes(X, levels))
            with one_blas_thread() if table.shape[1] < MANY_VARIABLES else nullcontext():
                self._fit_table(table, clock_of(as_pandas(X)), conditions, levels)
        return self

    def check_table(self, X: ArrayLike) -> NDArray:
        """The table as an array of floats, or an `InputError` if it is unlike the fitted one.

        An input's word becomes its place among the levels, or −1 if the fit never saw it.
        """
        check_is_fitted(self)
        if any(self._levels.values()) and isinstance(frame := as_pandas(X), pd.DataFrame):
            self._check_columns(frame)  # or a column in the wrong place would be taken for words
        return super().check_table(with_codes(X, self._levels))

    @property
    def input_names_(self) -> list[str]:
        """Those of the columns that are `inputs`."""
        check_is_fitted(self)
        return [self.variable_names_[column] for column in self._levels]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The sources' names: those of `rename_sources` or `support`, or `s1`, `s2`, …"""
        super().get_feature_names_out(input_features)
        return np.array(self.diagnostics_.names, dtype=object)

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's most probable sources, (row, source), which have a spread of about 1.

        With `nonnegative`, they are amounts: never below 0, and shares if they sum to one.

        Args:
            X: Rows of the fitted variables, (row, variable), with NaN for a gap.
        """
        latents = self._latents(self._readings(X))
        return require_finite(self.model_.sources(latents), "sources")

    def smooth(self, X: ArrayLike) -> NDArray:
        """Each row's sources, from the whole log: like `transform`, but far less noisy.

        If the fitted rows had no order, it is `transform`.

        Args:
            X: The log, (row, variable). A data frame's index may be its clock.
        """
        table = self.check_table(X)
        sources = require_finite(smoothed(self.model_, table, times_of(as_pandas(X))), "sources")
        return labelled(self, sources, self.get_feature_names_out(), X)

    def impute(self, X: ArrayLike) -> Any:
        """The table with its gaps filled from the other variables and, in a log, the rows around.

        Measured cells stay as they are. A data frame comes back as one.

        Args:
            X: The table, (row, variable). A data frame's index may be its clock.
        """
        filled = imputed(self.model_, self.check_table(X), times_of(frame := as_pandas(X)))
        filled = with_words(filled, self._levels, X)
        if isinstance(frame, pd.DataFrame):
            return as_frame(self, filled, frame.columns, X)
        return np.asarray(filled)

    def update(self, X: ArrayLike) -> Self:
        """Follow a plant that has changed, from new healthy rows. If that fails, nothing changes.

        The sources keep their names, order, signs and calibration. `changes_` says what moved.

        Args:
            X: The new rows, (row, variable). A data frame's index may be their clock.
        """
        check_is_fitted(self)
        if self.model_.latent_model.prior.amounts:
            raise InputError("A model of parts that add up cannot be updated: fit it again.")
        with self._all_or_nothing():
            update(self, self.check_table(X), clock_of(as_pandas(X)))
        return self

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, in their own units and without noise.

        Each input is at its mean, or at its commonest level.
        """
        sources = self._check_sources(X)
        return self._as_variables(with_words(self.model_.predict(sources), self._levels), X)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's log-likelihood, by Laplace's approximation, in the variables' own units.

        A gap adds nothing. A constant or derived column counts only where it breaks its relation.
        """

        def score(block: NDArray) -> NDArray:
            return self.model_.log_likelihoods(block, self.model_.posterior(block))

        scores = list(map_blocks(score, self._readings(X), self.n_jobs))
        return require_finite(np.concatenate(scores), "a score")

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        sources = self._check_sources(sources)
        return self.model_.jacobians(sources)

    @property
    def components_(self) -> NDArray:
        """Each source's signed mean slopes, (source, variable), in the variables' own units."""
        check_is_fitted(self)
        return self.model_.mean_slopes().T

    @property
    def noise_variance_(self) -> NDArray:
        """All that the sources leave of each variable's variance, in its own unit squared."""
        check_is_fitted(self)
        return self.model_.noise_variances()

    @property
    def source_correlation_(self) -> NDArray:
        """That of the sources, (source, source): the identity, unless the table shows otherwise."""
        check_is_fitted(self)
        correlation, n_sources = self.model_.latent_model.prior.correlation, self.n_components_
        return np.eye(n_sources) if correlation is None else correlation[:n_sources, :n_sources]

    def summary(self) -> pd.DataFrame:
        """The answer, with a row for each source. A notebook shows a fitted model as such a table.

        Returns:
            A data frame: the `verdict`, `confidence` and `reason`; the variables that it `drives`,
            the most influenced first; its `explained` share of the table's variation; its
            `standard_error`, `pattern_verdict` and `evidence`; and the calibrated quantities that
            it `measures`. A row for each input follows, whose verdict is "measured".
        """
        check_is_fitted(self)
        return summary_frame(
            self.diagnostics_,
            self.variable_names_,
            self.influence_,
            self.support_,
            self.model_.quantities,
            self.model_.inputs,
        )

    def rename_sources(self, names: Mapping[Any, str]) -> Self:
        """Name some of the sources, in every later result, plot and file, until the next fit.

        Args:
            names: The new name for each present name, or position from 0: `{"s1": "load"}`.
        """
        check_is_fitted(self)
        new = renamed(self.diagnostics_.names, names)
        require_unlike_inputs(new, self.input_names_)
        self.diagnostics_ = self.diagnostics_.renamed(new)
        return self

    def remove_sources(self, X: ArrayLike, sources: Iterable[int | str]) -> NDArray:
        """The table as it would be with these sources at rest, at 0.

        An input's name corrects the table for it: the variables are left with its average effect,
        and its own column stays.

        Each row keeps its residual, gaps and wild values, so removing nothing changes nothing. A
        channel whose level has shifted since the fit keeps its new level.

        Args:
            X: The table.
            sources: Their positions, from 0, or their names.
        """
        table = self.check_table(X)
        chosen = [sources] if isinstance(sources, str | Integral) else list(sources)
        cleaned = table.copy()
        names, inputs = self.diagnostics_.names, self.input_names_
        if positions := [position_of(source, names, inputs) for source in chosen]:
            readings = self.model_.read(table)
            readings = readings - self.model_.offsets(readings)
            latents = self._latents(readings)
            cleaned = self.model_.without_sources(table, readings, latents, positions)
        return labelled(self, with_words(cleaned, self._levels, X), getattr(X, "columns", None), X)

    def row_diagnostics(self, X: ArrayLike, *, false_alarms: float = 0.01) -> pd.DataFrame:
        """How far to believe each row's sources, and whether the row is abnormal.

        Args:
            X: The table. Each row is judged alone.
            false_alarms: The share of healthy rows, like the fitted ones, that may alarm.

        Returns:
            A data frame. `misfit` is about 1 for a row like those in training, and above 2 for one
            that the model does not explain. `out_of_range` says whether any value lies beyond
            those seen in training. Then come each source's standard error, as `s1_se`, …, `alarm`,
            and for a row that alarms its `blame`: the variable that disagrees with the others, or
            the source that is out of its range. Other rows have a gap there. A source that shares
            its name with a variable is given as `s1 (source)`.
        """
        readings, model = self._readings(X), self.model_
        names = Names(self.variable_names_, self.diagnostics_.names)

        def judge(block: NDArray) -> pd.DataFrame:
            return row_diagnostics_of(model, block, model.posterior(block), names, false_alarms)

        frame = pd.concat(map_blocks(judge, readings, self.n_jobs), ignore_index=True)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def monitor(self, X: ArrayLike, *, false_alarms: float = 0.01) -> pd.DataFrame:
        """Which rows of a log are abnormal, each judged by itself and the rows before it.

        Args:
            X: The log. A data frame's index may be its clock, and the newest row may come first.
            false_alarms: The share of healthy rows that may alarm. It is also about the chance of
                a false episode, each time that the log grows threefold.

        Returns:
            A data frame, indexed as the log. A row with an `alarm` has a `blame`, a variable or a
            source, and its `kind`: that "disagrees" with the others, or is "out of range", "stuck"
            or "missing". `surprise` is a multiple of the limit, and NaN without readings. `episode`
            numbers the stretches that are no chance, from 1, and is 0 elsewhere. An input that has
            left its fitted range is given as "out of range", without an alarm.
        """
        table, times = self.check_table(X), times_of(as_pandas(X))
        names, order = Names(self.variable_names_, self.diagnostics_.names), oldest_first(times)
        monitor, blocks = Monitor(self.model_, names, false_alarms), blocks_of(table[order])
        edges = np.cumsum([len(block) for block in blocks])
        clocks = [None] * len(blocks) if times is None else np.split(times[order], edges[:-1])
        frames = [monitor.watch(*pair).alarms for pair in zip(blocks, clocks, strict=True)]
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(table))
        return pd.concat(frames).iloc[order].set_axis(index)

    def contributions(self, X: ArrayLike) -> pd.DataFrame:
        """Each variable's part in each row's surprise, on which an alarm rests.

        The parts are in squared standard deviations: about 1 in a healthy row, and 0 for a gap.
        """

        def share_out(block: NDArray) -> NDArray:
            block = self.model_.excused(block)
            return self.model_.contributions(block, self.model_.map_estimate(block))

        parts = np.vstack(list(map_blocks(share_out, self._readings(X), self.n_jobs)))
        return as_frame(self, parts, getattr(X, "columns", self.variable_names_), X)

    def calibrate(self, X: ArrayLike, references: Any) -> Self:
        """Learn measured quantities, for `measure`. This replaces any earlier calibration.

        Mistyped references, and codes such as −999, are discounted: `calibration_` names them.

        Args:
            X: Rows of the table's variables.
            references: A column for each quantity, such as a data frame's, with a row for each of
                those in `X`, and a gap where it was not measured. Each needs 10 values, and uses
                500 at most. Unnamed columns become `q1`, `q2`, …
        """
        readings = self._readings(X)
        values = references_of(references, len(readings))
        require_aligned(X, references, "references")
        labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(readings))
        quantities, discounted = learn_quantities(self.model_, readings, values, self.n_jobs)
        self.model_ = replace(self.model_, quantities=quantities)
        self._discounted = {name: labels[rows].tolist() for name, rows in discounted.items()}
        return self

    @property
    def calibration_(self) -> pd.DataFrame:
        """A row for each calibrated quantity.

        - `follows`: the source whose rank correlation with it is highest, if that is above 0.7 and
          beyond chance.
        - `error`: the root mean square error to expect, in its own unit, on rows like the fitted
          ones. It is that of references left out in turn, and more if they are clustered.
        - `table_error`: the same from the table alone. If it is no larger, the sources did not
          help.
        - `spread`, `n_references`: the standard deviation and the number of the references used.
        - `n_discounted`, `discounted`: the number of those taken for slips or codes, and a list of
          their rows, slips first: labels of a data frame's index, or else positions from 0. A
          model file keeps only the number.
        """
        quantities, discounted = self._quantities(), getattr(self, "_discounted", {})
        return calibration_frame(quantities, self.diagnostics_.names, discounted)

    def measure(self, X: ArrayLike) -> pd.DataFrame:
        """Each calibrated quantity in its own unit, then each one's standard error, `<name>_se`.

        A row with no readings gets NaN.
        """
        quantities, readings = self._quantities(), self._readings(X)

        def measure_block(block: NDArray) -> Measurements:
            return measurements_of(self.model_, block, self.model_.map_estimate(block))

        values = joined_measurements(map_blocks(measure_block, readings, self.n_jobs))
        names = [quantity.name + ending for ending in ("", "_se") for quantity in quantities]
        return as_frame(self, values, names, X)

    def _fit_table(
        self, table: NDArray, clock: pd.Index | None, conditions: ArrayLike | None, levels: Levels
    ) -> None:
        wanted, rng, settings = self._wanted(levels), self._generator(), self._settings
        if not isinstance(self.nonnegative, bool | np.bool_):
            raise InputError(f"nonnegative must be True or False, not {self.nonnegative!r}.")
        prepared = prepare(
            table,
            self.variable_names_,
            wanted,
            ordered=self.ordered,
            clock=clock,
            conditions=conditions,
            most_rows=settings.most_rows,
            levels=levels,
            nonnegative=self.nonnegative,
        )
        require_unlike_inputs(wanted.names or [], [self.variable_names_[k] for k in levels])
        split = prepared.split
        if not self.nonnegative:  # parts are told apart better, the more variables they have
            self._warn_of_few_rows(len(table))
        with track_progress(self.verbose) as progress:
            effort = Effort(self.max_iter, self.n_init, self.n_jobs, rng, progress, settings)
            if self.nonnegative:
                found: Found = search_parts(prepared, wanted.n_sources, effort)
            else:
                found = self._search(split, wanted.n_sources, effort, prepared.further_rows)
        best = found.best
        if not best.has_converged:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        conclusion = conclude(prepared, found, wanted, settings)
        self.model_, self.influence_, self.support_, self.diagnostics_ = conclusion
        self.loss_curve_ = np.array(best.losses or [-best.posterior.log_likelihood.mean()], float)
        self.__dict__.pop("changes_", None)
        self.n_iter_, self.n_components_ = best.n_steps, self.model_.n_sources

    def _wanted(self, inputs: Collection[int]) -> Wanted:
        variables = self.variable_names_
        is_auto = isinstance(self.n_components, str) and self.n_components == "auto"
        n_sources = None if is_auto else self._check_n_components(len(variables))
        if self.support is None:
            return Wanted(n_sources)
        has_names = hasattr(self, "feature_names_in_") or not are_positions(variables)
        labels = getattr(self, "column_labels_", [])
        support = with_rows_for_inputs(self.support, len(variables), inputs)
        return Wanted.of_support(support, n_sources, variables, labels, has_names=has_names)

    @property
    def _levels(self) -> Levels:
        return {x.column: x.levels for x in self.model_.inputs.each} if self.model_.inputs else {}

    def _readings(self, X: ArrayLike) -> NDArray:
        table = self.check_table(X)
        return self.model_.read(table)

    def _latents(self, readings: NDArray) -> NDArray:
        blocks = map_blocks(self.model_.map_estimate, readings, self.n_jobs)
        return np.vstack(list(blocks), dtype=float)

    def _quantities(self) -> list[Quantity]:
        check_is_fitted(self)
        if not self.model_.quantities:
            raise NotFittedError(
                "The model is not calibrated yet: call its calibrate method first."
            )
        return self.model_.quantities

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        diagram = estimator_html_repr(self)
        if not self.__sklearn_is_fitted__():
            return diagram
        return answer_html(self) + diagram

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        answer = f"\n{self.diagnostics_}" if self.__sklearn_is_fitted__() else ""
        html = self._repr_html_()
        return {"text/plain": repr(self) + answer} | ({"text/html": html} if html else {})
