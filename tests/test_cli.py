import json
import os
import re
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import platformdirs
import pytest

import nlica
from nlica.cli import main
from nlica.cli.model import enable_compilation_cache

ESTIMATOR = "nlica.estimators.sparse.SparseICA"
CACHE = "JAX_COMPILATION_CACHE_DIR"
FIT = "fit table.csv -n 3 --out out"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """Work in a folder that holds table.csv, and keep out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(CACHE, "")
    values = nlica.datasets.make_sparse_mixture(3, 6, n_rows=300, noise=0.05, random_state=0).table
    table = pd.DataFrame(values, columns=["flow", "°C", "[bold]", "p1", "p2", "rpm"])
    table.to_csv("table.csv", index=False)
    return table


@pytest.fixture
def brief_estimator(monkeypatch):
    estimator = partial(nlica.SparseICA, max_iter=50, n_init=1)
    monkeypatch.setattr(ESTIMATOR, estimator)
    return estimator


@pytest.fixture
def diverging_fit(monkeypatch):
    fit = Mock(side_effect=nlica.FitError("The fit diverged."))
    monkeypatch.setattr(nlica.SparseICA, "fit", fit)
    return fit


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line, and return that line."""

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        out, err = capsys.readouterr()
        assert stopped.value.code in (1, 2)
        assert out == ""
        assert re.fullmatch(r"error: .+\n", err)
        return err

    return run


def test_fit_writes_and_prints_what_the_estimator_finds(table, brief_estimator, capsys):
    Path("out").mkdir()
    Path("out/sources.csv").write_text("earlier")
    main(f"{FIT} --seed 5 --force".split())
    out, err = capsys.readouterr()
    model = brief_estimator(n_components=3, random_state=5).fit(table)

    sources = pd.read_csv("out/sources.csv")
    influence = pd.read_csv("out/influence.csv", index_col="variable")
    support = pd.read_csv("out/support.csv", index_col="variable")
    summary = json.loads(Path("out/summary.json").read_bytes())
    np.testing.assert_allclose(sources, model.transform(table), atol=1e-4)
    np.testing.assert_allclose(influence, model.influence_, atol=1e-4)
    np.testing.assert_array_equal(support, model.support_)
    assert list(sources) == list(influence) == list(support) == ["s1", "s2", "s3"]
    assert list(influence.index) == list(support.index) == list(table)
    assert [summary[key] for key in ("n_rows", "n_variables", "n_sources", "seed")] == [
        300,
        6,
        3,
        5,
    ]
    assert summary["score"] == pytest.approx(model.score(table), abs=1e-3)
    printed = [set(line.split(", ")) for line in re.findall(r"s\d drives (.+)", out)]
    assert printed == [set(table.columns[driven]) or {"no variable"} for driven in model.support_.T]
    assert re.findall(r"^  (\w+): ", out, re.MULTILINE) == model.diagnostics_.verdicts
    assert [source["reason"] for source in summary["sources"]] == model.diagnostics_.reasons
    pd.testing.assert_frame_equal(
        pd.read_csv("out/rows.csv"), model.row_diagnostics(table), check_dtype=False, atol=1e-3
    )
    assert err == "".join(f"warning: {text}\n" for text in model.diagnostics_.warnings)


@pytest.fixture
def linear_table():
    data = nlica.datasets.make_linear_mixture(2, 8, n_rows=600, noise=0.1, random_state=0)
    pd.DataFrame(data.table, columns=list("abcdefgh")).to_csv("table.csv", index=False)
    return data


@pytest.mark.usefixtures("linear_table")
def test_fit_counts_the_sources_and_keeps_the_evidence():
    main(["fit", "table.csv", "--out", "out"])
    summary = json.loads(Path("out/summary.json").read_bytes())
    fits = {one["n_sources"]: one["held_out_fit"] for one in summary["count_evidence"]}
    assert (summary["n_sources"], summary["mixing"]) == (2, "linear")
    assert fits[0] < fits[1] < fits[2] == pytest.approx(fits[3], abs=0.1)


def test_a_known_support_names_and_orders_the_sources(linear_table):
    known = pd.DataFrame(linear_table.support.astype(int), list("abcdefgh"), ["wind", "sun"])
    known.iloc[::-1].mask(np.eye(8, 2, dtype=bool)).to_csv("known.csv", index_label="variable")
    main(["fit", "table.csv", "--support", "known.csv", "--out", "out"])
    sources = pd.read_csv("out/sources.csv")
    assert list(sources) == ["wind", "sun"]
    assert (
        sources.corrwith(pd.DataFrame(linear_table.sources, columns=known.columns)) ** 2 > 0.98
    ).all()


@pytest.mark.usefixtures("brief_estimator")
def test_demo_prints_our_score_beside_the_floors(capsys):
    main(["demo"])
    scores = dict(re.findall(r"^  (.+?) +(\d\.\d{3})$", capsys.readouterr().out, re.MULTILINE))
    assert list(scores) == ["raw columns", "PCA", "FastICA", "SparseICA"]
    assert all(0.3 < float(score) <= 1 for score in scores.values())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -n 3 --out out", "absent.csv"),
        ("fit table.csv -n many --out out", "or auto"),
        (f"{FIT} --support absent.csv", "absent.csv"),
        ("fit table.csv -n 0 --out out", "-n"),
        ("fit table.csv -n 7 --out out", "variables"),
        ("fit table.csv -n 3 --out table.csv/out", "table.csv is not a folder"),
        (f"{FIT} --seed -1", "--seed"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, cause, refusal):
    assert cause in refusal(command)
    assert not Path("out").exists()


def test_earlier_results_are_noticed_before_the_fit(diverging_fit, refusal):
    Path("out").mkdir()
    Path("out/summary.json").touch()
    assert "--force" in refusal(FIT)
    diverging_fit.assert_not_called()


def test_the_table_itself_is_never_replaced(refusal):
    Path("table.csv").rename("sources.csv")
    assert "would replace the table" in refusal("fit sources.csv -n 3 --out . --force")


@pytest.mark.usefixtures("diverging_fit")
def test_a_diverging_fit_gets_one_line(refusal):
    assert "diverged" in refusal(FIT)
    assert not Path("out").exists()


@pytest.mark.filterwarnings("default:Few rows")
def test_a_warning_is_plain_and_ctrl_c_is_quiet(monkeypatch, capsys):
    def fit(*_):
        warnings.warn("Few rows.", stacklevel=1)
        raise KeyboardInterrupt

    monkeypatch.setattr(nlica.SparseICA, "fit", fit)
    with pytest.raises(SystemExit, match="130"):
        main(FIT.split())
    assert capsys.readouterr().err == "warning: Few rows.\n"


def test_the_compilation_cache_is_per_user_unless_already_chosen(monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name, **_: f"user/{name}")
    enable_compilation_cache()
    assert os.environ[CACHE] == ""
    monkeypatch.delenv(CACHE)
    enable_compilation_cache()
    assert os.environ[CACHE] == "user/nlica"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_program_even_if_the_exception_is_swallowed():
    script = """
import signal, time
from nlica.cli.interrupt import prompt_interrupts
signal.signal(signal.SIGINT, signal.default_int_handler)
with prompt_interrupts():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        time.sleep(60)
        print("still running")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
