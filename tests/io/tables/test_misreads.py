"""Files that look like one table and are another."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from nlica import InputError, read_table
from nlica.io.tables import dialect, limits, text

RNG = np.random.default_rng(5)
VALUES = RNG.normal(50, 9, (30, 3)).round(2)
BODY = pd.DataFrame(VALUES).to_csv(index=False, header=False, lineterminator="\n")
WELLS = "".join(f"W{k},{line}\n" for k, line in enumerate(BODY.split()))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "between", [",,,\nRed,,,\nwell,a,b,c\n", "Red,,,\nwell,a,b,c\n", "\nRed,,,\n"]
)
def test_a_block_under_a_title_of_its_own_is_another_table(read, between):
    with pytest.raises(InputError, match=r"another table starts in row 3[34] \('Red'\)"):
        read(f"Blue,,,\nwell,a,b,c\n{WELLS}{between}{WELLS}")
    assert len(read(f"well,a,b,c\n{WELLS}\nW30,,,\nwell,a,b,c\n{WELLS}")) == 61


@pytest.mark.parametrize("names", ["load,strain,drift", "x,y,z", "Oil temp,Load (kN),p2"])
def test_a_preamble_as_wide_as_the_names_is_not_taken_for_them(read, names):
    content = f"Tester,Kim,Night\n{names}\n{BODY}"
    with pytest.raises(InputError, match="in row 1 or in row 2, so pass --header-row"):
        read(content)
    assert list(read(content, header_row=2)) == names.split(",")
    assert list(read(f"ch1,ch2,ch3\n{names}\n{BODY}")) == ["ch1", "ch2", "ch3"]


@pytest.mark.parametrize(
    "content",
    [
        "a\tb\n0.25\t4,125\n0.75\t7\n",
        "a\tb\n0.25\t4,125\n0.75\t7,375\n",
        'a,b\n0.25,"4,125"\n0.75,7\n',
        "a;b\n" + "0,25;0\n0,75;0\n" * 600 + "0,5;4.125\n",
    ],
    ids=["beside a small number", "alone", "quoted", "late"],
)
def test_another_column_is_no_evidence_of_thousands(read, content):
    with pytest.raises(InputError, match=r"column 'b' has '4[.,]125' in row"):
        read(content)


@pytest.mark.parametrize("content", ['a,b\n0.25,"4,125"\n', "a;b\n1.000,25;4.125\n"])
def test_thousands_need_no_evidence_of_their_own_in_a_file_that_has_separators(read, content):
    assert read(content)["b"].tolist() == [4125]


def test_thousands_that_a_column_shows_late_are_noted(read):
    table = read("a;b\n" + "0,25;0\n0,75;0\n" * 600 + "0,5;875\n0,5;4.125\n")
    assert table["b"].tolist()[-2:] == [875, 4125]
    assert "Read the point in 'b' as a separator of thousands." in table.attrs["notes"]


@pytest.mark.parametrize(
    "data", [{"rec": {"signal": VALUES, "rate": 50}}, {"rec": {"trials": [{"signal": VALUES}]}}]
)
def test_the_data_in_a_struct_wins_over_a_small_matrix(tmp_path, data):
    savemat(tmp_path / "run.mat", {"gains": np.eye(2), **data})
    np.testing.assert_array_equal(read_table(tmp_path / "run.mat"), VALUES)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"epochs": RNG.normal(size=(5, 9, 30))}, r"shape \(5, 9, 30\)"),
        ({"fast": RNG.normal(size=400), "slow": RNG.normal(size=100)}, "'fast' .*'slow'"),
        ({"channels": VALUES.T, "trigger": VALUES[:, 0]}, r"'channels' \(3, 30\), 'trigger'"),
    ],
)
def test_small_arrays_never_stand_in_for_the_data(tmp_path, arrays, cause):
    savemat(tmp_path / "run.mat", {"gains": np.eye(2), **arrays})
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "run.mat")


@pytest.mark.parametrize("saved", ["<v/>", "<v>0</v>", "<v>2.5</v>"])
def test_a_formula_needs_its_saved_value(tmp_path, saved):
    book = openpyxl.Workbook()
    book.active.append(["a", "b", "c", "ratio"])
    for k, row in enumerate(VALUES.tolist(), 2):
        book.active.append([*row, f"=A{k}/B{k}"])
    book.save(tmp_path / "draft.xlsx")
    path = tmp_path / "run.xlsx"
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(path, "w") as archive:
        for name in draft.namelist():
            archive.writestr(name, re.sub(r"<v ?/>|<v></v>", saved, draft.read(name).decode()))
    if "2.5" in saved:
        assert (read_table(path)["ratio"] == 2.5).all()
    else:
        with pytest.raises(InputError, match="the formula in D2 has no saved value"):
            read_table(path)


def test_merged_cells_above_the_names_name_their_groups(read):
    markers = ["ankle", "knee", "hip", "neck", "brow", "palm"]
    values = RNG.normal(size=(30, 12)).round(3)
    rows = "".join(f"{k},0,{','.join(map(str, row))}\n" for k, row in enumerate(values, 1))
    table = read(f",,{',,'.join(markers)},\nFrame,Sub Frame{',X,Y' * 6}\n{rows}")
    assert list(table) == [f"{marker} {axis}" for marker in markers for axis in "XY"]
    np.testing.assert_array_equal(table, values)


def test_a_run_of_years_names_the_columns(read):
    values = np.outer(RNG.integers(100, 90_000, 20), [9, 10, 12, 13, 15])
    lands = pd.Index([f"Land {chr(65 + k)}" for k in range(20)], name="Country")
    table = read(pd.DataFrame(values, lands, range(2011, 2016)).to_csv())
    assert list(table) == ["2011", "2012", "2013", "2014", "2015"]
    np.testing.assert_array_equal(table, values)


def test_settings_above_columns_without_names_are_a_preamble(read):
    values = np.tile(VALUES, 4)
    rows = "".join(" ".join(map(str, row)) + "\n" for row in values)
    np.testing.assert_array_equal(read(f"Harbour\n53.5 9.9 12 m\n{rows}"), values)


def test_labelled_numbers_among_the_notes_are_no_observation(read):
    rows = "".join(f"{400 + k / 2},{line}\n" for k, line in enumerate(BODY.split()))
    np.testing.assert_array_equal(read(f"nm,a,b,c\nScan,7,8,9\n[raw],\n{rows}"), VALUES)


@pytest.mark.parametrize("cell", ["∞", "-∞", "inf", "-Infinity"])
def test_an_infinity_is_a_gap(read, cell):
    table = read(f"a,b,c\n{BODY}1,{cell},2\n")
    np.testing.assert_array_equal(table, [*VALUES, [1, np.nan, 2]])
    assert table.attrs["notes"] == ["Took infinite values for gaps."]


@pytest.mark.parametrize("rows", ["inf,1,2\n" * 2, "\ninf,,\n", BODY * 700 + "1,∞,2\n"], ids=len)
def test_infinities_are_noted_wherever_they_stand(read, rows):
    table = read(f"a,b,c\n{BODY}{rows}{BODY}")
    assert not np.isinf(table).any(axis=None)
    assert table.attrs["notes"] == ["Took infinite values for gaps."]


def test_a_run_may_start_with_a_row_of_gaps_after_a_blank_line(read):
    warm, cold = ("".join(f"{run},{line}\n" for line in BODY.split()) for run in ("warm", "cold"))
    table = read(f"run,a,b,c\n{warm * 40}\ncold,,,\n{cold}")
    np.testing.assert_array_equal(table[1200:], [[np.nan] * 3, *VALUES])


@pytest.mark.parametrize("units", ["uS,NTU,PSU", "years,EUR,months", "lux,mT,mM", "knots,hours,mi"])
def test_everyday_units_are_no_rival_to_the_names(read, units):
    assert list(read(f"first,middle,last\n{units}\n{BODY}")) == ["first", "middle", "last"]


@pytest.mark.parametrize("names", ["°C,°F,½", "€,£,±", "T (°C),‰,“x”"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
def test_symbols_do_not_mislead_the_encoding(read, names, encoding):
    assert list(read(f"{names}\n1.5,2.5,3\n".encode(encoding))) == names.split(",")


def test_a_label_that_starts_with_a_line_break_is_no_blank_row(read):
    table = read(f'well,a,b,c\n{WELLS}"\nspare",1,2,3\n{WELLS}')
    np.testing.assert_array_equal(table, [*VALUES, [1, 2, 3], *VALUES])


def test_the_encoding_can_be_given(read):
    content = f"Напор,Поток,Угол\n{BODY}".encode("cp1251")
    assert list(read(content, encoding="cp1251")) == ["Напор", "Поток", "Угол"]
    with pytest.raises(InputError, match="'klingon' is no encoding"):
        read(content, encoding="klingon")


def test_a_late_letter_is_read_rightly_or_refused(read, monkeypatch):
    content = f"site,a,b,c\n{WELLS * 200}Köln,1,2,3\n".encode("cp1252")
    assert read(content).index[-1] == "Köln"
    with pytest.raises(InputError, match="name that with --encoding"):
        read(content, encoding="utf-8")
    monkeypatch.setattr(dialect, "SAMPLE_BYTES", 1000)
    with pytest.raises(InputError, match="name that with --encoding"):
        read(content)
    assert read(content, encoding="cp1252").index[-1] == "Köln"


@pytest.mark.parametrize(
    ("row", "first"), [("Bonn, Rhein;1,5;2", 1.5), ("a;b,1.5,2", 1.5), ('"a|b|c",1.5,2', 1.5)]
)
def test_a_mark_inside_a_label_is_no_delimiter(read, row, first):
    header = "site;x;y" if row.endswith(";2") else "site,x,y"
    assert read(f"{header}\n" + f"{row}\n" * 4).iloc[0].tolist() == [first, 2]


@pytest.mark.parametrize(
    "content",
    ["a,b\n" + "1.5,2\n0.5,3\n" * 1500, "a;b;spare\n" + "1;2;\n5;3;\n" * 1500],
    ids=["plain", "with an empty column and no decimals"],
)
def test_one_row_past_the_limit_is_refused_with_only_the_head_parsed(read, monkeypatch, content):
    def parse_head(grid, lines, first, request):
        assert first == 1
        return parse(grid, lines, first, request)

    parse = text.TextGrid._parse
    monkeypatch.setattr(text.TextGrid, "_parse", parse_head)
    monkeypatch.setattr(limits, "MAX_CELLS", 5999)
    with pytest.raises(InputError, match="more than 2,999 rows"):
        read(content)
