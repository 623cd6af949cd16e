import errno
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nlica import InputError
from nlica.io.folders import check_folder, write_files
from nlica.io.tables import read_table


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@given(
    values=arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_pandas_writes_is_read_exactly(tmp_path_factory, values, encoding, newline):
    table = pd.DataFrame(values, columns=["°C", 'flow, "in"', "NA"])
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    table.to_csv(path, index=False, encoding=encoding, lineterminator=newline)
    pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)


def test_spaces_and_blank_lines_are_ignored(tmp_path):
    (tmp_path / "table.csv").write_text("\na, b\n1, 2\n\n3, 4\n\n")
    assert read_table(tmp_path / "table.csv").to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"a,b\n", "no rows"),
        (b"1.5,2\n3,4\n", "column 1 starts with the number 1.5"),
        (b"NA,2\n3,4\n", "column 2 starts with the number 2"),
        (b"a;b\n1,5;2,5\n", "separated by commas"),
        (b"a\tb\n1\t2\n", "separated by commas"),
        (b",a,b\n0,1,2\n", "column 1 has no name"),
        (b"a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        (b"a,b\n1,2,3\n4,5,6\n", "2 column names but line 2 has 3"),
        (b"a,b\n1,2\n\n3\n", "2 column names but line 4 has 1"),
        (b"a,b\n1,2\n-inf,4\n", "column 'a' has '-inf', not a finite number, on line 3"),
        (b"a,b\n1,NaN\n", "column 'b' has 'NaN'"),
        (b"a,b\n1,off\n", "column 'b' has 'off'"),
        (b"a,b\n2024_01,1\n", "column 'a' has '2024_01'"),
        (b'a,b\n"1,500",1\n', "column 'a' has '1,500'"),
        (b'a,b\n1,"2\n', "not a CSV file"),
        ("°C,b\n1,2\n".encode("cp1252"), "UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-8"),
        (b"a,t\n" + b"".join(b"%d,%.1f\n" % (k * k, k / 10) for k in range(20)), "'t' rises"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_table(tmp_path / "table.csv")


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
