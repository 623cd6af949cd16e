"""Put a set of files in place of earlier ones, so that the two sets are never mixed.

All the earlier files leave the folder before a new one enters. Meanwhile both sets are in a
subfolder, which only a run that is killed leaves behind, and whose work the next run finishes.
"""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from nlica.disk import flush_folder
from nlica.errors import InputError

LOCK, LOCK_SECONDS = ".nlica-lock", 60
UNFINISHED, NEW, EARLIER = "UNFINISHED-replacement", "new", "earlier"
ADVICE = f"""\
nlica was stopped while it replaced the results in the folder above, so some are missing there.
The new files that it had not yet moved are in "{NEW}". Those that they replace are in "{EARLIER}".
The next nlica command that writes to the folder above will finish the replacement.
To keep the earlier results instead, move them back first, and delete this folder.
"""


def scratch_folder(parent: Path) -> Path:
    """A new, hidden one. On Windows, `tempfile` would keep colleagues out of the files that are
    made in it, and can retry for hours where it may not write."""
    (folder := parent / f".nlica-{uuid4().hex[:12]}").mkdir()
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for any other run's replacement to end, and finish one that was left half done."""
    try:
        lock = FileLock(folder / LOCK, timeout=LOCK_SECONDS, mode=0o666).acquire()
    except Timeout:
        raise InputError(f"Cannot write to {folder}: another run has it locked.") from None
    with lock:
        try:
            if (folder / UNFINISHED).exists():
                _finish(folder)
            yield
        finally:
            with suppress(OSError):  # filelock tries again if it has waited on a deleted file
                (folder / LOCK).unlink()


def replace_all(folder: Path, staging: Path) -> None:
    """Move in the files of `staging / NEW`, or none: one may be open in a spreadsheet."""
    names, unfinished = [path.name for path in (staging / NEW).iterdir()], folder / UNFINISHED
    if len(names) == 1:
        (staging / NEW / names[0]).replace(folder / names[0])
        flush_folder(folder)
        return
    (staging / EARLIER).mkdir()
    (staging / "README.txt").write_text(ADVICE, encoding="utf-8")
    flush_folder(staging / NEW)
    flush_folder(staging)
    staging.rename(unfinished)
    flush_folder(folder)
    try:
        _move_in(folder)
    except BaseException:
        for name in [name for name in names if not (unfinished / NEW / name).exists()]:
            (folder / name).replace(unfinished / NEW / name)
        for path in list((unfinished / EARLIER).iterdir()):
            path.replace(folder / path.name)
        unfinished.rename(staging)
        raise
    unfinished.rename(staging)


def _finish(folder: Path) -> None:
    parts = [folder / UNFINISHED / name for name in ("", NEW, EARLIER)]
    if not all(part.is_dir() and not part.is_symlink() for part in parts):
        raise InputError(f"{parts[0]} is not as nlica left it: keep what you need, and delete it.")
    _move_in(folder)
    parts[0].rename((waste := scratch_folder(folder)) / UNFINISHED)
    shutil.rmtree(waste)
    warnings.warn(f"A stopped run left {folder} half replaced: it is now whole.", stacklevel=2)


def _move_in(folder: Path) -> None:
    """It can be stopped at any point, and called again."""
    waiting = sorted((folder / UNFINISHED / NEW).iterdir())
    for path in waiting:
        with suppress(FileNotFoundError):
            (folder / path.name).replace(folder / UNFINISHED / EARLIER / path.name)
    for path in waiting:
        path.replace(folder / path.name)
    flush_folder(folder)  # before the earlier files are deleted
