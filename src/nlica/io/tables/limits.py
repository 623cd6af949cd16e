"""How large a table may be."""

from collections.abc import Callable

from nlica.errors import InputError

MAX_VARIABLES = 2_000
MAX_COLUMNS = 20_000  # of a file, from which `columns` may choose
MAX_LINE = 1_000_000  # characters
MAX_EMPTY_AREA = 4_000_000  # cells of a sheet
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000  # 1.6 GB of floats


def check_width(columns: int) -> int:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    return columns


def check_variables(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"it has {variables:,} variables, and the limit is {MAX_VARIABLES:,} "
            "(if each column is an observation, pass --transpose)"
        )


def check_length(variables: int, is_longer_than: Callable[[int], bool]) -> None:
    if is_longer_than(rows := min(MAX_ROWS, MAX_CELLS // max(variables, 1))):
        raise InputError(
            f"it has more than {rows:,} rows, the limit for {variables:,} variables, "
            "so fit a part of it and transform the whole"
        )
