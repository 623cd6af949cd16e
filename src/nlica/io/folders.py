"""An output folder that never holds a half-written file, nor loses a result by accident."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from nlica.disk import flush_file, flush_folder
from nlica.errors import InputError
from nlica.io.replacement import NEW, UNFINISHED, locked, replace_all, scratch_folder

Content = bytes | Iterable[bytes]  # whole, or in pieces that are made as they are written


def check_folder(
    folder: Path, names: Collection[str], *, force: bool, inputs: Collection[Path] = ()
) -> None:
    """Refuse a folder that these files could not be written to. Leaves nothing new.

    Not even `force` lets one of the files replace one of the `inputs`.
    """
    with _explain_failure(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
        scratch_folder(nearest).rmdir()
        place = resolved(folder)
        with locked(place) if (place / UNFINISHED).exists() else nullcontext():
            _check_names(folder, names, force=force, inputs=inputs)


def resolved(path: Path) -> Path:
    """Where the path will lead once its folders are made: until then, `new/..` does not exist."""
    return Path(os.path.realpath(path))


def _check_names(
    folder: Path, names: Collection[str], *, force: bool, inputs: Collection[Path] = ()
) -> None:
    place = resolved(folder)
    taken = {folder / name: place / name for name in names if (place / name).exists()}
    for given in inputs:
        if resolved(given).exists() and any(map(resolved(given).samefile, taken.values())):
            raise InputError(f"The results would replace {given}: choose another --out.")
    for path, found in taken.items():
        if found.is_dir():
            raise InputError(f"Cannot write to {folder}: {path} is a folder.")
        if not found.is_file():  # moving a file onto a device or a pipe would destroy it
            raise InputError(f"Cannot write to {folder}: {path} is not an ordinary file.")
        if not force:
            raise InputError(f"{path} already exists: pass --force to replace it.")


def write_files(folder: Path, files: Mapping[str, Content], *, force: bool) -> None:
    """Write every file aside first, so that a failure leaves earlier results as they were."""
    check_folder(folder, files, force=force)
    with _explain_failure(folder), _created(folder):
        staging = scratch_folder(folder)
        try:
            (staging / NEW).mkdir()
            for name, content in files.items():
                _write(staging / NEW / name, content, like=folder / name)
            with locked(folder) if len(files) > 1 else nullcontext():  # one move is atomic
                _check_names(folder, files, force=force)  # another run may have come first
                replace_all(folder, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _write(path: Path, content: Content, like: Path) -> None:
    """With the permissions of the file that it will replace, if there is one."""
    earlier = like.stat() if like.exists() else None
    path.touch(earlier.st_mode | stat.S_IWUSR if earlier else 0o666)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with path.open("wb") as file:
            file.writelines(content)
    flush_file(path)
    if earlier:
        with suppress(OSError, AttributeError):  # not our group, or Windows
            os.chown(path, -1, earlier.st_gid)
        with suppress(OSError):  # some shared drives have no modes
            path.chmod(stat.S_IMODE(earlier.st_mode))


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder, and take it away again if nothing comes of it."""
    places = dict.fromkeys(map(resolved, (folder, *folder.parents)))
    new = [path for path in places if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in new:
        flush_folder(path.parent)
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
