"""What the user says of a file."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Names = str | Iterable[str] | None


class Options(NamedTuple):
    """The arguments of `read_table` and `read_blocks`.

    Attributes:
        levels: For each of a model's inputs, by its place among the variables, its words if any.
    """

    sheet: str | int | None = None
    missing: Any = ()
    ids: Names = None
    columns: Names = None
    exclude: Names = None
    header_row: int | None = None
    first_row: int | None = None
    long: Names = None
    every: Any = None
    transpose: bool = False
    encoding: str | None = None
    inputs: Names = None
    appended: Names = None
    levels: Mapping[int, list[str]] = {}
    remembered: Mapping[str, Any] = {}
