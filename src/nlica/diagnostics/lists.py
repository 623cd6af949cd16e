"""Lists of names, cut to what a reader takes in."""

import re
from collections.abc import Sequence

MOST_LISTED = 8
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""  # as `repr` gives a name
_NAME = rf"(?:{QUOTED}|s\d+\b)"
_LONG_LIST = re.compile(rf"(?<!\w){_NAME}(?:, {_NAME}){{{MOST_LISTED},}}(?: and {_NAME})?")


def few(names: Sequence[str]) -> str:
    """As in "a, b, c and 12 more"."""
    shown, rest = ", ".join(names[:MOST_LISTED]), len(names) - MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def shortened(text: str) -> str:
    """With only the first few of each long list of quoted names, or of numbered sources."""
    return _LONG_LIST.sub(lambda found: few(re.findall(_NAME, found[0])), text)
