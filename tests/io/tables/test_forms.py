"""One table, saved in many ways, must always read the same."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nlica import InputError, read_table
from nlica.io.guard import guard, unguard
from nlica.io.tables import reader
from nlica.io.tables.read import read_blocks

VALUES = np.random.default_rng(0).normal([20, 2000, 0], [9, 900, 1], (30, 3)).round(2)
TABLE = pd.DataFrame(VALUES, columns=["température", "flow", "tilt"])
CSV = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = str.maketrans(",.", ";,")
GROUPED = TABLE.to_csv(index=False, float_format="{:,.2f}".format)

TEXTS = {
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.strip(),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "aligned": TABLE.to_string(index=False),
    "spaces after commas": CSV.replace(",", ", "),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.translate(EUROPEAN),
    "decimal commas and spaces": CSV.replace(",", " ").replace(".", ","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "thousands": GROUPED,
    "european thousands": TABLE.to_csv(index=False, sep=";", float_format="{:,.2f}".format)
    .translate(str.maketrans(",.", ".,")),
    "fortran": TABLE.to_csv(index=False, float_format="%.6E").replace("E", "D"),
    "minus sign": CSV.replace("-", "\u2212"),
    "declared separator": "sep=;\n" + CSV.translate(EUROPEAN),
    "title": "Rig 7, run 2\n\n" + CSV,
    "padded title": "Rig 7,,\nRate,100,\n,,\n" + CSV,
    "comments": f'# a 5" pipe\n# gain, 2\n{HEADER}\n# started\n{BODY}# end\n',
    "commented header": "# " + CSV,
    "units": f"{HEADER}\n°C,l/min,deg\n{BODY}",
    "units in words": f"{HEADER}\ncelsius,litres,degrees\n{BODY}",
    "units as dashes": f"{HEADER}\n-,-,-\n{BODY}",
    "blank rows": CSV.replace("\n", "\n\n,,\n", 5),
    "trailing commas": CSV.replace("\n", ",\n"),
    "repeated header": CSV.replace("\n", f"\n{HEADER}\n", 4),
}  # fmt: skip
FILES = {name: content.encode() for name, content in TEXTS.items()}
FILES |= {name: CSV.encode(name) for name in ("utf-8-sig", "cp1252", "utf-16", "utf-16-be")}
FILES["gzip"] = gzip.compress(CSV.encode())


@pytest.mark.parametrize("form", FILES)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "RUN.CSV").write_bytes(FILES[form])
    pd.testing.assert_frame_equal(read_table(tmp_path / "RUN.CSV"), TABLE, check_exact=True)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_workbook_with_a_title_and_notes(tmp_path, suffix):
    path = tmp_path / f"run.{suffix}"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Measured on rig 7"]]).to_excel(book, sheet_name="Notes", header=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    table = read_table(path)
    pd.testing.assert_frame_equal(table, TABLE)
    assert table.attrs["notes"] == ["Read the sheet 'Data', one of 2."]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = tmp_path / "runs.xlsx"
    with pd.ExcelWriter(path) as book:
        TABLE.to_excel(book, sheet_name="May", index=False)
        (-TABLE).to_excel(book, sheet_name="June", index=False)
    for sheet in ("June", 2, "2"):
        pd.testing.assert_frame_equal(read_table(path, sheet=sheet), -TABLE)
    with pytest.raises(InputError, match=r"'May', 'June' could each be the table.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'July', only 'May', 'June'"):
        read_table(path, sheet="July")


def test_parquet_keeps_its_index_aside(tmp_path):
    TABLE.set_axis(pd.Index(np.arange(30) ** 2, name="k")).to_parquet(tmp_path / "run.parquet")
    table = read_table(tmp_path / "run.parquet")
    np.testing.assert_array_equal(table, VALUES)
    assert list(table.index) == [str(k * k) for k in range(30)]


@pytest.mark.parametrize("save", [np.save, np.savetxt])
def test_columns_without_names_lose_no_row(tmp_path, save):
    save(tmp_path / "run.npy", VALUES)
    expected = pd.DataFrame(VALUES, columns=["x0", "x1", "x2"])
    pd.testing.assert_frame_equal(read_table(tmp_path / "run.npy"), expected)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "csv.gz"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    path = tmp_path / f"run.{suffix}"
    save = {"xlsx": TABLE.to_excel, "parquet": TABLE.to_parquet, "csv.gz": TABLE.to_csv}
    save.get(suffix, lambda path: np.save(path, VALUES))(path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=r"run\..*(damaged|cut short)"):
        read_table(path)


@pytest.mark.parametrize(
    "names", [["400", "410", "425"], ["0", "1", "2"], ["400 nm", "410 nm", "425 nm"]]
)
@pytest.mark.parametrize("label", [None, "", "sample"])
def test_names_may_be_numbers(tmp_path, names, label):
    # Below a label, the names are told from values even if they are in the values' range.
    values = VALUES / 1000 if label is None else np.random.default_rng(1).integers(0, 900, (30, 3))
    table = pd.DataFrame(values, [f"s{k}" for k in range(30)], names).rename_axis(label)
    table.to_csv(tmp_path / "spectra.csv", index=label is not None)
    read = read_table(tmp_path / "spectra.csv")
    assert list(read) == names
    np.testing.assert_array_equal(read, values)


def test_a_repeated_header_of_numbers_is_no_observation(tmp_path):
    (tmp_path / "run.csv").write_text(f"91000,92000,93000\n{BODY * 40}" * 2)
    table = read_table(tmp_path / "run.csv")
    np.testing.assert_array_equal(table, np.tile(VALUES, (80, 1)))
    assert "Skipped the rows that repeat the header." in table.attrs["notes"]


@pytest.mark.parametrize("delimiter", [";", "\t"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_the_decimal_mark_may_first_show_far_down(tmp_path, delimiter, decimal):
    body = BODY.replace(",", delimiter).replace(".", decimal)
    idle = "a;b;c\n" + "0;0;0\n" * 1500
    (tmp_path / "run.csv").write_text(idle.replace(";", delimiter) + body)
    np.testing.assert_array_equal(read_table(tmp_path / "run.csv")[1500:], VALUES)


def test_a_sensor_may_come_on_far_down(tmp_path):
    (tmp_path / "run.csv").write_text("a,b,c\n" + "1,,2\n2,,1\n" * 750 + BODY)
    table = read_table(tmp_path / "run.csv")
    np.testing.assert_array_equal(table["b"], [np.nan] * 1500 + list(VALUES[:, 1]))


def test_the_spellings_of_a_gap(tmp_path):
    gaps = ["", "NA", "n/a", "#N/A", "NULL", "?", "-", ".", "-99", "-99,00", "off"]
    (tmp_path / "run.csv").write_text(CSV.translate(EUROPEAN) + "".join(f"1;{x};2\n" for x in gaps))
    table = read_table(tmp_path / "run.csv", missing=[-99, "off"])
    np.testing.assert_array_equal(table, np.vstack([VALUES, [[1, np.nan, 2]] * len(gaps)]))


@given(values=arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_every_float_is_read_exactly(tmp_path_factory, values):
    table = pd.DataFrame(values, columns=["°C", 'flow, "in"', "NA"])
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    table.to_csv(path, index=False)
    pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)


LABELS = ["007", "NA", "", "=1+1", "'=x", "a, b; c", 'a 5" pipe', "two\nlines", "Köln", "#3", "1e3"]


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(12, 40), st.integers(2, 6)),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    preamble=st.sampled_from(["", "Rig 7\n\n", "# rig 7\n"]),
    label_place=st.integers(0, 2),
    block_rows=st.integers(3, 50),
)
def test_any_mix_of_habits_reads_the_same_whole_or_in_blocks(
    tmp_path_factory, seed, shape, delimiter, decimal, quoting, newline, encoding, preamble,
    label_place, block_rows,
):  # fmt: skip
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=shape) * 10.0 ** rng.integers(0, 5, shape[1])).round(2)
    values[:, 1:][rng.random((shape[0], shape[1] - 1)) < 0.1] = np.nan
    labels = [str(rng.choice(LABELS)) if k % 3 == 0 else f"s{k}" for k in range(shape[0])]
    names = [f"débit {k}" for k in range(shape[1])]
    rows = [[str(x).replace(".", decimal).replace("nan", "") for x in row] for row in values]
    content = io.StringIO()
    writer = csv.writer(content, delimiter=delimiter, quoting=quoting, lineterminator=newline)
    for label, row in zip(["site", *labels], [names, *rows], strict=True):
        writer.writerow([*row[:label_place], guard(label), *row[label_place:]])
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    path.write_bytes((preamble + content.getvalue()).encode(encoding))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_ROWS", block_rows)
        whole, blocks = read_table(path), list(read_blocks(path))
    expected = pd.DataFrame(values, pd.Index(labels, name="site"), names)
    pd.testing.assert_frame_equal(whole, expected, check_exact=True)
    pd.testing.assert_frame_equal(pd.concat(blocks), expected, check_exact=True)
    assert max(map(len, blocks)) <= block_rows


@given(st.text("'=+-@\t a1.", max_size=5))
def test_the_guard_can_be_undone(cell):
    assert unguard(guard(cell)) == cell
    assert not guard(cell).lstrip(" ").startswith(("=", "@", "+a", "-a"))
