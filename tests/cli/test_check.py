import numpy as np
import pandas as pd
import pytest

from nlica.cli import main
from nlica.io.tables.supports import read_support

SUPPORT = pd.DataFrame({"load": [1, 1, 1], "wear": [0, 1, 1]}, index=["rpm", "°C", "a, [b]"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "support.csv"


@pytest.mark.parametrize("dtype", [int, float, bool])
@pytest.mark.parametrize("corner", ["variable", None])
def test_reads_what_pandas_writes(path, dtype, corner):
    SUPPORT.astype(dtype).to_csv(path, index_label=corner, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(read_support(path), SUPPORT.astype(float))


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")]
)
def test_reads_what_a_spreadsheet_saves(path, delimiter, encoding):
    SUPPORT.to_csv(path, sep=delimiter, encoding=encoding)
    pd.testing.assert_frame_equal(read_support(path), SUPPORT.astype(float))


def test_reads_a_workbook(tmp_path):
    SUPPORT.to_excel(tmp_path / "support.xlsx")
    pd.testing.assert_frame_equal(read_support(tmp_path / "support.xlsx"), SUPPORT.astype(float))


def test_a_guarded_name_is_read_as_it_was_typed(path):
    path.write_text("variable,a\n'=1+1,1\n'-x,0\n")
    assert list(read_support(path).index) == ["=1+1", "-x"]


def test_a_gap_can_stand_for_unknown(path):
    path.write_text("variable,a,b\nx, 1 ,\n\ny,0,1\n")
    np.testing.assert_array_equal(read_support(path, allow_unknown=True), [[1, np.nan], [0, 1]])


def test_prints_each_verdict_in_the_files_names(path, capsys):
    SUPPORT.to_csv(path, index_label="variable")
    main(["check", str(path)])
    out, err = capsys.readouterr()
    assert "The support alone identifies 0 of 2 sources" in out
    assert "Measure 2 more variables driven by wear but not by load." in out
    assert "load and wear are a group" in out
    assert "The intersection condition fails.\n  wear cannot be told apart from load" in out
    assert "load is the only source that drives rpm." in out
    assert "The rank-overlap condition fails." in out
    assert "load and wear differ only in rpm" in out
    assert "The full-rank condition holds." in out
    assert not err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "a line for each variable"),
        (b"variable\nx\n", "must name the sources"),
        (b"x,1,0\ny,0,1\n", "first line must name the sources"),
        (b"a,b\n1,0\n0,1\n", "first column must name the variables"),
        (b"variable,a,a\nx,1,0\n", "2 sources are named 'a'"),
        (b"variable,a\nx,1\nx,0\n", "2 variables are named 'x'"),
        (b"variable,a,\nx,1,0\n", "source 2 has no name"),
        (b"variable,a,b\nx,1\n", "that of 'x' has 2"),
        (b"variable,a,b\nx,1,\n", "'x' has a gap under 'b'"),
        (b"variable,a,b\nx,0.93,0\n", "'x' has '0.93' under 'a'"),
    ],
)
def test_a_bad_file_gets_one_sentence(path, capsys, content, cause):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SystemExit, match="1"):
        main(["check", str(path)])
    out, err = capsys.readouterr()
    assert cause in err
    assert (out, err.count("\n")) == ("", 1)
