"""How many entries of a Jacobian are in use."""

from typing import Any

# An entry whose RMS is above this, with variables and sources both standardised, is in the support.
SUPPORT_THRESHOLD = 0.1


def soft_count(influence: Any, softness: Any) -> Any:
    """`S / (S + ε)`: near 1 for an entry well above ε. Unlike L1, it spares the strong entries."""
    return influence / (influence + softness)
