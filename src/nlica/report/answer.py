"""The plain answer, arranged from a fit's summary."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nlica.diagnostics.diagnose import NOTHING_SHARED
from nlica.diagnostics.record import VERDICTS
from nlica.preparation.rows import EVIDENCE_OPENINGS

MAIN_SHARE = 0.25  # of what the source explains of its best-explained variable


@dataclass(frozen=True)
class Source:
    """A source as a reader meets it.

    Attributes:
        share: Its share of the table's variation, in which every variable counts equally.
        drives: The variables in its support, the best explained first.
        is_rough: Whether what it drives can be trusted, although its value in a row cannot.
    """

    name: str
    verdict: str
    reason: str
    share: float
    drives: list[dict[str, Any]]
    is_rough: bool

    @classmethod
    def of(cls, source: dict[str, Any]) -> "Source":
        share = fmean(variable["explained"] for variable in source["variables"])
        drives = [variable for variable in source["variables"] if variable["direction"]]
        drives.sort(key=lambda variable: -variable["explained"])
        name, verdict, reason = source["name"], source["verdict"], source["reason"]
        is_rough = source["pattern_verdict"] == "reliable" != verdict
        return cls(name, verdict, reason, share, drives, is_rough)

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
        undriven: The variables that no source drives.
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
        sources = [Source.of(source) for source in summary["sources"]]
        named = {word: [s.name for s in sources if s.verdict == word] for word in VERDICTS}
        driven = {variable["name"] for source in sources for variable in source.drives}
        explained = _explained(summary)
        least_first = sorted(explained, key=explained.__getitem__)
        return cls(
            sources=sources,
            share=sum(source.share for source in sources),
            found_nothing=NOTHING_SHARED in summary["warnings"],
            by_verdict={word: names for word, names in named.items() if names},
            undriven=[name for name in explained if name not in driven],
            poorly_explained=[n for n in least_first if n in driven and explained[n] < 0.5],
            evidence_notes=[n for n in summary["notes"] if n.startswith(EVIDENCE_OPENINGS)],
            notes=[n for n in summary["notes"] if not n.startswith(EVIDENCE_OPENINGS)],
        )


def _explained(summary: dict[str, Any]) -> dict[str, float]:
    """The share of each variable that all the sources explain."""
    shares: dict[str, float] = defaultdict(float)
    for source in summary["sources"]:
        for variable in source["variables"]:
            shares[variable["name"]] += variable["explained"]
    return shares
