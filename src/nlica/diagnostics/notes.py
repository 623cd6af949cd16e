"""A fit's notes as they are shown: one for all the variables that met the same fate."""

import re
from collections.abc import Sequence

from nlica.diagnostics.lists import QUOTED, few, shortened
from nlica.stats.bands import as_bands

MOST_ALIKE = 3
_DETAILS = re.compile(rf"(?:{QUOTED})(?:, (?:{QUOTED}))*|-?\d[\d,.e+-]*")


def condensed(notes: Sequence[str], variables: Sequence[str]) -> list[str]:
    """Of many notes that differ only in names and numbers, the first, and whom the others name."""
    names = {repr(name): name for name in variables}
    alike: dict[object, list[tuple[str, str]]] = {}
    for place, note in enumerate(notes):
        subject = re.match(QUOTED, note)
        name = names.get(subject[0]) if subject else None
        kind = place if name is None else tuple(_DETAILS.sub("", note).split()[:2])
        alike.setdefault(kind, []).append((name or "", shortened(note)))
    shown: list[str] = []
    for group in alike.values():
        subjects, texts = zip(*group, strict=True)
        if len(texts) <= MOST_ALIKE:
            shown += texts
        else:
            shown.append(f"{texts[0]} Likewise {few(as_bands(subjects[1:], variables, repr))}.")
    return shown
