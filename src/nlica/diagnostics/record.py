"""The record that a fitted estimator keeps as `diagnostics_`."""

import math
import textwrap
from dataclasses import dataclass, replace
from typing import Self

from jaxtyping import Float, Int
from numpy.typing import NDArray

from nlica.diagnostics.notes import condensed
from nlica.diagnostics.sentences import Sentence, worded

VERDICTS = ("reliable", "ambiguous", "unreliable")
WIDTH = 88


def as_percent(confidence: float | None) -> str:
    """Rounded down, so that it never claims certainty; empty if there is none."""
    if confidence is None or math.isnan(confidence):
        return ""
    return f"{min(math.floor(100 * confidence), 99)}%"


def with_confidence(reason: str, confidence: float | None) -> str:
    percent = as_percent(confidence)
    return f"Confidence {percent}. {reason}" if percent else reason


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """How far to believe a fit, judged from the table alone.

    It is the `diagnostics_` of a fitted `SparseICA` or `LinearSparseICA`. Print it to read it.

    Attributes:
        names: The sources' names.
        confidence: For each source, the chance that its rank correlation with a true cause is 0.85
            or more. It is NaN in a model from a file of format version 1 or 2.
        verdicts: For each source, "reliable", "ambiguous" or "unreliable".
        reasons: Each verdict's reason, and what would settle any doubt, in plain words.
        pattern_verdicts: The verdict on what each source drives, however rough its value in a row.
        evidence: For each source with a reliable pattern, the kinds that set it apart from all the
            others, alone or else together: any of "sparsity", "shape", "pace", "conditions" and
            "influences".
        groups: The names of the sources in each group that cannot be split.
        stability: Each source's correlation with its match in each refit to other rows,
            (refit, source), by ranks or by values, whichever is more. It is raised to a power above
            1 if the fits share more than half their rows.
        standard_errors: Each source's typical standard error. The source's own spread is 1.
        support_frequency: The share of all those fits in which each entry is in the support,
            (variable, source).
        explained: The share of each variable's variance that each source explains,
            (variable, source). What a row lacks of 1 is noise.
        directions: 1 where the variable rises with the source, −1 where it falls, and 0 where it
            does both or is not driven, (variable, source).
        is_linear: Whether the kept mixing is linear.
        is_ordered: Whether the order of the rows was used.
        held_out_fit: The log-likelihood of a held-out, standardised row if the variables are
            "unrelated", under a "linear" mixing and, if one was tried, under a "nonlinear" one.
        counts: The numbers of sources that were tried, with any directions of shared noise; none
            if the number was given.
        count_fits: The held-out log-likelihood of a row with each of those.
        warnings: What casts doubt on the whole fit: dependence left among the sources, or variables
            that share nothing, for which one unreliable source is returned.
        notes: What was done about constant or derived columns and wild values, repeated rows, the
            order of the rows and their conditions.
    """

    confidence: Float[NDArray, " source"]
    verdicts: list[str]
    reason_parts: list[Sentence]
    groups: list[list[str]]
    stability: Float[NDArray, "refit source"]
    standard_errors: Float[NDArray, " source"]
    support_frequency: Float[NDArray, "variable source"]
    explained: Float[NDArray, "variable source"]
    directions: Int[NDArray, "variable source"]
    is_linear: bool
    held_out_fit: dict[str, float]
    counts: Int[NDArray, " count"]
    count_fits: Float[NDArray, " count"]
    warning_parts: list[Sentence]
    note_parts: list[Sentence]
    pattern_verdicts: list[str]
    evidence: list[list[str]]
    is_ordered: bool
    names: list[str]

    @property
    def reasons(self) -> list[str]:
        return [worded(parts, self.names) for parts in self.reason_parts]

    @property
    def warnings(self) -> list[str]:
        return [worded(parts, self.names) for parts in self.warning_parts]

    @property
    def notes(self) -> list[str]:
        return [worded(parts, self.names) for parts in self.note_parts]

    def renamed(self, names: list[str]) -> Self:
        new = dict(zip(self.names, names, strict=True))
        groups = [[new[name] for name in group] for group in self.groups]
        return replace(self, names=names, groups=groups)

    @property
    def headline(self) -> str:
        count, kind = len(self.names), "linear" if self.is_linear else "nonlinear"
        verdicts = ", ".join(
            f"{self.verdicts.count(word)} {word}" for word in VERDICTS if word in self.verdicts
        )
        return f"{count} source{'s' * (count != 1)} in a {kind} mixing: {verdicts}."

    def __repr__(self) -> str:
        reasons = map(with_confidence, self.reasons, self.confidence)
        sources = zip(self.names, self.verdicts, reasons, strict=True)
        lines = [self.headline, *(f"{name}: {word}. {reason}" for name, word, reason in sources)]
        lines += [f"Warning: {text}" for text in self.warnings]
        lines += [f"Note: {text}" for text in condensed(self.notes)]
        return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines)
