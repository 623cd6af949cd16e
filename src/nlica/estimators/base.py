"""What every estimator shares: scikit-learn's contract, and errors that name their cause."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nlica.arrays import READ_OPTIONS, as_pandas, unmasked
from nlica.errors import FitError, InputError
from nlica.estimators.frames import are_positions, is_same_label, label_text, labelled, labels_from
from nlica.preparation.sample import LEAST_ROWS

ROWS_PER_VARIABLE = 5  # with fewer, even the covariance is mostly noise


class BaseICA(TransformerMixin, BaseEstimator):
    """A subclass sets `n_components_` in `_fit`, and defines `score_samples`."""

    n_components: Any
    max_iter: int
    n_init: int
    random_state: Any
    n_components_: int
    n_features_in_: int
    read_options_: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_components_")

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the mixing behind a table, (row, variable). If that fails, an earlier fit stays."""
        with self._all_or_nothing():
            self._fit(self._check_training_table(X))
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _fit(self, table: NDArray) -> None:
        raise NotImplementedError

    def score_samples(self, X: ArrayLike) -> NDArray:
        raise NotImplementedError

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log-likelihood of the rows: that of `score_samples`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The sources' names: `s1`, `s2`, …"""
        check_is_fitted(self)
        if input_features is not None:
            given = np.asarray(input_features, dtype=object)
            if not np.array_equal(getattr(self, "feature_names_in_", given), given):
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise InputError(
                    "input_features should have length equal to the number of variables, "
                    f"{self.n_features_in_}."
                )
        return np.array([f"s{index + 1}" for index in range(self.n_components_)], dtype=object)

    @property
    def variable_names_(self) -> list[str]:
        """The table's column labels as text, or else `x0`, `x1`, … as in scikit-learn."""
        labels = getattr(self, "column_labels_", [])
        if not are_positions(labels) and len(set(labels)) == len(labels):
            return list(labels)
        numbered = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    @property
    def variable_labels_(self) -> pd.Index:
        """Column labels under which a frame of the variables is taken back without a warning."""
        if hasattr(self, "column_labels_"):
            return labels_from(self.column_labels_)
        return pd.Index(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _as_variables(self, values: NDArray, given: ArrayLike) -> Any:
        return labelled(self, values, self.variable_labels_, given)

    def _check_training_table(self, X: ArrayLike) -> NDArray:
        require_count("max_iter", self.max_iter)
        require_count("n_init", self.n_init)
        table = self._numbers(X, reset=True)
        self.read_options_ = dict(getattr(X, "attrs", {}).get(READ_OPTIONS, {}))
        n_rows = len(table)
        if n_rows < LEAST_ROWS:
            raise InputError(
                f"The table has too few rows (n_samples = {n_rows}): a fit needs {LEAST_ROWS}."
            )
        return table

    def _warn_of_few_rows(self, n_rows: int) -> None:
        if n_rows < ROWS_PER_VARIABLE * self.n_features_in_:
            warnings.warn(
                f"{n_rows} rows are few for {self.n_features_in_} variables: "
                "the sources may be no more than chance.",
                stacklevel=4,
            )

    def check_table(self, X: ArrayLike) -> NDArray:
        """The table as an array of floats, or an `InputError` if it is unlike the fitted one."""
        check_is_fitted(self)
        return self._numbers(X, reset=False)

    def _check_sources(self, sources: ArrayLike) -> NDArray:
        check_is_fitted(self)
        names, sources = list(self.get_feature_names_out()), as_pandas(sources)
        if isinstance(sources, pd.DataFrame) and set(sources.columns) == set(names):
            sources = sources[names]
        for place, name in enumerate(getattr(sources, "columns", [])):
            if name in names and names.index(name) != place:
                raise InputError(
                    f"Column {place + 1} is {name!r}, but the sources are {', '.join(names)}."
                )
        values = check_array(unmasked(sources), dtype=np.float64, input_name="sources")
        if values.shape[1] != self.n_components_:
            raise InputError(
                f"The model has {self.n_components_} sources, but {values.shape[1]} were given."
            )
        return values

    def _check_n_components(self, n_variables: int) -> int:
        """`n_components` as a number; None stands for the number of variables."""
        n_sources = n_variables if self.n_components is None else self.n_components
        require_count("n_components", n_sources)
        if n_sources > n_variables:
            raise InputError(
                f"There cannot be more sources ({n_sources}) than variables "
                f"(n_features = {n_variables})."
            )
        return int(n_sources)

    def _generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return np.random.default_rng(self.random_state.integers(2**31, size=4))
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

    def _keep_labels(self, X: ArrayLike) -> None:
        self.__dict__.pop("column_labels_", None)
        if isinstance(X, pd.DataFrame) and not all(isinstance(c, str) for c in X.columns):
            self.column_labels_ = list(map(label_text, X.columns))

    def check_labels(self, X: ArrayLike) -> None:
        """Hold a frame to the fitted column labels that are not text, such as wavelengths.

        scikit-learn would match those by position. The labels 0, 1, … do stand for positions,
        unless the fitted table had them in another order.
        """
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else []
        labels, is_text = list(map(label_text, columns)), all(isinstance(c, str) for c in columns)
        names = [] if is_text else map(label_text, getattr(self, "feature_names_in_", []))
        fitted = getattr(self, "column_labels_", list(names))
        if are_positions(labels) and set(labels) != set(fitted):
            return
        if are_positions(fitted) and set(labels).isdisjoint(fitted):
            return
        for place, (expected, given) in enumerate(zip(fitted, labels, strict=False)):
            if not is_same_label(expected, given):
                raise InputError(
                    f"Column {place + 1} is {given}, but in the fitted table it was {expected}: "
                    "the columns must have the same labels, in the same order."
                )

    def _check_columns(self, frame: pd.DataFrame) -> None:
        """Their labels and their number, whatever they hold."""
        with warnings.catch_warnings(action="ignore"):  # the table itself will give them
            self._numbers(
                pd.DataFrame(np.zeros((1, frame.shape[1])), None, frame.columns), reset=False
            )

    def _numbers(self, X: ArrayLike, *, reset: bool) -> NDArray:
        X = as_pandas(X)
        if reset:
            self._keep_labels(X)
        else:
            self.check_labels(X)
        labels = None if reset else getattr(self, "column_labels_", None)
        # Polars has made them text; or wavelengths stand beside a name, which scikit-learn refuses.
        is_mixed = len({isinstance(label, str) for label in getattr(X, "columns", [])}) > 1
        if isinstance(X, pd.DataFrame) and (is_mixed or list(X.columns) == labels):
            X = X.set_axis(range(X.shape[1]), axis=1)
        X = _only_numbers(X) if isinstance(X, pd.DataFrame) else unmasked(X)
        try:
            table = validate_data(
                self,
                X,
                reset=reset,
                dtype=np.float64,
                ensure_all_finite=False,
                ensure_min_samples=0,
            )
        except ValueError as error:
            raise InputError(str(error)) from None
        if not len(table):
            raise InputError("The table is empty.")
        faults: dict[str, np.ufunc] = {"an infinite value (inf)": np.isinf}
        if not get_tags(self).input_tags.allow_nan:
            faults[f"a gap (NaN), which {type(self).__name__} does not take,"] = np.isnan
        for fault, is_fault in faults.items():
            if (cells := is_fault(table)).any():
                row, column = np.unravel_index(cells.argmax(), cells.shape)
                name = self.variable_names_[column]
                raise InputError(f"Column {name!r} has {fault} in row {row + 1}.")
        return table


def require_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def require_finite(values: NDArray, what: str) -> NDArray:
    """The values, unless a row of them has overflowed."""
    is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not is_finite.all():
        raise FitError(f"Row {is_finite.argmin() + 1} is too far from the fitted rows for {what}.")
    return values


def _only_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Name the first column of text, dates or durations, as scikit-learn does not."""
    frame = frame.copy(deep=False)
    for place, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufc":
            try:
                frame.isetitem(place, column.astype(object).to_numpy(float, na_value=np.nan))
            except (TypeError, ValueError):
                raise InputError(f"Column {name!r} holds something other than numbers.") from None
    return frame
