import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from nlica import InputError
from nlica.cli import main
from nlica.io.folders import check_folder, write_files

posix_only = pytest.mark.skipif(os.name != "posix", reason="looks at modes")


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


@posix_only
@pytest.mark.parametrize(
    ("given", "out"),
    [
        ("log.csv", "new/../log.csv"),
        ("new/../log.csv", "new/../log.csv"),
        ("log.csv", "a/b/../../log.csv"),
        ("log.csv", "new/../here/log.csv"),
        ("log.csv", "new/../soft.csv"),
        ("soft.csv", "new/../hard.csv"),
        ("log.csv", "new/../model"),
    ],
)
def test_no_spelling_of_an_input_replaces_it(tmp_path, monkeypatch, capsys, given, out):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    Path("model").write_bytes(
        (Path(__file__).parent / "models/version-2/linear.nlica").read_bytes()
    )
    Path("log.csv").write_text("1,2,3,4,5,6\n7,3,9,1,2,4\n")
    Path("here").symlink_to(".")
    Path("soft.csv").symlink_to("log.csv")
    Path("hard.csv").hardlink_to("log.csv")
    with pytest.raises(SystemExit) as stop:
        main(["transform", "model", given, "--out", out, "--force"])
    assert "would replace" in f"{stop.value} {capsys.readouterr().err}"
    assert len(list(tmp_path.iterdir())) == 5


def test_an_earlier_result_is_seen_behind_a_folder_that_is_not_made_yet(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(InputError, match="--force"):
        check_folder(tmp_path / "new" / "..", ["a"], force=False)


@posix_only
@pytest.mark.parametrize("names", ["a", "abc"])
def test_files_reach_the_disk_before_they_move_and_the_folder_after(tmp_path, monkeypatch, names):
    write_files(tmp_path, dict.fromkeys(names, b"old"), force=False)
    flushed, seen_by_folder = set(), []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        in_place = [(tmp_path / name).read_bytes() for name in names]
        if status.st_ino == tmp_path.stat().st_ino:
            seen_by_folder[:] = in_place
        elif b"newer" not in in_place and status.st_size == len(b"newer"):
            flushed.add(status.st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    write_files(tmp_path, {name: iter([b"new", b"er"]) for name in names}, force=True)
    assert flushed >= {(tmp_path / name).stat().st_ino for name in names}
    assert seen_by_folder == [b"newer"] * len(names)


def test_a_flush_that_fails_keeps_the_earlier_file_unless_the_drive_has_none(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"old"}, force=False)
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    with pytest.raises(InputError, match="Input/output error"):
        write_files(tmp_path, {"a": b"new"}, force=True)
    assert contents(tmp_path) == {"a": b"old"}
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EINVAL, "Invalid argument")))
    write_files(tmp_path, {"a": b"new"}, force=True)
    assert contents(tmp_path) == {"a": b"new"}


def test_a_folder_in_place_of_a_result_is_refused_even_by_force(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        check_folder(tmp_path, ["a"], force=True)


@posix_only
def test_a_replaced_file_keeps_its_permissions_and_a_new_one_gets_the_usual(tmp_path):
    write_files(tmp_path, {"a": b"old", "b": b"old"}, force=False)
    usual = (tmp_path / "a").stat().st_mode
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "b").chmod(0o446)

    def look():
        folders.extend(path for path in tmp_path.rglob("*") if path.is_dir())
        assert {path.stat().st_mode & 0o666 for path in folders} == {usual & 0o666}
        yield b"new"

    folders = []
    write_files(tmp_path, {"a": b"new", "b": b"new", "c": look()}, force=True)
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in "abc"]
    assert modes == [0o600, 0o446, usual & 0o777]


@pytest.mark.parametrize("failing", range(6))
def test_a_move_that_fails_brings_the_earlier_files_back(tmp_path, monkeypatch, failing):
    write_files(tmp_path, {"a": b"old", "c": b"old"}, force=False)
    replace, moves = Path.replace, count()

    def refuse(path, target):
        if next(moves) == failing:
            raise PermissionError(errno.EACCES, "It is open elsewhere")
        replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(InputError, match="open elsewhere"):
        write_files(tmp_path, dict.fromkeys("abc", b"new"), force=True)
    assert contents(tmp_path) == {"a": b"old", "c": b"old"}


RUN = """
import itertools, os, pathlib, sys
from nlica.io.folders import write_files

folder, content, stop = sys.argv[1:]
replace, moves = os.replace, itertools.count()

def pause(*paths):
    if next(moves) == int(stop):
        print("paused", flush=True)
        input()
    replace(*paths)

os.replace = pause
write_files(pathlib.Path(folder), dict.fromkeys("abc", content.encode()), force=True)
"""


def paused_run(folder, content, n_moves):
    """A process that waits for a line once it has made so many moves."""
    command = [sys.executable, "-c", RUN, folder, content, str(n_moves)]
    run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert run.stdout.readline() == "paused\n"
    return run


@pytest.mark.parametrize("n_moves", range(6))
def test_a_run_killed_between_its_moves_mixes_nothing_and_is_finished_later(tmp_path, n_moves):
    write_files(tmp_path, dict.fromkeys("abc", b"old"), force=False)
    with paused_run(tmp_path, "new", n_moves) as run:
        run.kill()
    assert len({path.read_bytes() for path in tmp_path.glob("[abc]")}) <= 1
    everything = sorted(path.read_bytes() for path in tmp_path.rglob("[abc]"))
    assert everything == [b"new"] * 3 + [b"old"] * 3
    assert "stopped" in (tmp_path / "UNFINISHED-replacement" / "README.txt").read_text()
    with pytest.warns(UserWarning, match="half replaced"):
        check_folder(tmp_path, ["other"], force=False)
    assert contents(tmp_path) == dict.fromkeys("abc", b"new")


@pytest.mark.parametrize("force", [True, False])
def test_of_two_runs_into_one_folder_the_second_waits(tmp_path, force):
    write_files(tmp_path, dict.fromkeys("abc", b"old"), force=False)
    with paused_run(tmp_path, "first", 3) as run, ThreadPoolExecutor() as pool:
        second = pool.submit(write_files, tmp_path, dict.fromkeys("abc", b"second"), force=force)
        is_waiting = not wait([second], timeout=0.3).done
        run.communicate("\n")
    assert is_waiting
    assert run.returncode == 0
    assert ("already exists" in str(second.exception())) != force
    assert contents(tmp_path) == dict.fromkeys("abc", b"second" if force else b"first")
