"""What would take a blind guess is refused, with its place and cause."""

import numpy as np
import pytest

from nlica import InputError, read_table
from nlica.io.tables import limits, reader
from nlica.io.tables.notation import Notation
from nlica.io.tables.read import read_blocks

VALUES = np.random.default_rng(0).normal(5, 3, (20, 2)).round(2)
ROWS = "".join(f"{a},{b}\n" for a, b in VALUES)
TABLE = "a,b\n" + ROWS
LONG = "a,b\n" + ROWS * 75  # past the rows from which the layout is decided
LABELLED = "site,a,b\n" + "".join(f"s{k},{a},{b}\n" for k, (a, b) in enumerate(VALUES))

CAUSES = [
    ("", "it is empty"),
    ("a,b\n", "no rows"),
    ("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
    (TABLE.replace(".", ","), "row 1 names 2 of the columns but row 2 has 4"),
    (TABLE + "3\n" + ROWS, "2 columns but row 22, .* has 1"),
    (LONG + "3\n" + ROWS, "2 columns but row 1502, .* has 1"),
    (LONG + "1,2,3\n" + ROWS, "2 columns but row 1502, .* has more"),
    ("a,b\n1,err\n" + ROWS, "column 'b' has 'err' in row 2,"),
    (LONG + "\n# pause\n1,off\n", "column 'b' has 'off' in row 1504,.*--missing"),
    (LONG + "1,True\n", "column 'b' has 'True' in row 1502,"),
    (TABLE + "2024_01,4\n", "column 'a' has '2024_01' in row 22,"),
    (TABLE + '"1,500",4\n', "'1,500' in row 22, but the decimal mark of the table is a point"),
    ("a,b\n" + "off,1\noff,2\n" * 750 + ROWS, "column 'a' holds words, but .* in row 1502"),
    ("a,b\n12%,1\n3.5%,2\n", "'12%' in row 2, .*without units or symbols"),
    ("a,b\n$12,1\n$3,2\n", r"'\$12' in row 2, .*without units or symbols"),
    ("a,b\n12kg,1\n3kg,2\n", "'12kg' in row 2, .*without units or symbols"),
    ('a,b\n"1,500",1\n"2,750",2\n', "'1,500' in row 2, .*thousands or decimals"),
    ("a\tb\n987\t1\n1.204\t2\n", "'1.204' in row 3, .*thousands or decimals"),
    ("a;b\n987;1\n1,204;2\n", "'1,204' in row 3, .*thousands or decimals"),
    (LABELLED + '"s,1,2\nt,3,4\n', "quotation mark in row 22 is never closed"),
    (LABELLED + '",1,2\n",3,4\ns,5,6\n', "quotation mark in row 22 is never closed"),
    (LABELLED + "Total,1,2\n", r"row 22 is a summary \('Total'\)"),
    (TABLE + "{},{}\n".format(*VALUES.sum(axis=0)), "row 22 holds the totals"),
    ("land,2001,2002\nChad,3000,950\nPeru,80,4000\n", "row 1 could hold either column names"),
    ("1,2,3,5,6,7,8,9\n" + "9,1,8,2,7,3,6,4\n1,9,2,8,3,7,4,6\n", "row 1 could hold either"),
]


@pytest.mark.parametrize(("content", "cause"), CAUSES, ids=[cause for _, cause in CAUSES])
def test_a_doubtful_file_is_refused_whole_or_in_blocks(tmp_path, monkeypatch, content, cause):
    (tmp_path / "table.csv").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_table(tmp_path / "table.csv")
    monkeypatch.setattr(reader, "BLOCK_ROWS", 150)
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        list(read_blocks(tmp_path / "table.csv"))


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "table.npy", np.array([[{}, {}]]))
    with pytest.raises(InputError, match="Python objects"):
        read_table(tmp_path / "table.npy")


@pytest.mark.parametrize(
    ("width", "cause"), [(2_001, "2,001 variables, .* is 2,000"), (20_001, "20,001 columns")]
)
def test_too_many_columns(tmp_path, width, cause):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).normal(size=(3, width)))
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "wide.npy")


def test_the_row_limit_is_exact_and_does_not_bind_blocks(tmp_path, monkeypatch):
    (tmp_path / "long.csv").write_text(LONG)
    monkeypatch.setattr(limits, "MAX_CELLS", 3000)
    assert len(read_table(tmp_path / "long.csv")) == 1500
    monkeypatch.setattr(limits, "MAX_CELLS", 2999)
    with pytest.raises(InputError, match="more than 1,499 rows, the limit for 2 variables"):
        read_table(tmp_path / "long.csv")
    assert sum(map(len, read_blocks(tmp_path / "long.csv"))) == 1500


def test_far_too_many_rows_are_refused_before_any_is_converted(tmp_path, monkeypatch):
    (tmp_path / "long.csv").write_text(LONG)
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    monkeypatch.delattr(Notation, "convert")
    with pytest.raises(InputError, match="more than 100 rows"):
        read_table(tmp_path / "long.csv")
