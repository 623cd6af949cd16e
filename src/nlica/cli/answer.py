"""A fit's answer, as the commands print it."""

from pathlib import Path
from typing import Any

from nlica.cli.terminal import complain, say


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


def print_whereabouts(report: Path) -> None:
    say("", f"The results are in {report.parent}", f"Open {report} in a browser.")
