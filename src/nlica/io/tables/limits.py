"""How large a table may be."""

from nlica.errors import InputError

MAX_VARIABLES = 2_000
MAX_COLUMNS = 20_000  # of a file, from which `columns` may choose
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000  # 1.6 GB of floats


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def check_variables(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"it has {variables:,} variables, and the limit is {MAX_VARIABLES:,} "
            "(each row must be one observation)"
        )


def row_limit(variables: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // variables)


def too_many_rows(variables: int) -> InputError:
    return InputError(
        f"it has more than {row_limit(variables):,} rows, the limit for {variables:,} variables, "
        "so fit a part of it and transform the whole"
    )
