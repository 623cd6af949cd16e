"""The bytes of a model file: safetensors, with a version, a JSON description and a checksum."""

import hashlib
import json
import os
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from nlica.errors import InputError

FORMAT_VERSION = 3
LENGTH_BYTES = 8
OPENING = b'{"__metadata__":{"nlica":'  # tells a broken model from some other file
CHECKSUM = "sha256"

FOREIGN = "it is not an nlica model file"
CUT_SHORT = "it is cut short"
DAMAGED = "it is damaged"


def pack(description: dict[str, Any], arrays: dict[str, NDArray]) -> bytes:
    # One metadata key, as several come out in a random order: the same model, the same bytes.
    text = json.dumps({"format_version": FORMAT_VERSION} | description, allow_nan=False)
    checksum = np.frombuffer(_checksum(text, arrays), np.uint8)
    return safetensors.numpy.save(arrays | {CHECKSUM: checksum}, {"nlica": text})


def unpack(file: BinaryIO) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The description and the arrays, or an `InputError` that gives the reason."""
    size = file.seek(0, os.SEEK_END)
    try:
        header = json.loads(_read_header(file, size))
        text = header.pop("__metadata__")["nlica"]
        description = json.loads(text)
        _check_version(description["format_version"])
        if size < file.tell() + max(entry["data_offsets"][1] for entry in header.values()):
            raise InputError(CUT_SHORT)
        file.seek(0)
        arrays = safetensors.numpy.load(file.read())
        checksum = arrays.pop(CHECKSUM).tobytes()
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        raise InputError(DAMAGED) from error
    if checksum != _checksum(text, arrays):
        raise InputError(f"{DAMAGED} (its checksum does not match)")
    return description, arrays


def _read_header(file: BinaryIO, size: int) -> bytes:
    if not size:
        raise InputError("it is empty")
    file.seek(0)
    length = int.from_bytes(file.read(LENGTH_BYTES), "little")
    opening = file.read(len(OPENING))
    if not (opening and OPENING.startswith(opening)):
        raise InputError(FOREIGN)
    if size < LENGTH_BYTES + length:
        raise InputError(CUT_SHORT)
    file.seek(LENGTH_BYTES)
    return file.read(length)


def _check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"it has format version {version} and this release reads up to {FORMAT_VERSION}, "
            "so upgrade nlica"
        )


def _checksum(text: str, arrays: dict[str, NDArray]) -> bytes:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.digest()
