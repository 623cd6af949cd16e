"""Between a model's values and JSON, with the arrays of numbers set aside by name."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.arrays import unmasked
from nlica.errors import InputError
from nlica.io.models.names import BIT_GENERATORS, RECORD_NAMES, RECORDS

Arrays = dict[str, NDArray]
Node = dict[str, Any]  # an object of the JSON description


def encode_each(values: Mapping[str, Any], place: str, arrays: Arrays) -> dict[str, Any]:
    """The values as JSON. Their arrays are added to `arrays`, named by where they were found."""
    return {name: _encode(value, f"{place}.{name}", arrays) for name, value in values.items()}


def decode_each(nodes: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    return {name: _decode(node, arrays) for name, node in nodes.items()}


def _encode(value: Any, place: str, arrays: Arrays) -> Any:
    value = unmasked(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "text": str(value)}
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, f"{place}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        # safetensors takes the bytes as they lie, so a transposed view would be scrambled.
        arrays[place] = np.array(value, value.dtype.newbyteorder("<"), order="C")
        return {"type": "array", "name": place}
    kind, parts = _take_apart(value, place)
    return {"type": kind, "fields": encode_each(parts, place, arrays)}


def _take_apart(value: Any, place: str) -> tuple[str, Mapping[str, Any]]:
    match value:
        case _ if type(value) in RECORD_NAMES:
            name = RECORD_NAMES[type(value)]
            return name, RECORDS[name].parts_of(value)
        case dict() if all(isinstance(key, str) for key in value):
            return "mapping", value
        case tuple():
            return "tuple", {"items": list(value)}
        case np.ndarray():
            return "objects", {"items": value.tolist()}
        case pd.DataFrame():
            labels = {"index": _labels(value.index), "columns": _labels(value.columns)}
            return "frame", labels | {"rows": value.to_numpy(object).tolist()}
        case np.random.Generator() if type(value.bit_generator) in BIT_GENERATORS.values():
            return "generator", value.bit_generator.state
        case np.random.RandomState():
            return "legacy_generator", value.get_state(legacy=False)
    raise InputError(f"{place} holds a {type(value).__name__}, which a model file cannot")


def _labels(index: pd.Index) -> list | None:
    return None if isinstance(index, pd.RangeIndex) else index.tolist()


def _decode(node: Any, arrays: Arrays) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"type": "float"}:
            return float(node["text"])
        case {"type": "array"}:
            return arrays[node["name"]]
        case dict():
            return _put_together(node["type"], decode_each(node["fields"], arrays))
    return node


def _put_together(kind: str, parts: dict[str, Any]) -> Any:
    match kind:
        case "mapping":
            return parts
        case "tuple":
            return tuple(parts["items"])
        case "objects":
            return np.array(parts["items"], dtype=object)
        case "frame":
            return pd.DataFrame(parts["rows"], parts["index"], parts["columns"])
        case "generator":
            bits: Any = BIT_GENERATORS[parts["bit_generator"]]()
            bits.state = parts
            return np.random.Generator(bits)
        case "legacy_generator":
            legacy = np.random.RandomState(BIT_GENERATORS[parts["bit_generator"]]())
            legacy.set_state(parts)
            return legacy
    return RECORDS[kind].built_from(parts)
