"""New records in a file's description."""

from numpy.typing import NDArray

from nlica.io.models.values import Arrays, Node


def new_record(kind: str, arrays: Arrays, **values: NDArray) -> Node:
    """Its values are added to the `arrays`."""
    arrays.update({f"{kind}.{name}": value for name, value in values.items()})
    nodes = {name: {"type": "array", "name": f"{kind}.{name}"} for name in values}
    return {"type": kind, "fields": nodes}
