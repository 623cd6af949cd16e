"""An output folder that never holds a half-written file, nor loses a result by accident."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from nlica.errors import InputError


def check_folder(folder: Path, names: Collection[str], *, force: bool) -> None:
    """Refuse a folder that these files could not be written to. Creates nothing."""
    with _explain_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
        TemporaryFile(dir=nearest).close()
        for path in (folder / name for name in names):
            if path.is_dir():
                raise InputError(f"Cannot write to {folder}: {path} is a folder.")
            if path.exists() and not force:
                raise InputError(f"{path} already exists: pass --force to replace it.")


def write_files(folder: Path, files: Mapping[str, bytes], *, force: bool) -> None:
    """Write every file aside first, so that a full disk leaves earlier results as they were."""
    check_folder(folder, files, force=force)
    with _explain_failure(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".nlica-") as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(content)
            for name in files:
                Path(staging, name).replace(folder / name)


@contextmanager
def _explain_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
