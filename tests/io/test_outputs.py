import errno
from pathlib import Path

import pytest

from nlica import InputError
from nlica.io.folders import check_folder, write_files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_checking_a_folder_creates_nothing(tmp_path):
    check_folder(tmp_path / "new" / "deep", ["a"], force=False)
    assert contents(tmp_path) == {}


def test_files_are_replaced_only_by_force_and_others_are_left(tmp_path):
    folder = tmp_path / "new" / "deep"
    write_files(folder, {"a": b"old", "notes": b"mine"}, force=False)
    with pytest.raises(InputError, match="--force"):
        write_files(folder, {"b": b"new", "a": b"new"}, force=False)
    assert contents(folder) == {"a": b"old", "notes": b"mine"}
    write_files(folder, {"b": b"new", "a": b"new"}, force=True)
    assert contents(folder) == {"a": b"new", "b": b"new", "notes": b"mine"}


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"old", "b": b"old"}, force=False)
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        write_bytes(path, content[:1])
        if path.name == "b":
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(InputError, match="No space left"):
        write_files(tmp_path, {"a": b"new", "b": b"new"}, force=True)
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def test_a_folder_in_place_of_a_result_is_refused_even_by_force(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        check_folder(tmp_path, ["a"], force=True)
