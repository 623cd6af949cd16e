"""The answer that every check gives."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

MAX_LISTED = 8  # in a sentence; the witness is always complete


@dataclass(frozen=True)
class Condition:
    """The answer of a check. It is true in an `if` only when `holds` is True.

    Attributes:
        holds: Whether the condition holds, or None if that is undecided.
        witness: The evidence, by name.
        explanation: That evidence in words, which printing the answer shows.
    """

    holds: bool | None
    witness: dict[str, Any]
    explanation: str

    def __bool__(self) -> bool:
        # Without this, `if check.intersection:` would pass a condition that fails.
        return self.holds is True

    def __str__(self) -> str:
        return self.explanation


def listed(names: Sequence[Hashable], last: str = "and") -> str:
    """Names as prose: "a, b and c"."""
    words = [str(name) for name in names]
    if len(words) > MAX_LISTED + 1:
        words[MAX_LISTED:] = [f"{len(words) - MAX_LISTED} others"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def default_names(n_variables: int, n_sources: int) -> tuple[list[str], list[str]]:
    """The names that the estimators give to the variables and sources of an array."""
    return [f"x{i}" for i in range(n_variables)], [f"s{k + 1}" for k in range(n_sources)]
