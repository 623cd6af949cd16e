import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path

import pytest

from nlica import InputError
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
