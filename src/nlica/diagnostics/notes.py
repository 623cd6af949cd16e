"""A fit's notes as they are shown: one for all the variables that met the same fate."""

import re
from collections.abc import Sequence

from nlica.diagnostics.lists import QUOTED, few, shortened
from nlica.stats.bands import as_bands

MOST_ALIKE = 3
_DETAILS = re.compile(rf"(?:{QUOTED})(?:, (?:{QUOTED}))*|-?\d[\d,.e+-]*")


def condensed(notes: Sequence[str], variables: Sequence[str] = ()) -> list[str]:
    """Of many notes that differ only in names and numbers, the first, and whom the others name.

    Given the table's `variables`, neighbours in a spectrum are named as bands.
    """
    names = {repr(name): name for name in variables}
    alike: dict[object, list[tuple[str, str]]] = {}
    for place, note in enumerate(notes):
        subject = re.match(QUOTED, note)
        kind = tuple(_DETAILS.sub("", note).split()[:2]) if subject else place
        alike.setdefault(kind, []).append((subject[0] if subject else "", shortened(note)))
    shown: list[str] = []
    for group in alike.values():
        subjects, texts = zip(*group, strict=True)
        if len(texts) <= MOST_ALIKE:
            shown += texts
            continue
        others: Sequence[str] = subjects[1:]
        if names.keys() >= set(others):
            others = as_bands([names[quoted] for quoted in others], variables, repr)
        shown.append(f"{texts[0]} Likewise {few(others)}.")
    return shown
