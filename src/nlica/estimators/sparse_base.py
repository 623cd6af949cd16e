"""What the two sparse estimators share: the way from a table to a model and its verdicts."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from nlica.arrays import as_pandas
from nlica.diagnostics.diagnose import diagnose
from nlica.diagnostics.effects import shared_noise_notes
from nlica.diagnostics.sentences import Sentence
from nlica.errors import InputError
from nlica.estimators.frames import are_positions, label_text, require_aligned
from nlica.estimators.uses import MixingUses
from nlica.jacobian.sparsity import support_of
from nlica.preparation.cells.record import Cells
from nlica.preparation.clock import clock_of, gaps_in
from nlica.preparation.columns import Columns
from nlica.preparation.conditions import coded
from nlica.preparation.known import contradictions, known_of_fitted, known_support
from nlica.preparation.rows import Ordered, Rows
from nlica.preparation.sample import Split
from nlica.progress import track_progress
from nlica.search.effort import Effort
from nlica.search.search import Found
from nlica.search.settings import Settings
from nlica.stats.samples import some_of
from nlica.threads import one_blas_thread
from nlica.uses.baseline import Baseline

BLOCK_ROWS = 16_384
MANY_VARIABLES = 256  # with fewer, threads slow the small products down


class MixingICA(MixingUses):
    """A subclass says how to search for the mixing."""

    # A pipeline passes the conditions on without being asked to.
    __metadata_request__fit: ClassVar = {"conditions": True}

    support: Any
    ordered: Ordered
    verbose: bool
    _settings = Settings()
    _search: Callable[..., Found]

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
            table = self._check_training_table(X)
            with one_blas_thread() if table.shape[1] < MANY_VARIABLES else nullcontext():
                self._cells = Cells.of(table)
                notes = self._cells.notes(table, self._variable_names())
                table = self._cells.read(table)
                chosen = self._chosen_rows(table, clock_of(as_pandas(X)), conditions)
                self._fit_rows(table, chosen, notes)
        return self

    def _chosen_rows(
        self, table: NDArray, clock: pd.Index | None, conditions: ArrayLike | None
    ) -> Rows:
        is_auto = isinstance(self.ordered, str) and self.ordered == "auto"
        if not (is_auto or isinstance(self.ordered, bool | np.bool_)):
            raise InputError(f'ordered must be "auto", True or False, not {self.ordered!r}.')
        is_gap = None if clock is None else gaps_in(clock)
        labels = None if conditions is None else coded(conditions, len(table))[0]
        return Rows.of(table, self._settings.most_rows, self.ordered, is_gap, labels)

    def _fit_rows(self, table: NDArray, chosen: Rows, cell_notes: list[str]) -> None:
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
        sample = columns.sample(rows, own, chosen.context, self._cells.bounds)
        notes += cell_notes + chosen.notes
        split, is_kept = Split.of(sample), np.isin(chosen.context.ticks, sample.context.ticks)
        positions = chosen.positions[is_kept]
        spare = _spare_rows(chosen, positions, split.is_held_out)
        with track_progress(self.verbose) as progress:
            effort = Effort(self.max_iter, self.n_init, self.n_jobs, rng, progress, self._settings)
            found = self._search(split, n_sources, effort, partial(_further, table, spare, columns))
        best, model, posterior = found.best, found.best.model, found.best.posterior
        if not best.has_converged:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

        self._columns, self._model = columns, model
        self._source_names = names or [f"s{k + 1}" for k in range(model.n_sources)]
        jacobians = model.sampled_jacobians(posterior.latents)[:, :, : model.n_sources]
        self.influence_ = np.sqrt(((columns.expansion @ jacobians) ** 2).mean(axis=0))
        self.support_ = support_of(self.influence_)
        notes += shared_noise_notes(model, posterior.latents, self._settings.most_latents)
        remarks: list[Sentence] = [[note] for note in notes]
        if known is not None:
            remarks += contradictions(known, self.support_, variables)
            self.support_ = np.where(np.isnan(known), self.support_, known == 1)
        self.diagnostics_ = diagnose(
            found, sample, positions, columns, self._source_names, self.support_, remarks
        )
        self._baseline = Baseline.of(
            rows[is_kept], posterior.latents, split.is_held_out, columns, model
        )
        self._quantities = []
        self.loss_curve_ = np.array(best.losses or [-posterior.log_likelihood.mean()], float)
        self.n_iter_, self.n_components_ = best.n_steps, model.n_sources

    def _check_sources_wanted(
        self, variables: list[str]
    ) -> tuple[int | None, NDArray | None, list[str] | None]:
        """The number of sources (None to count them), the known support, and the names."""
        is_auto = isinstance(self.n_components, str) and self.n_components == "auto"
        n_sources = None if is_auto else self._check_n_components(len(variables))
        if self.support is None:
            return n_sources, None, None
        has_names = hasattr(self, "feature_names_in_") or not are_positions(variables)
        support = _with_named_rows(self.support, getattr(self, "_column_labels", []), variables)
        known, names = known_support(support, variables, has_names=has_names)
        if n_sources not in (None, known.shape[1]):
            raise InputError(
                f"The support has {known.shape[1]} sources, but {n_sources} were asked for."
            )
        if known.shape[1] > len(variables):
            raise InputError("The support cannot have more sources than there are variables.")
        return known.shape[1], known, names


def _spare_rows(rows: Rows, positions: NDArray, is_held_out: NDArray) -> NDArray:
    """Those that the sample left out, if they are as many again, but none beside a held-out row."""
    if len(rows.others) <= len(rows.positions):
        return rows.others[:0]
    order = np.argsort(positions)
    after = np.searchsorted(positions[order], rows.others)
    is_beside = np.r_[False, is_held_out[order], False]
    return rows.others[~(is_beside[after] | is_beside[after + 1])]


def _further(
    table: NDArray, spare: NDArray, columns: Columns, most: int, chosen: NDArray
) -> NDArray:
    others, pieces = some_of(spare, most), [np.empty((0, len(chosen)), np.float32)]
    for block in filter(len, np.array_split(others, 1 + len(others) // BLOCK_ROWS)):
        kept = table[block][~columns.screen.is_freak(table[block])]
        pieces.append(columns.for_training(columns.standardise(kept))[:, chosen])
    return np.vstack(pieces)


def _with_named_rows(support: Any, labels: list[str], variables: list[str]) -> Any:
    """A support whose rows have the table's labels, with the names of those variables instead."""
    if not isinstance(support, pd.DataFrame) or support.index.equals(pd.RangeIndex(len(labels))):
        return support
    named, given = dict(zip(labels, variables, strict=False)), list(map(label_text, support.index))
    return support.set_axis([named[k] for k in given]) if named.keys() >= set(given) else support
