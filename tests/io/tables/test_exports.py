"""Files as instruments, loggers and survey tools write them, and in other formats."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from nlica import InputError, read_table

VALUES = np.random.default_rng(3).normal([20, 5, 0], [9, 2, 1], (40, 3)).round(2)
TABLE = pd.DataFrame(VALUES, columns=["inlet", "outlet", "tank"])
CSV = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
K = np.arange(len(VALUES))
DATED = "".join(f"2024-03-01 10:{k:02}:00,{line}\n" for k, line in enumerate(BODY.split()))
COUNTED = "".join(f"{k},{line},\n" for k, line in enumerate(BODY.split()))

EXPORTS = {
    "questions under the names": f"{HEADER}\nHow warm?,How cold?,How full?\n"
    '"{""Id"":""Q1""}","{""Id"":""Q2""}","{""Id"":""Q3""}"\n' + BODY,
    "rare units": f"{HEADER}\nmmHg,NTU,gal\n{BODY}",
    "units and processing": f"Rig 4,v2\nwhen,{HEADER}\nTS,degC,kPa,m\n,Min,Max,Avg\n{DATED}",
    "serial numbers": f"when,{HEADER}\nserial,7731,7732,7733\n{DATED}",
    "extremes on top": f"when,{HEADER}\nMinimum,-9,0,-3\nMaximum,50,12,4\n{DATED}",
    "extremes below": f"when,{HEADER}\n{DATED}Min,-9,0,-3\nMax,50,12,4\n",
    "a narrow preamble": f"Model,DL-2\nChannels,3\nRate,100\n***End***\n\n{CSV}",
    "a wide preamble": f"Bench,4,of,7,run,2,by,night\n{CSV}",
    "a title as wide as the table": f"Bench,Run,Night\n\n{CSV}",
    "an empty last column": f"Rate,100,100,\n\n{HEADER},Comment\n{BODY}".replace(",", "\t"),
    "settings beside the names": f"X,{HEADER},Start,Step,\nSequence,V,V,V,-0.003,2e-05\n{COUNTED}",
    "delimiters after the values only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "a delimiter after the names only": f"{HEADER},\n{BODY}",
    "an underline": f"{HEADER}\n---,---,---\n{BODY}",
    "tonnes and areas": f"{HEADER}\nt,m2,m3\n{BODY}",
    "percent comments": f"%Raw data\n%Rate = 250 Hz, 3 channels\n{CSV}",
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_is_the_table(table):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), TABLE, check_exact=True)


@pytest.mark.parametrize("form", EXPORTS)
def test_the_block_of_numbers_is_found_with_its_names(read, form):
    assert_is_the_table(read(EXPORTS[form]))


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Sample,Steel\nstrain,stress", ["strain", "stress"]),
        ("#Device,X100\nstrain,stress", ["strain", "stress"]),
        ("Temp,RH%\ndegC,percent", ["Temp", "RH%"]),
    ],
)
def test_a_setting_above_or_units_below_are_not_the_names(read, heading, names):
    assert list(read(f"{heading}\n1.5,2.5\n2.25,1.75\n0.5,3.5\n")) == names


def test_a_comment_can_be_given_as_the_header(read):
    assert_is_the_table(read(f"# {CSV.replace(',', ' ')}", header_row=1))


def test_a_first_observation_is_not_taken_for_units(read):
    labelled = "".join(f"S{k + 2},{line}\n" for k, line in enumerate(BODY.split()))
    with pytest.raises(InputError, match="'ND' in row 2"):
        read(f"sample,{HEADER}\nS1,ND,ND,3.5\n{labelled}")
    assert len(read(f"when,{HEADER}\n2024-02-29 10:00:00,-,-,-\n{DATED}")) == len(TABLE) + 1


def test_a_log_that_starts_again_with_another_channel_is_refused(read):
    with pytest.raises(InputError, match="another table starts in row 62"):
        read("inlet,outlet\n" + "1.5,2.5\n" * 60 + CSV + BODY * 3)


@pytest.mark.parametrize("values", [[*range(0, 50, 5), 100], [*range(20, 50)] * 5])
def test_a_swept_setting_is_no_counter(read, values):
    rows = "".join(f"{value},{np.sin(k):.3f}\n" for k, value in enumerate(values))
    assert list(read(f"dose,response\n{rows}")) == ["dose", "response"]


def test_names_that_repeat_are_joined_to_the_next_row(read):
    table = read(f"left,left,right\nx,y,x\n{BODY}")
    assert list(table) == ["left x", "left y", "right"]
    merged = read(",left,,right,\nt,x,y,x,y\n" + COUNTED.replace(",\n", ",1.5\n"))
    assert list(merged) == ["left x", "left y", "right x", "right y"]
    np.testing.assert_array_equal(table, VALUES)


def test_names_that_repeat_are_numbered_and_excluded_together(read):
    assert list(read(f"spare,tank,spare\n{BODY}")) == ["spare (1)", "tank", "spare (2)"]
    np.testing.assert_array_equal(
        read(f"spare,tank,spare\n{BODY}", exclude="spare"), VALUES[:, 1:2]
    )


def test_the_rows_can_be_given(read):
    content = f"a,b,c\n{HEADER}\n1,2,3\n{BODY}"
    assert_is_the_table(read(content, header_row=2, first_row=4))
    assert len(read(content, header_row=2)) == len(VALUES) + 1
    assert_is_the_table(read("words\n" * 1500 + CSV, header_row=1501))
    with pytest.raises(InputError, match="--first-row"):
        read("words\n" * 1500 + CSV)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"header_row": 0}, "count from 1"),
        ({"header_row": 3, "first_row": 2}, "header comes first"),
        ({"first_row": 99}, "ends above row 99"),
    ],
)
def test_rows_that_cannot_be_meant_are_refused(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(CSV, **rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"packet": K % 32},
        {"year": 2020 + 0 * K, "month": 1 + 0 * K, "day": 1 + K // 24, "hour": K % 24},
        {"START": 202001010030 + K // 2 * 100 + K % 2 * 15},
        {"x": np.delete(np.arange(41), 17) / 4},
    ],
    ids=["a counter that wraps", "a split date", "a compact date", "a clock that skips"],
)
def test_counters_and_dates_are_no_variables(read, columns):
    table = read(pd.DataFrame(columns).join(TABLE).to_csv(index=False))
    assert table.index.names == list(columns)
    assert_is_the_table(table)


def test_a_code_for_gaps_is_pointed_out(read):
    coded = TABLE.mask((K % 4 == 0)[:, None] & [True, False, True], -200).to_csv(index=False)
    assert "-200 fills 20 cells" in read(coded).attrs["notes"][-1]
    assert not read(coded, missing=-200).attrs["notes"]
    assert not read(TABLE.clip(lower=0).to_csv(index=False)).attrs["notes"]


def test_a_spreadsheet_s_errors_are_gaps(read):
    np.testing.assert_array_equal(read(CSV + "#NULL!,1,#DIV/0!\n")[-1:], [[np.nan, 1, np.nan]])


def test_an_exponent_rules_out_thousands(read):
    np.testing.assert_array_equal(read("a;b\n5.510E-01;2.250E+00\n"), [[0.551, 2.25]])


@pytest.mark.parametrize("encoding", ["cp850", "cp437", "cp1250", "cp1251", "mac_roman"])
def test_any_one_byte_encoding_gives_the_numbers(read, encoding):
    names = "Давление,Поток,Ђ" if encoding == "cp1251" else "Füllstand,Höhe,Größe"
    table = read(f"{names}\n{BODY}".encode(encoding))
    np.testing.assert_array_equal(table, VALUES)
    assert encoding != "cp850" or list(table) == names.split(",")


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_compressed_text(read, compress):
    assert_is_the_table(read(compress(CSV.encode())))


def test_a_zip_of_one_table_or_of_several(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "runs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("may.csv", CSV)
        archive.writestr("__MACOSX/._may.csv", "\0")
    assert_is_the_table(read_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("june.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    assert_is_the_table(read_table(path, sheet="may.csv"))


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [list(TABLE), *VALUES.tolist()]:
        book.active.append(row)
    return book


def test_a_hidden_sheet_is_passed_over(book, tmp_path):
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.worksheets[1]["A2"] = 999
    book.save(tmp_path / "run.xlsx")
    assert_is_the_table(read_table(tmp_path / "run.xlsx"))


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(book, tmp_path):
    book.create_sheet("notes")["XFD5000"] = "x"
    book.save(tmp_path / "run.xlsx")
    with pytest.raises(InputError, match="column XFD and row 5000"):
        read_table(tmp_path / "run.xlsx", sheet="notes")
    assert_is_the_table(read_table(tmp_path / "run.xlsx", sheet=book.active.title))


def test_an_endless_line_is_refused_without_reading_to_its_end(read):
    never_ends = gzip.compress(b"1," * 16_000_000)[:-20]
    with pytest.raises(InputError, match="a line of more than 1,000,000 characters"):
        read(never_ends)


@pytest.mark.parametrize("save", [lambda file, arrays: np.savez(file, **arrays), savemat])
def test_a_bundle_gives_its_matrix_or_its_vectors(tmp_path, save):
    with (path := tmp_path / "run").open("wb") as file:
        save(file, {"readings": VALUES, "rate": 100.0})
    np.testing.assert_array_equal(read_table(path), VALUES)
    with path.open("wb") as file:
        save(file, {name: TABLE[name].to_numpy() for name in TABLE})
    assert_is_the_table(read_table(path))
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, version):
    TABLE.to_stata(tmp_path / "run.dta", write_index=False, version=version)
    assert_is_the_table(read_table(tmp_path / "run.dta"))


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        (b"0".ljust(168) + b"01.02.2410.00.00", "EDF.*MNE"),
        (b"\x89HDF\r\n\x1a\n", "HDF5.*h5py"),
        (b"MATLAB 7.3 MAT-file", "7.3.*-v7"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS.*CSV"),
    ],
)
def test_a_format_that_is_not_read_is_named(read, start, advice):
    with pytest.raises(InputError, match=advice):
        read(start + bytes(300))
