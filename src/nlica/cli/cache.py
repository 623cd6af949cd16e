"""Keep compiled code between runs."""

import os
import re
from contextlib import suppress
from pathlib import Path

FOLDER = "JAX_COMPILATION_CACHE_DIR"
_FAULT = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]+)'")


def enable_compilation_cache() -> None:
    """Call this before JAX is imported.

    Unlike `jax.config`, the environment reaches worker processes, and lets the user override it.
    """
    from platformdirs import user_cache_dir

    if FOLDER not in os.environ:
        with suppress(OSError):  # a read-only home only costs time
            os.environ[FOLDER] = user_cache_dir("nlica", ensure_exists=True)


def mends_cache(warning: Warning | str) -> bool:
    """If JAX warns of a cut entry, delete it: JAX compiles anew, but never overwrites one."""
    if not (fault := _FAULT.match(str(warning))):
        return False
    with suppress(OSError, KeyError):
        for entry in Path(os.environ[FOLDER]).glob(f"{fault[1]}-*cache"):
            entry.unlink(missing_ok=True)
    return True
