"""Point out a number that seems to stand for a gap, such as −200."""

import numpy as np

MIN_CELLS, CELLS_COMPARED = 5, 200_000


def code_notes(table: np.ndarray) -> list[str]:
    """A code is a column's least or greatest value, comes often, and is far from the others."""
    codes = set()
    for column in table[:: 1 + table.size // CELLS_COMPARED].T:
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        for end, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > 3 else ():
            is_odd = counts[end] >= MIN_CELLS and not -1 < values[end] < 99
            with np.errstate(over="ignore", invalid="ignore"):
                if is_odd and abs(rest[end] - values[end]) > 2 * rest.std():
                    codes.add(values[end])
    return [
        f"{code:.10g} fills {(table == code).sum():,} cells, far from the other values. "
        "A fit takes it for a gap in each column where the other variables do not bear it out."
        for code in sorted(codes)[:3]
    ]
