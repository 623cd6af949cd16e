"""A start's training on disk, so that a long fit that was stopped can go on."""

import time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import joblib
import numpy as np

from nlica.disk import flush_file, flush_folder
from nlica.errors import InputError

SECONDS_APART = 60


class Checkpoint:
    """One file of arrays. `origin` is all that the training depends on."""

    def __init__(self, path: Path, origin: Any) -> None:
        leaves, layout = jax.tree.flatten(origin)
        self._path, self._origin = path, joblib.hash((leaves, str(layout)))
        self._last_saved = -np.inf

    def resumed(self, fresh: Any) -> Any:
        """The saved state, laid out like `fresh`; or `fresh`, if none was saved."""
        if not self._path.exists():
            return fresh
        leaves, layout = jax.tree.flatten(fresh)
        try:
            with self._path.open("rb") as file, np.load(file) as saved:
                if saved["origin"] == self._origin:
                    return jax.tree.unflatten(
                        layout, [saved[f"arr_{k}"] for k in range(len(leaves))]
                    )
            fault = "is of another table, settings or random_state"
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            fault = "cannot be read"
        raise InputError(f"The checkpoint {self._path} {fault}: delete it, or choose another.")

    def save(self, state: Any, *, is_last: bool) -> None:
        if not is_last and time.monotonic() < self._last_saved + SECONDS_APART:
            return
        unfinished = self._path.with_suffix(".unfinished.npz")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(unfinished, *jax.tree.leaves(state), origin=self._origin)
            flush_file(unfinished)
            unfinished.replace(self._path)
            flush_folder(self._path.parent)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None
        self._last_saved = time.monotonic()
