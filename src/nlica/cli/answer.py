"""Answers, as the commands print them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlica.cli.terminal import complain, say

if TYPE_CHECKING:
    import pandas as pd

    from nlica.io.results.monitoring import Log

MOST_BLAMED = 3


def print_answer(summary: dict[str, Any]) -> None:
    count = summary["n_sources"]
    origin = "chosen by held-out fit" if summary["count_evidence"] else "as asked"
    found = f"Found {count} source{'s' * (count != 1)} ({origin}) in a {summary['mixing']} mixing."
    say(found, *summary["notes"])
    for source in summary["sources"]:
        driven = ", ".join(repr(name) if "," in name else name for name in source["drives"])
        say("", f"{source['name']} drives {driven or 'no variable'}")
        say(f"  {source['verdict']}: {source['reason']}")
    for warning in summary["warnings"]:
        complain(f"warning: {warning}")


def print_calibration(calibration: "pd.DataFrame") -> None:
    for name, quantity in calibration.iterrows():
        follows = quantity.follows if isinstance(quantity.follows, str) else "no one source"
        say(
            f"{name} follows {follows}, by {quantity.n_references:,} references with a spread of "
            f"{quantity.spread:.3g}.",
            f"  Cross-validated error: {quantity.error:.3g}; "
            f"without sources, {quantity.table_error:.3g}.",
        )


def print_alarms(log: "Log") -> None:
    say(
        f"Alarms: {log.n_alarms:,} of {log.n_rows:,} rows ({log.n_alarms / log.n_rows:.1%}), "
        f"where {100 * log.false_alarms:g}% of healthy rows would alarm."
    )
    if not log.is_abnormal:
        say("The rows look healthy.")
        return
    for spell in log.spells[:1]:
        say(f"They began at row {spell.first:,}{f' ({spell.began})' * bool(spell.began)}.")
    blames = (f"{name} ({count:,})" for name, count in log.blames.most_common(MOST_BLAMED))
    say(f"Blamed: {', '.join(blames)}.")


def print_whereabouts(report: Path) -> None:
    say("", f"The results are in {report.parent}", f"Open {report} in a browser.")
