"""What the two sparse estimators share: a model `x = f(s) + noise`, and its uses."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from nlica.diagnostics.diagnose import diagnose
from nlica.errors import InputError
from nlica.estimators.base import BaseICA, label_text, require_finite
from nlica.estimators.blocks import map_blocks
from nlica.jacobian.sparsity import support_of
from nlica.model.mixing import Mixing
from nlica.model.posterior import Posterior
from nlica.preparation.clock import clock_of, gaps_in
from nlica.preparation.columns import Columns
from nlica.preparation.conditions import coded
from nlica.preparation.known import contradictions, known_of_fitted, known_support
from nlica.preparation.rows import Ordered, Rows
from nlica.preparation.sample import Sample
from nlica.progress import track_progress
from nlica.search.effort import Effort
from nlica.search.plan import PLAN
from nlica.search.search import Found
from nlica.stats.ordering import fixed_order

BLOCK_ROWS = 4096  # bounds the memory of the hidden units


class MixingICA(BaseICA):
    """A subclass says how to search for the mixing."""

    # A pipeline passes the conditions on without being asked to.
    __metadata_request__fit: ClassVar = {"conditions": True}

    support: Any
    ordered: Ordered
    n_jobs: int | None
    verbose: bool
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
        """
        with self._all_or_nothing():
            table = self._check_training_table(X)
            self._fit_rows(table, self._chosen_rows(table, clock_of(X), conditions))
        return self

    def _chosen_rows(
        self, table: NDArray, clock: pd.Index | None, conditions: ArrayLike | None
    ) -> Rows:
        is_auto = isinstance(self.ordered, str) and self.ordered == "auto"
        if not (is_auto or isinstance(self.ordered, bool | np.bool_)):
            raise InputError(f'ordered must be "auto", True or False, not {self.ordered!r}.')
        is_gap = None if clock is None else gaps_in(clock)
        labels = None if conditions is None else coded(conditions, len(table))[0]
        return Rows.of(table, PLAN.most_rows, self.ordered, is_gap, labels)

    def _fit_rows(self, table: NDArray, chosen: Rows) -> None:
        variables, rng = self._variable_names(), self._generator()
        n_sources, known, names = self._check_sources_wanted(variables)
        rows = table[chosen.positions]
        columns = Columns.of(table, rows, variables, least_kept=n_sources or 0)
        notes = columns.notes(table, variables)
        if n_sources and n_sources > len(columns.fitted):
            raise InputError(
                f"There cannot be more sources ({n_sources}) than variables that vary on their "
                f"own ({len(columns.fitted)}): {notes[0]}"
            )
        self._warn_of_few_rows(len(table))
        own = None if known is None else known_of_fitted(known, columns, variables)
        sample = columns.sample(rows, own, chosen.context)
        notes += chosen.notes
        with track_progress(self.verbose) as progress:
            effort = Effort(self.max_iter, self.n_init, self.n_jobs, rng, progress)
            found = self._search(sample, n_sources, effort)
        if not found.has_settled:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

        mixing, posterior = _in_fixed_order(found.best.mixing, sample)
        self._columns, self._mixing = columns, mixing
        self._source_names = names or [f"s{k + 1}" for k in range(mixing.n_sources)]
        slopes = columns.expansion @ mixing.jacobians(posterior.sources)
        self.influence_ = np.sqrt((slopes**2).mean(axis=0))
        self.support_ = support_of(self.influence_)
        if known is not None:
            notes += contradictions(known, self.support_, variables, self._source_names)
            self.support_ = np.where(np.isnan(known), self.support_, known == 1)
        self.diagnostics_ = diagnose(
            found, mixing, posterior, sample, columns, self._source_names, self.support_, notes
        )
        self.loss_curve_ = np.array(found.best.losses or [-posterior.log_likelihood.mean()], float)
        self.n_iter_, self.n_components_ = found.best.n_steps, mixing.n_sources

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The sources' names: those in `support`, or `s1`, `s2`, …"""
        super().get_feature_names_out(input_features)
        return np.array(self._source_names, dtype=object)

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's most probable sources, (row, source)."""
        posteriors = self._posteriors(self._check_table(X))
        sources = np.vstack([posterior.sources for _, posterior in posteriors], dtype=float)
        return require_finite(sources, "sources")

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, in their own units and without noise."""
        sources = self._check_sources(X)
        return self._columns.centre + self._effects(sources)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's log-likelihood, by Laplace's approximation, in the variables' own units.

        It covers the cells that are fitted: no gap, wild value, constant or derived column.
        """
        posteriors = self._posteriors(self._check_table(X))
        log_scales = np.log(self._columns.scale[self._columns.fitted])
        scores = [found.log_likelihood - ~np.isnan(rows) @ log_scales for rows, found in posteriors]
        return require_finite(np.concatenate(scores), "a score")

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        blocks = _blocks(self._check_sources(sources))
        slopes = [self._mixing.slopes(block) for block in blocks]
        return self._columns.gains @ np.concatenate(slopes)

    def remove_sources(self, X: ArrayLike, sources: Iterable[int | str]) -> NDArray:
        """The table as it would be with these sources at rest, at 0.

        Each row keeps its residual and its gaps, so removing nothing changes nothing.

        Args:
            X: The table.
            sources: Their positions, from 0, or their names.
        """
        table = self._check_table(X)
        chosen = [sources] if isinstance(sources, str | Integral) else list(sources)
        positions = [self._position(source) for source in chosen]
        if not positions:
            return table.copy()
        found = np.vstack([posterior.sources for _, posterior in self._posteriors(table)])
        at_rest = found.copy()
        at_rest[:, positions] = 0
        change = self._effects(at_rest) - self._effects(found)
        return np.where(self._columns.is_wild(table), table, table + change)

    def row_diagnostics(self, X: ArrayLike) -> pd.DataFrame:
        """How far to believe each row's sources.

        Returns:
            A data frame. `misfit` is about 1 for a row like those in training, and above 2 for one
            that the model does not explain. `out_of_range` says whether any value lies beyond
            those seen in training. Then comes each source's standard error, as `s1_se`, ….
        """
        table = self._check_table(X)
        misfits, errors = [], []
        for rows, posterior in self._posteriors(table):
            n_seen = np.maximum((~np.isnan(rows)).sum(axis=1), 1)
            misfits.append(np.sqrt(2 * np.maximum(posterior.surprise, 0) / n_seen))
            errors.append(np.sqrt(np.maximum(posterior.variances, 0), dtype=float))
        index = X.index if isinstance(X, pd.DataFrame) else None
        frame = pd.DataFrame(np.vstack(errors), index, [f"{n}_se" for n in self._source_names])
        frame.insert(0, "misfit", np.concatenate(misfits))
        frame.insert(1, "out_of_range", self._columns.is_out_of_range(table).any(axis=1))
        return frame

    def _check_sources_wanted(
        self, variables: list[str]
    ) -> tuple[int | None, NDArray | None, list[str] | None]:
        """The number of sources (None to count them), the known support, and the names."""
        is_auto = isinstance(self.n_components, str) and self.n_components == "auto"
        n_sources = None if is_auto else self._check_n_components(len(variables))
        if self.support is None:
            return n_sources, None, None
        has_names = hasattr(self, "feature_names_in_")
        support = _with_named_rows(self.support, getattr(self, "_column_labels", []), variables)
        known, names = known_support(support, variables, has_names=has_names)
        if n_sources not in (None, known.shape[1]):
            raise InputError(
                f"The support has {known.shape[1]} sources, but {n_sources} were asked for."
            )
        if known.shape[1] > len(variables):
            raise InputError("The support cannot have more sources than there are variables.")
        return known.shape[1], known, names

    def _posteriors(self, table: NDArray) -> Iterator[tuple[NDArray, Posterior]]:
        def infer(block: NDArray) -> tuple[NDArray, Posterior]:
            rows = self._columns.standardise(block)
            return rows, self._mixing.infer(rows)

        return map_blocks(infer, table, self.n_jobs)

    def _effects(self, sources: NDArray) -> NDArray:
        fitted = [self._mixing.variables(block.astype(float)) for block in _blocks(sources)]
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


def _with_named_rows(support: Any, labels: list[str], variables: list[str]) -> Any:
    """A support whose rows have the table's labels, with the names of those variables instead."""
    if not isinstance(support, pd.DataFrame) or support.index.equals(pd.RangeIndex(len(labels))):
        return support
    named, given = dict(zip(labels, variables, strict=False)), list(map(label_text, support.index))
    return support.set_axis([named[k] for k in given]) if named.keys() >= set(given) else support


def _blocks(rows: NDArray) -> Iterator[NDArray]:
    return (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))


def _in_fixed_order(mixing: Mixing, sample: Sample) -> tuple[Mixing, Posterior]:
    found = mixing.infer(sample.table)
    turn = fixed_order(sample.table, found.sources, mixing.influence(found.sources))
    if sample.known is not None:  # the user's order, with our signs
        turn = np.diag(turn.sum(axis=1))
    sources, variances = found.sources @ turn, found.variances @ np.abs(turn)
    return mixing.turned(turn), found._replace(sources=sources, variances=variances)
