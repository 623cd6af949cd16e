import re
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from nlica import datasets
from nlica.cli import main
from nlica.cli.simulate import Kind


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulate(arguments):
    main(f"simulate {arguments} --out out".split())


def test_the_files_hold_what_the_generator_returns(capsys):
    simulate("sparse -n 3 --n-variables 7 --n-rows 50 --noise 0.1 --seed 5")
    expected = datasets.make_sparse_mixture(3, 7, n_rows=50, noise=0.1, random_state=5)
    table = pd.read_csv("out/data.csv")
    sources = pd.read_csv("out/sources.csv")
    support = pd.read_csv("out/support.csv", index_col="variable")
    np.testing.assert_allclose(table, expected.table, rtol=1e-12)
    np.testing.assert_allclose(sources, expected.sources, rtol=1e-12)
    np.testing.assert_array_equal(support, expected.support)
    assert list(support.index) == list(table.columns)
    assert list(support.columns) == list(sources.columns) == ["s1", "s2", "s3"]
    assert "50 rows of 7 variables from 3 sources" in capsys.readouterr().out


def test_every_generator_is_offered_and_runs_on_its_defaults():
    tables = set()
    for kind in get_args(Kind):
        simulate(f"{kind} --n-rows 5 --force")
        assert len(pd.read_csv("out/data.csv")) == 5
        tables.add(Path("out/data.csv").read_text())
    assert len(tables) == sum(name.startswith("make_") for name in datasets.__all__)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("polar -n 2", "--n-sources does not apply"),
        ("moebius --noise 0", "--noise does not apply"),
        ("triangles --n-variables 9", "--n-variables does not apply"),
        ("linear -n 5 --n-variables 4", "--n-variables must be a whole number of at least 5"),
        ("sparse --n-rows 0", "--n-rows must be"),
        ("sparse --noise nan", "--noise must be"),
        ("flow -n 1", "--n-sources must be"),
        ("spiral", "spiral"),
    ],
)
def test_a_mistake_gets_one_sentence_and_writes_nothing(arguments, cause, capsys):
    with pytest.raises(SystemExit) as stopped:
        simulate(arguments)
    assert stopped.value.code
    assert re.fullmatch(f"error: .*{cause}.*\n", capsys.readouterr().err)
    assert not Path("out").exists()


def test_earlier_files_are_kept_unless_forced(capsys):
    Path("out").mkdir()
    Path("out/data.csv").write_text("mine")
    with pytest.raises(SystemExit):
        simulate("polar --n-rows 5")
    assert "--force" in capsys.readouterr().err
    assert Path("out/data.csv").read_text() == "mine"
