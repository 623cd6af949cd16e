"""The rows whose inputs are such as the fit never saw."""

from typing import Any

import numpy as np
import pandas as pd

from nlica.diagnostics.lists import few
from nlica.io.results.applying import coded, inputs_of

MOST_WORDS = 1000  # that are remembered


class Strays:
    """Counts them over all the blocks of a file, for one note on each input."""

    def __init__(self, model: Any) -> None:
        self._model, self._inputs, self._n_rows = model, inputs_of(model), 0
        self._counts = [0] * len(self._inputs)
        self._found: list[list] = [[] for _ in self._inputs]  # the new words, or the extremes

    def add(self, rows: pd.DataFrame) -> None:
        if not self._inputs:
            return
        self._n_rows += len(rows)
        logged = self._model.model_.cells.read(coded(self._model, rows))
        for k, x in enumerate(self._inputs):
            if len(places := np.flatnonzero(x.excess(logged[:, x.column]))):
                self._counts[k] += len(places)
                found = list(dict.fromkeys([*self._found[k], *rows.iloc[places, x.column]]))
                self._found[k] = found[:MOST_WORDS] if x.levels else [min(found), max(found)]

    def notes(self) -> list[str]:
        notes = []
        for x, count, found in zip(self._inputs, self._counts, self._found, strict=True):
            if not count:
                continue
            name = self._model.variable_names_[x.column]
            where = f"in {count:,} of {self._n_rows:,} rows"
            if x.levels:
                notes.append(
                    f"Input {name!r} holds {few(list(map(repr, found)))}, which the fit never saw, "
                    f"{where}: their sources may be offset."
                )
            else:
                low, high = x.knots[[0, -1]]
                ends = [found[0]] * bool(found[0] < low) + [found[1]] * bool(found[1] > high)
                notes.append(
                    f"Input {name!r} left its fitted range, {low:.6g} to {high:.6g}, {where}, "
                    f"reaching {' and '.join(f'{end:.6g}' for end in ends)}."
                )
        return notes
