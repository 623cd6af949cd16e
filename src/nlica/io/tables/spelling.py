"""One wavelength under several spellings, such as 860, 860.0 and 860,00."""

import re
from collections import Counter
from collections.abc import Collection

from nlica.io.tables.grid import as_text


def plain(label: str) -> str:
    """A decimal number in its shortest spelling, and any other label as it is."""
    is_decimal = re.fullmatch(r"-?\d+[.,]\d+", label)
    return as_text(float(label.replace(",", "."))) if is_decimal else label


def respelled(header: list[str], wanted: Collection[str]) -> list[str]:
    """The header in the wanted spellings, except labels of one number, as 1.1 and 1.10."""
    spellings = {plain(name): name for name in wanted}
    numbers = list(map(plain, header))
    counts, names = Counter(numbers), set(wanted)
    return [
        spellings.get(number, name) if counts[number] == 1 and name not in names else name
        for name, number in zip(header, numbers, strict=True)
    ]
