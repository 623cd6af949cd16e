"""From the finished sentences of format versions 1 and 2 to their parts."""

import re

from nlica.diagnostics.sentences import Sentence, listed
from nlica.io.models.values import Node

# Where those versions named sources. Elsewhere, a name may be an ordinary word.
BLEND = r"(It recurs, but may be a blend with )(.*)(: (?:they drive|the sparsest|with as many) .*)"
LISTS = (
    r"(It is not independent of )(.*?)(\.(?: In a single row, .*)?)",
    r"(Dependence is left among the sources \()(.*)(\)\. The true causes .*)",
)
CONTRADICTION = r"( (?:barely )?moves .*, although the support says that it does(?: not)?\.)"


def split_sentences(fitted: Node) -> None:
    if "diagnostics" not in fitted:
        return
    fields = fitted["diagnostics"]["fields"]
    names, groups = fields["names"], fields["groups"]
    fields["reason_parts"] = [
        _blend(text, name, names, groups) or _parts(text, names)
        for name, text in zip(names, fields.pop("reasons"), strict=True)
    ]
    fields["warning_parts"] = [_parts(text, names) for text in fields.pop("warnings")]
    fields["note_parts"] = [_parts(text, names) for text in fields.pop("notes")]


def _blend(text: str, name: str, names: list[str], groups: list[list[str]]) -> Sentence:
    """The partners are read from the groups, as the text may hold names from before a renaming."""
    others = [other for group in groups if name in group for other in group if other != name]
    if others and (found := re.fullmatch(BLEND, text, re.DOTALL)):
        return [found[1], *listed(map(names.index, others)), found[3]]
    return []


def _parts(text: str, names: list[str]) -> Sentence:
    name = f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})"
    if found := re.fullmatch(name + CONTRADICTION, text, re.DOTALL):
        return [names.index(found[1]), found[2]]
    for pattern in LISTS:
        if found := re.fullmatch(pattern, text, re.DOTALL):
            pieces = re.split(f"(?:^|(?<=[,;] )|(?<= and )){name}(?=$|[,;] | and )", found[2])
            parts = [names.index(piece) if k % 2 else piece for k, piece in enumerate(pieces)]
            return [found[1], *parts, found[3]]
    return [text]
