"""Answers, as the commands print them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlica.cli.terminal import complain, say
from nlica.diagnostics.correlated import correlated_pairs
from nlica.diagnostics.lists import few

if TYPE_CHECKING:
    import pandas as pd

    from nlica.report.episodes import Story

MOST_EPISODES = 5


def print_answer(summary: dict[str, Any]) -> None:
    from nlica.diagnostics.notes import condensed
    from nlica.diagnostics.record import with_confidence
    from nlica.estimators.bands import worded_drives

    count = summary["n_sources"]
    origin = "as asked" if summary["count_given"] else "chosen from the data"
    found = f"Found {count} source{'s' * (count != 1)} ({origin}) in a {summary['mixing']} mixing."
    say(found, *condensed(summary["notes"], summary["variables"]))
    for source in summary["sources"]:
        bands = [band["name"] for band in source.get("bands", [])]
        driven = worded_drives(source["drives"], bands, summary["variables"])
        say("", f"{source['name']} drives {driven or 'no variable'}")
        say(f"  {source['verdict']}: {with_confidence(source['reason'], source['confidence'])}")
    if summary["source_correlation"]:
        _print_correlation([x["name"] for x in summary["sources"]], summary["source_correlation"])
    for cause in summary["inputs"]:
        driven = worded_drives(cause["drives"], [], summary["variables"])
        say("", f"{cause['name']} drives {driven or 'no variable'}")
        say(f"  measured: It is an input, and explains {cause['explained']:.0%} of the variation.")
    for warning in summary["warnings"]:
        complain(f"warning: {warning}")


def _print_correlation(names: list[str], correlation: list[list[float]]) -> None:
    if shown := [f"{a} with {b} {r:+.2f}" for a, b, r in correlated_pairs(names, correlation)]:
        say("", f"The sources are correlated: {few(shown)}.")


def print_calibration(calibration: "pd.DataFrame") -> None:
    for name, quantity in calibration.iterrows():
        follows = quantity.follows if isinstance(quantity.follows, str) else "no one source"
        say(
            f"{name} follows {follows}, by {quantity.n_references:,} references with a spread of "
            f"{quantity.spread:.3g}.",
            f"  Cross-validated error: {quantity.error:.3g}; "
            f"without sources, {quantity.table_error:.3g}.",
        )


def print_episodes(story: "Story") -> None:
    say(" ".join(story.headline))
    episodes = story.episodes(MOST_EPISODES)
    for episode in episodes:
        began, ended = story.when(episode.first), story.when(episode.last)
        span = f"at {began}" if episode.n_rows == 1 else f"from {began} to {ended}"
        if episode.is_open:
            span = f"from {began} and still open"
        say("", f"Episode {episode.number:,}: {story.length(episode)}, {span}")
        for culprit in (culprits := story.culprits(episode)):
            since = f" ({story.when(culprit.first)} to {story.when(culprit.last)})" * (
                len(culprits) > 1
            )
            say(f"  {story.subject(culprit)} {story.fault(culprit)}{since}")
    if n_more := story.log.n_episodes - len(episodes):
        say("", f"That leaves out {n_more:,} with fewer alarms.")
    say(*[""] * bool(episodes), story.chance)


def print_whereabouts(report: Path) -> None:
    say("", f"The results are in {report.parent}", f"Open {report} in a browser.")
