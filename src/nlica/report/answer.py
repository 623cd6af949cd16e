"""The plain answer, arranged from a fit's summary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nlica.diagnostics.diagnose import NOTHING_SHARED
from nlica.diagnostics.lists import shortened
from nlica.diagnostics.notes import condensed
from nlica.diagnostics.record import VERDICTS, as_percent
from nlica.preparation.rows import EVIDENCE_OPENINGS
from nlica.stats.bands import as_bands, off_axis

MAIN_SHARE = 0.25  # of what the source explains of its best-explained variable


@dataclass(frozen=True)
class Cause:
    """A source or an input, as a reader meets it.

    Attributes:
        share: Its share of the table's variation, in which every variable counts equally.
        drives: The variables in its support, the best explained first.
        explained: Its share of each variable that is no input.
        bands: In a spectrum, where it shows most, the tallest first.
        beside_bands: What it drives that is no part of a spectrum.
    """

    name: str
    verdict: str
    share: float
    drives: list[dict[str, Any]]
    explained: dict[str, float]
    bands: list[dict[str, Any]]
    beside_bands: list[str]

    @property
    def main_drives(self) -> list[dict[str, Any]]:
        least = MAIN_SHARE * self.drives[0]["explained"] if self.drives else 0
        return [variable for variable in self.drives if variable["explained"] >= least]


@dataclass(frozen=True)
class Source(Cause):
    """It `is_rough` if what it drives can be trusted, although its value in a row cannot."""

    confidence: str
    reason: str
    is_rough: bool

    @classmethod
    def of(cls, source: dict[str, Any], variables: list[str]) -> "Source":
        wanted = set(variables)
        entries = [variable for variable in source["variables"] if variable["name"] in wanted]
        drives = [variable for variable in entries if variable["direction"]]
        return cls(
            name=source["name"],
            verdict=source["verdict"],
            share=fmean(variable["explained"] for variable in entries),
            drives=sorted(drives, key=lambda variable: -variable["explained"]),
            explained={variable["name"]: variable["explained"] for variable in entries},
            bands=source.get("bands", []),
            beside_bands=off_axis(source["drives"], variables),
            confidence=as_percent(source["confidence"]),
            reason=shortened(source["reason"]),
            is_rough=source["pattern_verdict"] == "reliable" != source["verdict"],
        )


@dataclass(frozen=True)
class Answer:
    """What the page says before its pictures.

    Attributes:
        found_nothing: Whether the one source is only there because a model needs one.
        by_verdict: The names of the sources with each verdict that was given.
        undriven: The variables, or the bands, that no source or input drives.
        poorly_explained: The others of which less than half is explained, the least first.
        evidence_notes: Whether the order and the conditions were used. `notes` are the others.
    """

    sources: list[Source]
    inputs: Sequence[Cause]
    share: float
    found_nothing: bool
    by_verdict: dict[str, list[str]]
    undriven: list[str]
    poorly_explained: list[str]
    evidence_notes: list[str]
    notes: list[str]

    @classmethod
    def of(cls, summary: dict[str, Any], inputs: Sequence[Cause]) -> "Answer":
        measured = {cause.name for cause in inputs}
        variables = [name for name in summary["variables"] if name not in measured]
        sources = [Source.of(source, variables) for source in summary["sources"]]
        named = {word: [s.name for s in sources if s.verdict == word] for word in VERDICTS}
        causes = [*sources, *inputs]
        driven = {variable["name"] for cause in causes for variable in cause.drives}
        explained = _explained(causes)
        least_first = sorted(explained, key=explained.__getitem__)
        poor = [name for name in least_first if name in driven and explained[name] < 0.5]
        notes = condensed(summary["notes"], variables)
        return cls(
            sources=sources,
            inputs=inputs,
            share=sum(source.share for source in sources),
            found_nothing=NOTHING_SHARED in summary["warnings"],
            by_verdict={word: names for word, names in named.items() if names},
            undriven=as_bands([name for name in explained if name not in driven], variables),
            poorly_explained=as_bands(poor, variables),
            evidence_notes=[n for n in notes if n.startswith(EVIDENCE_OPENINGS)],
            notes=[n for n in notes if not n.startswith(EVIDENCE_OPENINGS)],
        )


def _explained(causes: list[Cause]) -> dict[str, float]:
    """The share of each variable that they all explain."""
    shares: dict[str, float] = defaultdict(float)
    for cause in causes:
        for name, share in cause.explained.items():
            shares[name] += share
    return shares
