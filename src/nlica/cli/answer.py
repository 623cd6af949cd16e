"""A fit's answer, as the commands print it."""

import sys
from typing import Any


def print_answer(summary: dict[str, Any]) -> None:
    count = summary["n_sources"]
    origin = "chosen by held-out fit" if summary["count_evidence"] else "as asked"
    print(f"Found {count} source{'s' * (count != 1)} ({origin}) in a {summary['mixing']} mixing.")
    for note in summary["notes"]:
        print(note)
    for source in summary["sources"]:
        print(f"\n{source['name']} drives {', '.join(source['drives']) or 'no variable'}")
        print(f"  {source['verdict']}: {source['reason']}")
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
