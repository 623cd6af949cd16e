"""Which columns are fitted, and what the user is told."""

import numpy as np
import pandas as pd
import pytest

from nlica import InputError, read_table
from nlica.cli.reading import ReadOptions, describe
from nlica.io.results.csv_output import render_csv

RNG = np.random.default_rng(0)
K = np.arange(30)
JITTERED = (K * 60 + RNG.integers(0, 9, 30)).tolist()
SHUFFLED = RNG.permutation(JITTERED).tolist()
READINGS = {name: RNG.integers(-50, 50, 30) + 0.5 for name in "ab"}


@pytest.fixture
def save(tmp_path):
    def save(first_columns):
        pd.DataFrame(first_columns | READINGS).to_csv(tmp_path / "run.csv", index=False)
        return tmp_path / "run.csv"

    return save


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("site", ["Nice", "NA", "", "None", "St Ives, UK"] * 6, "text"),
        ("when", [f"{k + 1:02}.01.2024" for k in K], "a date or time"),
        ("Unnamed: 0", K, "a saved index"),
        ("k", K + 1, "a row number"),
        ("subject_id", [9007199254740993 + k for k in SHUFFLED], "an ID"),
        ("zip", [f"{k:05}" for k in SHUFFLED], "a code with leading zeros"),
        ("Time (s)", [f"{k / 10:.3f}" for k in JITTERED], "a time"),
        ("TimeMs", JITTERED, "a time"),
        ("time", JITTERED[::-1], "a time"),
        ("timestamp", SHUFFLED, "a time"),
        ("x", [f"{k / 4:.2f}" for k in K], "rises in equal steps, like a clock"),
    ],
)
def test_an_identifier_reaches_the_output_as_typed(save, name, cells, reason):
    path = save({name: cells})
    table = read_table(path)
    assert list(table) == ["a", "b"]
    assert table.attrs["set_aside"] == {name: reason}
    assert render_csv(table).decode().splitlines() == path.read_text().splitlines()


@pytest.mark.parametrize(
    ("name", "cells"),
    [("wear", JITTERED), ("time", SHUFFLED), ("Id", np.divide(SHUFFLED, 7)), ("grid", SHUFFLED)],
)
def test_a_measurement_that_resembles_an_identifier_is_fitted(save, name, cells):
    table = read_table(save({name: cells}))
    np.testing.assert_array_equal(table[name], cells)
    assert any("--id" in note for note in table.attrs["notes"]) == (name == "wear")


def test_the_options_override_the_choice(save):
    path = save({"time": K, "site": ["Nice"] * 30, "lot": SHUFFLED})
    table = read_table(path, **ReadOptions(id=("lot",), exclude=("site,a",)).keywords())
    assert (table.index.names, list(table)) == (["time", "lot"], ["b"])
    table = read_table(path, columns=["b", "time"])
    assert (table.index.names, list(table)) == (["site"], ["b", "time"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": ["a", "y", "z"]}, "no columns 'y', 'z'"),
        ({"columns": ["a", "y, z"]}, r"no column 'y, z' \(it has"),
        ({"columns": ["b, z"]}, r"no column 'b, z' or 'z' \(it has"),
        ({"ids": "a", "exclude": "a"}, "'a' can be in only one of"),
        ({"exclude": "a,b"}, "no column is left"),
        ({"sheet": 1}, "not a workbook"),
    ],
)
def test_options_that_do_not_fit_are_refused(save, options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save({}), **options)


def test_says_what_was_read(save):
    path = save({"time": K, "site": ["Nice"] * 30, "note": ["ok"] * 30, "spare": [""] * 30})
    path.write_text("Rig 7\n" + path.read_text() + "# paused\n")
    assert describe(read_table(path)) == [
        "Read 30 rows of 2 variables.",
        "Set aside 'time': a time.",
        "Set aside 'site', 'note': text.",
        "Set aside 'spare': empty.",
        "Skipped row 1 ('Rig 7') above the column names.",
        "Skipped row 33 ('# paused') as a comment, like any other that starts with '# '.",
    ]
