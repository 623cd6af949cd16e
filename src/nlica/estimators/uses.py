"""What a fitted sparse model is used for: names, removal, alarms and quantities in their units."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from nlica.diagnostics.record import Diagnostics
from nlica.errors import InputError
from nlica.estimators.base import require_finite
from nlica.estimators.blocks import map_blocks
from nlica.estimators.display import answer_html
from nlica.estimators.frames import as_frame, labelled, require_aligned
from nlica.estimators.mixing_model import MixingModel
from nlica.uses.baseline import Baseline
from nlica.uses.calibration.gaps import Gaps, gap_factors, with_gaps, with_hidden_cells
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.references import references_of
from nlica.uses.calibration.views import drawn_sources, inputs_of
from nlica.uses.misfit import misfits
from nlica.uses.offsets import offsets_of
from nlica.uses.surprise import Surprise, contributions_of, surprise_of


class MixingUses(MixingModel):
    influence_: NDArray
    support_: NDArray
    diagnostics_: Diagnostics
    _baseline: Baseline
    _quantities: list[Quantity]

    def summary(self) -> pd.DataFrame:
        """The answer, with a row for each source. A notebook shows a fitted model as such a table.

        Returns:
            A data frame: the `verdict` and its `reason`; the variables that it `drives`, the most
            influenced first; its `explained` share of the table's variation; its `standard_error`,
            `pattern_verdict` and `evidence`; and the calibrated quantities that it `measures`.
        """
        check_is_fitted(self)
        own, variables = self.diagnostics_, np.array(self._variable_names(), object)
        orders = np.argsort(-self.influence_, axis=0, kind="stable").T
        columns = {
            "verdict": own.verdicts,
            "reason": own.reasons,
            "drives": [
                list(variables[order[self.support_[order, k]]]) for k, order in enumerate(orders)
            ],
            "explained": own.explained.mean(axis=0),
            "standard_error": own.standard_errors,
            "pattern_verdict": own.pattern_verdicts,
            "evidence": list(map(list, own.evidence)),
            "measures": [
                [q.name for q in self._quantities if q.follows == k] for k in range(len(orders))
            ],
        }
        return pd.DataFrame(columns, pd.Index(self._source_names, name="source"))

    def rename_sources(self, names: Mapping[Any, str]) -> Self:
        """Name some of the sources, in every later result, plot and file, until the next fit.

        Args:
            names: The new name for each present name, or position from 0: `{"s1": "load"}`.
        """
        check_is_fitted(self)
        if not isinstance(names, Mapping):
            raise InputError('Give the new name for each old one, as in {"s1": "load"}.')
        new = list(self._source_names)
        for source, name in names.items():
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"A source's name must be text, not {name!r}.")
            new[self._position(source)] = str(name)
        if (is_repeat := pd.Index(new).duplicated()).any():
            raise InputError(f"Two sources would be named {new[is_repeat.argmax()]!r}.")
        self._source_names, self.diagnostics_ = new, self.diagnostics_.renamed(new)
        return self

    def remove_sources(self, X: ArrayLike, sources: Iterable[int | str]) -> NDArray:
        """The table as it would be with these sources at rest, at 0.

        Each row keeps its residual, gaps and wild values, so removing nothing changes nothing. A
        channel whose level has shifted since the fit keeps its new level.

        Args:
            X: The table.
            sources: Their positions, from 0, or their names.
        """
        table = self._check_table(X)
        chosen = [sources] if isinstance(sources, str | Integral) else list(sources)
        cleaned = table.copy()
        if positions := [self._position(source) for source in chosen]:
            readings = self._cells.read(table)
            readings = readings - offsets_of(readings, self._columns, self._model)
            found = self._latents(readings)
            at_rest = found.copy()
            at_rest[:, positions] = 0
            changed = self._cells.written(table + (self._effects(at_rest) - self._effects(found)))
            cleaned = np.where(np.isnan(readings) | self._columns.is_wild(readings), table, changed)
        return labelled(self, cleaned, getattr(X, "columns", None), X)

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
        table = self._readings(X)

        def judge(block: NDArray) -> pd.DataFrame:
            rows, posterior = self._posterior(block)
            alarms = self._alarms(self._surprise(block, posterior.latents), false_alarms)
            errors = np.sqrt(
                np.maximum(posterior.variances[:, : self.n_components_], 0), dtype=float
            )
            frame = pd.DataFrame(errors, columns=[f"{name}_se" for name in self._source_names])
            frame.insert(0, "misfit", misfits(block, rows, posterior, self._columns, self._model))
            frame.insert(1, "out_of_range", self._columns.is_out_of_range(block).any(axis=1))
            return frame.join(alarms[["alarm", "blame"]])

        frame = pd.concat(map_blocks(judge, table, self.n_jobs), ignore_index=True)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def contributions(self, X: ArrayLike) -> pd.DataFrame:
        """Each variable's part in each row's surprise, on which an alarm rests.

        The parts are in squared standard deviations: about 1 in a healthy row, and 0 for a gap.
        """
        table = self._readings(X)

        def share_out(block: NDArray) -> NDArray:
            sources, scales = self._block_latents(block), self._baseline.scales
            return contributions_of(block, sources, self._columns, self._model, scales)

        parts = np.vstack(list(map_blocks(share_out, table, self.n_jobs)))
        return as_frame(self, parts, getattr(X, "columns", self._variable_names()), X)

    def calibrate(self, X: ArrayLike, references: Any) -> Self:
        """Learn measured quantities, for `measure`. This replaces any earlier calibration.

        Mistyped references, and codes such as −999, are discounted: `calibration_` names them.

        Args:
            X: Rows of the table's variables.
            references: A column for each quantity, such as a data frame's, with a row for each of
                those in `X`, and a gap where it was not measured. Each needs 10 values, and uses
                500 at most. Unnamed columns become `q1`, `q2`, …
        """
        table = self._readings(X)
        values = references_of(references, len(table))
        require_aligned(X, references, "references")
        labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(table))
        used = np.flatnonzero(~np.isnan(list(values.values())).all(axis=0))
        rows = self._columns.standardise(table[used])
        has_readings = ~np.isnan(rows).all(axis=1)
        used, quantiles = used[has_readings], self._baseline.quantiles[:, : self.n_components_]

        def inputs_of_block(block: NDArray) -> NDArray:
            return inputs_of(*self._filled(block), quantiles)

        rng = np.random.default_rng(0)
        drawn = self._model.predict(drawn_sources(self._baseline.quantiles, rng))
        drawn = drawn + self._model.noise_scales(drawn) * rng.normal(size=drawn.shape)
        blocks = map_blocks(inputs_of_block, np.vstack([rows[has_readings], drawn]), self.n_jobs)
        inputs, typical = np.split(np.vstack(list(blocks)), [len(used)])
        # With no rows, there is only a refusal to come.
        truth, hidden = with_hidden_cells(rows[has_readings] if len(used) else drawn)
        factors = gap_factors(self._gaps(*self._filled(hidden), np.isnan(hidden)), truth)
        found = [
            Quantity.of(name, inputs, column[used], typical, quantiles, factors)
            for name, column in values.items()
        ]
        self._quantities = [quantity for quantity, _ in found]
        self._discounted = {q.name: labels[used[places]].tolist() for q, places in found}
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
        rows = {
            quantity.name: {
                "follows": None
                if quantity.follows is None
                else self._source_names[quantity.follows],
                "error": quantity.error,
                "table_error": quantity.table_error,
                "spread": quantity.spread,
                "n_references": quantity.n_references,
                "n_discounted": quantity.n_discounted,
                "discounted": list(getattr(self, "_discounted", {}).get(quantity.name, [])),
            }
            for quantity in self._calibrated()
        }
        return pd.DataFrame(rows.values(), pd.Index(list(rows), name="quantity"))

    def measure(self, X: ArrayLike) -> pd.DataFrame:
        """Each calibrated quantity in its own unit, then each one's standard error, `<name>_se`.

        A row with no readings gets NaN.
        """
        quantities, table = self._calibrated(), self._readings(X)

        def measure_block(block: NDArray) -> tuple[NDArray, NDArray]:
            is_gap = np.isnan(rows := self._columns.standardise(block))
            rows, sources = self._filled(rows)
            found = [q.surrogate(inputs_of(rows, sources, q.quantiles)) for q in quantities]
            moments, is_blank = np.transpose(found, (1, 2, 0)), is_gap.all(axis=1)
            if len(gappy := np.flatnonzero(is_gap.any(axis=1) & ~is_blank)):
                gaps = self._gaps(rows[gappy], sources[gappy], is_gap[gappy])
                moments[:, gappy] = with_gaps(quantities, moments[:, gappy], gaps)
            return np.c_[moments[0], np.sqrt(moments[1])], is_blank

        blocks = map_blocks(measure_block, table, self.n_jobs)
        values, is_blank = map(np.concatenate, zip(*blocks, strict=True))
        require_finite(values, "a measurement")[is_blank] = np.nan
        names = [quantity.name + ending for ending in ("", "_se") for quantity in quantities]
        return as_frame(self, values, names, X)

    def _filled(self, rows: NDArray) -> tuple[NDArray, NDArray]:
        """Standardised rows with the model's predictions in their gaps, and their sources."""
        latents, is_gap = self._map_estimate(rows).astype(float), np.isnan(rows)
        if is_gap.any():
            rows = np.where(is_gap, self._model.predict(latents), rows)
        return rows, latents[:, : self.n_components_]

    def _gaps(self, rows: NDArray, sources: NDArray, is_gap: NDArray) -> Gaps:
        """The shared noise counts as each variable's own here, which errs on the safe side."""
        shared = self._model.influence(np.zeros((1, self._model.n_latents)))[:, sources.shape[1] :]
        noise = self._model.noise_scales(self._model.predict(sources))
        noise = np.hypot(noise, np.linalg.norm(shared, axis=1))
        return Gaps(rows, sources, is_gap, self._model.jacobians(sources), noise)

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        if not self.__sklearn_is_fitted__():
            return estimator_html_repr(self)
        calibration = self.calibration_ if self._quantities else None
        return answer_html(self.summary(), self.diagnostics_, calibration) + estimator_html_repr(
            self
        )

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        answer = f"\n{self.diagnostics_}" if self.__sklearn_is_fitted__() else ""
        html = self._repr_html_()
        return {"text/plain": repr(self) + answer} | ({"text/html": html} if html else {})

    def _surprise(self, block: NDArray, sources: NDArray) -> Surprise:
        return surprise_of(block, sources, self._columns, self._model, self._baseline.scales)

    def _alarms(self, surprise: Surprise, false_alarms: float) -> pd.DataFrame:
        ratios = surprise.against(self._baseline.limit(false_alarms))
        is_alarm = ~(ratios <= 1)
        blames = pd.Series(self._culprit_names()[surprise.culprit]).where(is_alarm)
        return pd.DataFrame({"alarm": is_alarm, "blame": blames, "surprise": ratios})

    def _culprit_names(self) -> NDArray:
        """The variables, then the sources, which give way if a variable has the same name."""
        variables = self._variable_names()
        sources = [f"{own} (source)" if own in variables else own for own in self._source_names]
        return np.array(variables + sources, object)

    def _calibrated(self) -> list[Quantity]:
        check_is_fitted(self)
        if not self._quantities:
            raise NotFittedError(
                "The model is not calibrated yet: call its calibrate method first."
            )
        return self._quantities
