"""How well a model suits the rows that went through it."""

from collections import Counter

import pandas as pd

from nlica.cli.terminal import complain, say
from nlica.diagnostics.lists import few
from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import outlying_cells
from nlica.stats.bands import as_bands

BAD_MISFIT = 2
MANY = 0.1  # as a share of the rows


class Tally:
    """Gaps and outlying cells are counted too: a row without its values has no misfit to show."""

    def __init__(self, model: MixingICA) -> None:
        self.model = model
        self.rows = self.out_of_range = self.misfits = self.gappy = 0
        self.gaps: Counter[str] = Counter()
        self.outlying: Counter[str] = Counter()

    def add(self, rows: pd.DataFrame, diagnostics: pd.DataFrame) -> None:
        self.out_of_range += int(diagnostics["out_of_range"].sum())
        self.misfits += int((diagnostics["misfit"] > BAD_MISFIT).sum())
        self.add_cells(rows)

    def add_cells(self, rows: pd.DataFrame) -> None:
        gaps, outlying = rows.isna().to_numpy(), outlying_cells(self.model, rows)
        self.rows += len(rows)
        self.gappy += int((gaps | outlying).any(axis=1).sum())
        self.gaps.update(dict(zip(rows.columns, gaps.sum(axis=0).tolist(), strict=True)))
        self.outlying.update(dict(zip(rows.columns, outlying.sum(axis=0).tolist(), strict=True)))

    def announce(self) -> None:
        say(f"Out of range (a value beyond those of the fit): {self._share(self.out_of_range)}.")
        say(f"Fit badly (a misfit above {BAD_MISFIT}): {self._share(self.misfits)}.")
        if self.gappy:
            say(f"Incomplete (a gap, or a wild value taken for one): {self._share(self.gappy)}.")
        complain(*(f"warning: {text}" for text in self.warnings()))
        if self.misfits > MANY * self.rows:
            complain(
                "warning: Many rows fit badly: check the units, or fit again on rows like these."
            )

    def warnings(self) -> list[str]:
        warnings = []
        if empty := [name for name, count in self.gaps.items() if count == self.rows]:
            warnings.append(f"No row has a value for {self._listed(empty)}.")
        if far := [name for name, count in self.outlying.items() if count > MANY * self.rows]:
            warnings.append(
                f"Many values of {self._listed(far)} lie too far from those of the fit "
                "to be used: check the units, or pass a code for a gap to --missing."
            )
        return warnings

    def _listed(self, names: list[str]) -> str:
        return few(as_bands(names, list(self.gaps), repr))

    def _share(self, count: int) -> str:
        return f"{count:,} of {self.rows:,} rows ({count / self.rows:.1%})"
