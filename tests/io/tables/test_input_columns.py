"""Columns that are named as inputs."""

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.io.tables.read import read_blocks


@pytest.fixture
def written(tmp_path):
    def write(name, cells):
        values = np.random.default_rng(0).normal(size=(len(cells), 2))
        lines = [f"{a:.4f};{cell};{b:.4f}" for cell, (a, b) in zip(cells, values, strict=True)]
        text = "\n".join([f"a;{name};b", *lines]).replace(".", ",")
        (path := tmp_path / "rig.csv").write_text(text)
        return path

    return write


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("lot", ["A", "B"] * 8),
        ("lot", ["01", "1"] * 8),
        ("lot", ["2024-03", "2024-04"] * 8),
        ("batch", ["1", "2"] * 8),
        ("lot", ["1", "2"] * 600 + ["2b"]),
    ],
)
def test_labels_are_kept_as_typed_and_are_no_clock(written, name, cells):
    table = nlica.read_table(written(name, cells), inputs=name)
    assert list(table) == ["a", name, "b"]
    assert table[name].dtype == "category"
    assert table[name].tolist() == cells
    assert isinstance(table.index, pd.RangeIndex)
    assert not table.attrs["set_aside"]


@pytest.mark.parametrize("name", ["heat", "step", "time"])
def test_a_counter_or_a_clock_is_kept_as_numbers(written, name):
    table = nlica.read_table(written(name, list(map(str, range(20)))), inputs=[name])
    assert table[name].tolist() == list(range(20))
    assert (table.index.name == name) == (name == "time")


def test_gaps_and_decimal_commas_are_those_of_any_column(written):
    gaps = ["", "NA", "-99"]
    numbers = nlica.read_table(written("heat", ["1.5", "2", *gaps]), inputs="heat", missing=-99)
    np.testing.assert_array_equal(numbers.heat, [1.5, 2, np.nan, np.nan, np.nan])
    words = nlica.read_table(written("lot", ["'=A", "B", *gaps]), inputs="lot", missing=-99)
    assert words.lot.tolist()[:2] == ["=A", "B"]
    assert words.lot.isna().sum() == 3


def test_an_identifier_makes_words_of_numbers_and_columns_need_not_list_an_input(written):
    path = written("lot", ["7", "3"] * 8)
    assert nlica.read_table(path, inputs="lot").lot.dtype == float
    table = nlica.read_table(path, inputs="lot", ids="lot", columns="b")
    assert list(table) == ["b", "lot"]
    assert table.lot.tolist() == table.index.tolist() == ["7", "3"] * 8


def test_a_models_levels_decide_for_every_block(written, monkeypatch):
    monkeypatch.setattr("nlica.io.tables.reader.BLOCK_ROWS", 40)
    cells = ["1"] * 100 + ["01", "None", "1"]
    levels = {0: ["01", "1", "None"]}
    blocks = list(read_blocks(written("lot", cells), columns=["lot", "a"], levels=levels))
    assert len(blocks) > 2
    assert pd.concat(blocks).lot.tolist() == cells


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "heat"}, "'heat' has 'error' in row 32"),
        ({"inputs": "cold"}, "no column 'cold'"),
        ({"inputs": "heat", "exclude": "heat"}, "'heat' is an input"),
    ],
)
def test_refusals(written, options, message):
    with pytest.raises(nlica.InputError, match=message):
        nlica.read_table(written("heat", [*(f"{k}.5" for k in range(30)), "error"]), **options)
