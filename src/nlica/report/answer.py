"""The plain answer, arranged from a fit's summary."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nlica.diagnostics.diagnose import NOTHING_SHARED
from nlica.diagnostics.lists import shortened
from nlica.diagnostics.notes import condensed
from nlica.diagnostics.record import VERDICTS
from nlica.preparation.rows import EVIDENCE_OPENINGS
from nlica.stats.bands import as_bands, off_axis

MAIN_SHARE = 0.25  # of what the source explains of its best-explained variable


@dataclass(frozen=True)
class Source:
    """A source as a reader meets it.

    Attributes:
        share: Its share of the table's variation, in which every variable counts equally.
        drives: The variables in its support, the best explained first.
        bands: In a spectrum, where it shows most, the tallest first.
        beside_bands: What it drives that is no part of a spectrum.
        is_rough: Whether what it drives can be trusted, although its value in a row cannot.
    """

    name: str
    verdict: str
    reason: str
    share: float
    drives: list[dict[str, Any]]
    bands: list[dict[str, Any]]
    beside_bands: list[str]
    is_rough: bool

    @classmethod
    def of(cls, source: dict[str, Any], variables: list[str]) -> "Source":
        share = fmean(variable["explained"] for variable in source["variables"])
        drives = [variable for variable in source["variables"] if variable["direction"]]
        drives.sort(key=lambda variable: -variable["explained"])
        name, verdict, reason = source["name"], source["verdict"], source["reason"]
        is_rough = source["pattern_verdict"] == "reliable" != verdict
        bands, beside = source.get("bands", []), off_axis(source["drives"], variables)
        return cls(name, verdict, shortened(reason), share, drives, bands, beside, is_rough)

    @property
    def main_drives(self) -> list[dict[str, Any]]:
        least = MAIN_SHARE * self.drives[0]["explained"] if self.drives else 0
        return [variable for variable in self.drives if variable["explained"] >= least]


@dataclass(frozen=True)
class Answer:
    """What the page says before its pictures.

    Attributes:
        found_nothing: Whether the one source is only there because a model needs one.
        by_verdict: The names of the sources with each verdict that was given.
        undriven: The variables, or the bands, that no source drives.
        poorly_explained: The others of which less than half is explained, the least first.
        evidence_notes: Whether the order and the conditions were used. `notes` are the others.
    """

    sources: list[Source]
    share: float
    found_nothing: bool
    by_verdict: dict[str, list[str]]
    undriven: list[str]
    poorly_explained: list[str]
    evidence_notes: list[str]
    notes: list[str]

    @classmethod
    def of(cls, summary: dict[str, Any]) -> "Answer":
        variables = summary["variables"]
        sources = [Source.of(source, variables) for source in summary["sources"]]
        named = {word: [s.name for s in sources if s.verdict == word] for word in VERDICTS}
        driven = {variable["name"] for source in sources for variable in source.drives}
        explained = _explained(summary)
        least_first = sorted(explained, key=explained.__getitem__)
        poor = [name for name in least_first if name in driven and explained[name] < 0.5]
        notes = condensed(summary["notes"], variables)
        return cls(
            sources=sources,
            share=sum(source.share for source in sources),
            found_nothing=NOTHING_SHARED in summary["warnings"],
            by_verdict={word: names for word, names in named.items() if names},
            undriven=as_bands([name for name in explained if name not in driven], variables),
            poorly_explained=as_bands(poor, variables),
            evidence_notes=[n for n in notes if n.startswith(EVIDENCE_OPENINGS)],
            notes=[n for n in notes if not n.startswith(EVIDENCE_OPENINGS)],
        )


def _explained(summary: dict[str, Any]) -> dict[str, float]:
    """The share of each variable that all the sources explain."""
    shares: dict[str, float] = defaultdict(float)
    for source in summary["sources"]:
        for variable in source["variables"]:
            shares[variable["name"]] += variable["explained"]
    return shares
