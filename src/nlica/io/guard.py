"""Keep text from running as a formula when a spreadsheet opens a CSV file."""

import re

# Apostrophes before a formula are guarded too, or `unguard` could not tell whose they are.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")


def guard(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(text: str) -> str:
    """The inverse of `guard`. Any other leading apostrophe stays."""
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _PLAIN_NUMBER.fullmatch(text)
