"""A user's names as labels: short, distinct, never markup, and in a font that can draw them."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties

LONGEST = 24
BUNDLED_FONT = "DejaVu Sans"
UNDRAWABLE = "?"


def short_labels(names: Iterable[object], longest: int = LONGEST) -> list[str]:
    """A name that loses its letters, or its difference from another, gains its position: `#3`."""
    tidied = [" ".join(str(name).split()) for name in names]
    shortened = [_shorten(name, longest) for name in tidied]
    labels = ["".join(c if _family_with(c) else UNDRAWABLE for c in name) for name in shortened]
    uses = Counter(labels)
    return [
        label if label and label == name and uses[label] == 1 else f"{label} #{place}".lstrip()
        for place, (label, name) in enumerate(zip(labels, shortened, strict=True), start=1)
    ]


def literal(labels: Iterable[str]) -> dict[str, Any]:
    """The text properties that draw these labels letter for letter."""
    fallbacks = {_family_with(character) for character in set("".join(labels))}
    families = [*rcParams["font.family"], *sorted(family for family in fallbacks if family)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _shorten(name: str, longest: int) -> str:
    """Cut the middle, as a logger's names often differ only at the end."""
    kept = (longest - 1) // 2
    return name if len(name) <= longest else f"{name[: longest - 1 - kept]}…{name[-kept:]}"


@cache
def _family_with(character: str) -> str | None:
    if not character.isprintable():
        return None
    if _has_glyph(BUNDLED_FONT, character):
        return BUNDLED_FONT
    return next((family for family in _text_families() if _has_glyph(family, character)), None)


@cache
def _text_families() -> list[str]:
    fonts = font_manager.fontManager.ttflist
    names = {font.name for font in fonts if font.style == "normal" and font.weight == 400}
    # A last-resort font claims every character, and draws a box. TeX's fonts misplace theirs.
    return sorted(
        n for n in names if "lastresort" not in n.lower().replace(" ", "") and n[:2] != "cm"
    )


def _has_glyph(family: str, character: str) -> bool:
    try:
        font = font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
    except (OSError, RuntimeError):  # a damaged font is no reason to lose a plot
        return False
    return font.get_char_index(ord(character)) != 0
