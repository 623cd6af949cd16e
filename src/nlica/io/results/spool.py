"""Blocks that wait on disk, to be read again in either order."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar

Block = TypeVar("Block")


class Spool(Generic[Block]):
    def __init__(self, file: IO[bytes], blocks: Iterable[Block]) -> None:
        self._file, self._offsets = file, []
        for block in blocks:
            self._offsets.append(file.tell())
            pickle.dump(block, file, pickle.HIGHEST_PROTOCOL)

    def read(self, order: slice = slice(None)) -> Iterator[Block]:
        for offset in self._offsets[order]:
            self._file.seek(offset)
            yield pickle.load(self._file)  # only this process can have written it


@contextmanager
def spooled(blocks: Iterable[Block], folder: Path) -> Iterator[Spool[Block]]:
    """The file has no name, so even a run that is killed leaves nothing in the folder."""
    with TemporaryFile(dir=folder) as file:
        yield Spool(file, blocks)
