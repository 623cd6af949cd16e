"""An output folder that never holds a half-written file, nor loses a result by accident."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp

from nlica.errors import InputError

Content = bytes | Iterable[bytes]  # whole, or in pieces that are made as they are written


def check_folder(
    folder: Path, names: Collection[str], *, force: bool, inputs: Collection[Path] = ()
) -> None:
    """Refuse a folder that these files could not be written to. Creates nothing.

    Not even `force` lets one of the files replace one of the `inputs`.
    """
    with _explain_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
        TemporaryFile(dir=nearest).close()
        taken = [folder / name for name in names if (folder / name).exists()]
        for given in filter(Path.exists, inputs):
            if any(map(given.samefile, taken)):
                raise InputError(f"The results would replace {given}: choose another --out.")
        for path in taken:
            if path.is_dir():
                raise InputError(f"Cannot write to {folder}: {path} is a folder.")
            if not path.is_file():  # moving a file onto a device or a pipe would destroy it
                raise InputError(f"Cannot write to {folder}: {path} is not an ordinary file.")
            if not force:
                raise InputError(f"{path} already exists: pass --force to replace it.")


def write_files(folder: Path, files: Mapping[str, Content], *, force: bool) -> None:
    """Write every file aside first, so that a failure leaves earlier results as they were."""
    check_folder(folder, files, force=force)
    with (
        _explain_failure(folder),
        _created(folder),
        TemporaryDirectory(dir=folder, prefix=".nlica-") as staging,
    ):
        for name, content in files.items():
            _write(Path(staging, name), content)
        _move_all(list(files), Path(staging), folder)


def _move_all(names: list[str], staging: Path, folder: Path) -> None:
    """All or none: a file that is open in a spreadsheet must not leave half of each of two fits."""
    *others, last = names
    earlier = Path(mkdtemp(dir=staging))
    try:
        for name in others:
            with suppress(FileNotFoundError):
                (folder / name).replace(earlier / name)
            (staging / name).replace(folder / name)
        (staging / last).replace(folder / last)
    except BaseException:
        for name in others if (staging / last).exists() else ():
            if os.path.lexists(earlier / name):
                (earlier / name).replace(folder / name)
            elif not (staging / name).exists():
                (folder / name).unlink()
        raise


def _write(path: Path, content: Content) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with path.open("wb") as file:
            file.writelines(content)


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder, and take it away again if nothing comes of it."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for path in new:
                path.rmdir()
        raise


@contextmanager
def _explain_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
