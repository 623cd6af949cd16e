"""Diagnostics under other names for the sources."""

import re
from dataclasses import replace

from nlica.diagnostics.record import Diagnostics

# Where the sentences of any release name sources. Elsewhere, a name may be an ordinary word.
_BEFORE_A_LIST = r"(may be a blend with |^It is not independent of |among the sources \()"
_BETWEEN = r"(?:, | and |; )"
_AFTER_A_LIST = r"(?=: they drive |: the sparsest |\.(?:$| In a single row)|(?:; …)?\)\. The true)"
_AFTER_A_SUBJECT = r"(?= (?:barely )?moves .*, although the support says)"


def renamed(diagnostics: Diagnostics, names: list[str]) -> Diagnostics:
    new = dict(zip(diagnostics.names, names, strict=True))
    one = f"(?:{'|'.join(map(re.escape, sorted(new, key=len, reverse=True)))})"

    def in_list(found: re.Match[str]) -> str:
        return found[1] + re.sub(
            f"({one})($|{_BETWEEN})", lambda own: new[own[1]] + own[2], found[2]
        )

    def in_sentence(text: str) -> str:
        return re.sub(f"{_BEFORE_A_LIST}({one}(?:{_BETWEEN}{one})*){_AFTER_A_LIST}", in_list, text)

    def in_note(text: str) -> str:
        return re.sub(f"^{one}{_AFTER_A_SUBJECT}", lambda found: new[found[0]], text)

    return replace(
        diagnostics,
        names=names,
        groups=[[new[name] for name in group] for group in diagnostics.groups],
        reasons=list(map(in_sentence, diagnostics.reasons)),
        warnings=list(map(in_sentence, diagnostics.warnings)),
        notes=list(map(in_note, diagnostics.notes)),
    )
