"""Sentences that refer to sources by position, so that they follow a change of names."""

from collections.abc import Iterable

Sentence = list[str | int]  # pieces of text, and the positions of sources


def listed(sources: Iterable[int]) -> Sentence:
    """As in "s1, s2 and s3"."""
    *others, last = map(int, sources)
    parts: Sentence = [part for source in others for part in (source, ", ")]
    return [*parts[:-1], " and ", last] if others else [last]


def worded(sentence: Sentence, names: list[str]) -> str:
    return "".join(part if isinstance(part, str) else names[part] for part in sentence)
