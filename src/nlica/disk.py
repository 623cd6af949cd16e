"""Wait for the disk. Otherwise a power cut can keep a rename, and lose the content it named."""

import errno
import os
from contextlib import suppress
from pathlib import Path


def flush_file(path: Path) -> None:
    """A full or failing disk may only say so now. A drive that cannot flush is no failure."""
    with path.open("r+b") as file:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise


def flush_folder(path: Path) -> None:
    """Its list of names, where the system allows: Windows and some shared drives do not."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
