"""Keep compiled code between runs."""

import os
import re
from contextlib import suppress
from pathlib import Path

FOLDER = "JAX_COMPILATION_CACHE_DIR"
MOST_BYTES = 2**28
_FAULT = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]+)'")


def enable_compilation_cache() -> None:
    """Call this before JAX is imported.

    Unlike `jax.config`, the environment reaches worker processes, and lets the user override it.
    """
    from platformdirs import user_cache_dir

    if FOLDER in os.environ:  # it may hold other programs' code, which is not ours to evict
        return
    with suppress(OSError):  # a read-only home only costs time
        folder = Path(user_cache_dir("nlica", ensure_exists=True))
        # With a bound, JAX adds nothing while an entry lacks its time of use. Empty means oldest.
        for entry in folder.glob("*-cache"):
            if not (stamp := folder / f"{entry.name.removesuffix('cache')}atime").exists():
                stamp.touch()
        os.environ[FOLDER] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MOST_BYTES))
        # JAX would keep only what took a second to compile, which few of our programs do.
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def mends_cache(warning: Warning | str) -> bool:
    """If JAX warns of a cut entry, delete it: JAX compiles anew, but never overwrites one."""
    if not (fault := _FAULT.match(str(warning))):
        return False
    with suppress(OSError, KeyError):
        for entry in Path(os.environ[FOLDER]).glob(f"{fault[1]}-*cache"):
            entry.unlink(missing_ok=True)
    return True
