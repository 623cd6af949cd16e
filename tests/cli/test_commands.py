import csv
import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.cli import main
from nlica.io.folders import write_files
from nlica.io.results.csv_output import render_csv
from nlica.stats.samples import some_of

CACHE = "JAX_COMPILATION_CACHE_DIR"
FIT = "fit table.csv -n 2 --out out"
NAMES = ["flow", "°C", "[bold]", "p1", "p2", "rpm", "lux", "pH"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def truth():
    return nlica.datasets.make_linear_mixture(2, 8, n_rows=600, noise=0.1, random_state=0)


@pytest.fixture(autouse=True)
def table(truth, tmp_path, monkeypatch):
    """Work in a folder that holds table.csv, and keep out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(CACHE, "")
    table = pd.DataFrame(truth.table, columns=NAMES)
    table.to_csv("table.csv", index=False)
    return table


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes longer than a small fit."""
    monkeypatch.setattr("nlica.report.render_report", Mock(return_value="A report."))


def cells(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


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
        assert re.fullmatch(r"(Read .+\n)?", out)
        assert re.fullmatch(r"error: .+\n", err)
        return err

    return run


def test_fit_writes_and_prints_what_the_estimator_finds(table, capsys, monkeypatch):
    monkeypatch.setattr("nlica.estimators.blocks.BLOCK_CELLS", 0)
    monkeypatch.setattr("nlica.io.results.summary.MOST_SCORED_ROWS", 250)
    Path("out").mkdir()
    Path("out/sources.csv").write_text("earlier")
    main(f"{FIT} --seed 5 --force".split())
    out, err = capsys.readouterr()
    model = nlica.SparseICA(2, random_state=5).fit(table)

    sources = pd.read_csv("out/sources.csv")
    influence = pd.read_csv("out/influence.csv", index_col="variable")
    support = pd.read_csv("out/support.csv", index_col="variable")
    summary = json.loads(Path("out/summary.json").read_bytes())
    np.testing.assert_allclose(sources, model.transform(table), atol=1e-4)
    np.testing.assert_allclose(influence, model.influence_, atol=1e-4)
    np.testing.assert_array_equal(support, model.support_)
    components = pd.read_csv("out/components.csv", index_col="variable")
    np.testing.assert_allclose(components.pop("noise_variance"), model.noise_variance_, rtol=1e-3)
    np.testing.assert_allclose(components, model.components_.T, atol=1e-4)
    assert list(sources) == list(influence) == list(support) == ["s1", "s2"]
    assert list(influence.index) == list(support.index) == list(table)
    sizes = [summary[key] for key in ("n_rows", "n_variables", "n_sources", "seed")]
    assert sizes == [600, 8, 2, 5]
    np.testing.assert_allclose(nlica.load("out/model.nlica").transform(table), sources, atol=1e-5)
    assert "table.csv" in Path("out/report.html").read_text(encoding="utf-8")
    assert summary["score"] == pytest.approx(
        model.score(table.iloc[some_of(np.arange(600), 250)]), abs=1e-3
    )
    printed = [set(line.split(", ")) for line in re.findall(r"s\d drives (.+)", out)]
    assert printed == [set(table.columns[driven]) or {"no variable"} for driven in model.support_.T]
    assert re.findall(r"^  (\w+): ", out, re.MULTILINE) == model.diagnostics_.verdicts
    assert [source["reason"] for source in summary["sources"]] == model.diagnostics_.reasons
    pd.testing.assert_frame_equal(
        pd.read_csv("out/rows.csv"), model.row_diagnostics(table), check_dtype=False, atol=1e-3
    )
    assert err == "".join(f"warning: {text}\n" for text in model.diagnostics_.warnings)


@pytest.mark.usefixtures("no_pictures")
def test_fit_counts_the_sources_and_keeps_the_evidence():
    main(["fit", "table.csv", "--out", "out"])
    summary = json.loads(Path("out/summary.json").read_bytes())
    fits = {one["n_sources"]: one["held_out_fit"] for one in summary["count_evidence"]}
    assert (summary["n_sources"], summary["mixing"]) == (2, "linear")
    assert fits[0] < fits[1] < fits[2] == pytest.approx(fits[3], abs=0.1)


@pytest.mark.usefixtures("no_pictures")
def test_a_known_support_names_and_orders_the_sources(truth):
    known = pd.DataFrame(truth.support.astype(int), NAMES, ["=wind", "variable"])
    known.iloc[::-1].mask(np.eye(8, 2, dtype=bool)).to_csv("known.csv", index_label="sensor")
    main(["fit", "table.csv", "--support", "known.csv", "--out", "out"])
    assert cells("out/influence.csv")[0] == ["variable_id", "'=wind", "variable"]
    assert cells("out/rows.csv")[0][2:] == ["'=wind_se", "variable_se", "alarm", "blame"]
    sources = pd.read_csv("out/sources.csv")
    assert list(sources) == ["'=wind", "variable"]
    assert (
        sources.corrwith(pd.DataFrame(truth.sources, columns=sources.columns)) ** 2 > 0.98
    ).all()


@pytest.mark.usefixtures("no_pictures")
def test_identifiers_pass_through_as_typed_and_text_stays_text(table, capsys):
    times = [f"{row / 10:06.2f}" for row in range(len(table))]
    notes = ["=1+1", 'a "b", c', "one\ntwo", "-5"] * (len(table) // 4)
    named = table.rename(columns={"flow": "@flow", "rpm": "rpm\x1b[2J"})
    named = named.assign(time=times, s1=notes, variable="x", spare=table.flow**2)
    named.to_csv("table.csv", index=False, lineterminator="\r\n")
    main(f"{FIT} --exclude spare".split())

    out = capsys.readouterr().out
    assert "rpm\\x1b[2J" in out
    assert "\x1b" not in out
    sources, rows = cells("out/sources.csv"), cells("out/rows.csv")
    assert sources[0] == ["time", "s1_id", "variable", "s1", "s2"]
    assert rows[0][:4] == ["time", "s1", "variable", "misfit"]
    typed = [[time, note.replace("=", "'="), "x"] for time, note in zip(times, notes, strict=True)]
    assert [row[:3] for row in sources[1:]] == [row[:3] for row in rows[1:]] == typed
    assert cells("out/influence.csv")[1][0] == cells("out/support.csv")[1][0] == "'@flow"
    summary = json.loads(Path("out/summary.json").read_bytes())
    assert set(summary["set_aside"]) == {"time", "s1", "variable", "spare"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -n 3 --out out", "absent.csv"),
        ("fit table.csv -n many --out out", "or auto"),
        (f"{FIT} --support absent.csv", "absent.csv"),
        ("fit table.csv -n 0 --out out", "-n"),
        ("fit table.csv -n 9 --out out", "variables"),
        ("fit table.csv -n 3 --out table.csv/out", "table.csv is not a folder"),
        (f"{FIT} --seed -1", "--seed"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, cause, refusal):
    assert cause in refusal(command)
    assert not Path("out").exists()


@pytest.mark.parametrize("command", [FIT, "demo --out out"])
@pytest.mark.parametrize("name", ["summary.json", "model.nlica", "report.html"])
def test_earlier_results_are_noticed_before_the_fit(command, name, diverging_fit, refusal):
    Path("out").mkdir()
    Path("out", name).touch()
    assert "--force" in refusal(command)
    diverging_fit.assert_not_called()


def test_the_table_itself_is_never_replaced(refusal):
    Path("table.csv").rename("sources.csv")
    assert "would replace sources.csv" in refusal("fit sources.csv -n 3 --out . --force")


@pytest.mark.usefixtures("diverging_fit")
def test_a_diverging_fit_gets_one_line(refusal):
    assert "diverged" in refusal(FIT)
    assert not Path("out").exists()


@pytest.mark.usefixtures("diverging_fit")
def test_a_failed_fit_has_said_what_it_read_and_leaves_earlier_results(capsys):
    Path("out").mkdir()
    Path("out/sources.csv").write_text("earlier")
    with pytest.raises(SystemExit):
        main(f"{FIT} --force".split())
    assert capsys.readouterr().out == "Read 600 rows of 8 variables.\n"
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


@pytest.mark.filterwarnings("default:20 rows are few")
@pytest.mark.usefixtures("no_pictures")
def test_a_warning_of_the_fit_is_plain_and_reaches_the_summary(table, capsys, monkeypatch):
    quick = nlica.LinearSparseICA(2, n_init=1, random_state=0)
    monkeypatch.setattr(sys.modules["nlica.cli.fit"], "make_model", Mock(return_value=quick))
    table[:20].to_csv("table.csv", index=False)
    main(FIT.split())
    kept = json.loads(Path("out/summary.json").read_bytes())["warnings"]
    assert kept[0].startswith("20 rows are few for 8 variables")
    assert capsys.readouterr().err.splitlines() == [f"warning: {text}" for text in kept]


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    monkeypatch.setattr(nlica.SparseICA, "fit", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(SystemExit, match="130"):
        main(FIT.split())
    assert not capsys.readouterr().err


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


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_run_stopped_while_writing_leaves_only_the_earlier_result(name, code):
    script = f"""
import signal, pathlib
from nlica.cli import interrupt
from nlica.io.folders import write_files
def pieces():
    yield b"new"
    signal.raise_signal(signal.{name})
interrupt.GRACE_SECONDS = 60
signal.signal(signal.SIGINT, signal.default_int_handler)
with interrupt.prompt_interrupts():
    write_files(pathlib.Path(), {{"table.csv": pieces()}}, force=True)
"""
    earlier = Path("table.csv").read_bytes()
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (code, b"")
    assert [path.read_bytes() for path in Path().iterdir()] == [earlier]


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe otherwise")
def test_the_work_goes_on_when_nobody_reads_the_output():
    script = "from nlica.cli.terminal import say; say('a'); say('b'); open('done', 'w').close()"
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-c", script], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr, Path("done").exists()) == (0, b"", True)


@pytest.mark.parametrize("locked", ["a", "c", "d"])
def test_a_file_that_cannot_be_replaced_leaves_all_earlier_results(locked, monkeypatch):
    earlier, replace = dict.fromkeys("acd", b"old"), Path.replace
    write_files(Path("out"), earlier, force=False)

    def refuse_locked(source, target):
        if Path("out", locked) in (source, target):
            raise PermissionError(errno.EACCES, "It is open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse_locked)
    with pytest.raises(nlica.InputError, match="open in another program"):
        write_files(Path("out"), dict.fromkeys("abcd", b"new"), force=True)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == earlier


def test_a_csv_file_holds_each_kind_of_cell():
    labels = pd.MultiIndex.from_arrays([["nan", "+a\rb"], ["007", ""]], names=["-id", 'a "b"'])
    columns = {"x": [123456789.012345, np.nan], "s": np.float32([0.1, -2]), "far": [True, False]}
    Path("out.csv").write_bytes(render_csv(pd.DataFrame(columns, labels)))
    assert cells("out.csv") == [
        ["'-id", 'a "b"', "x", "s", "far"],
        ["nan", "007", "123456789.012345", "0.1", "True"],
        ["'+a\rb", "", "", "-2", "False"],
    ]
    Path("out.csv").write_bytes(render_csv(pd.DataFrame({"x": [np.nan, 1]})))
    assert cells("out.csv") == [["x"], [""], ["1"]]


@pytest.mark.usefixtures("no_pictures")
def test_linear_fits_no_curve():
    table = nlica.datasets.make_sparse_mixture(3, 9, n_rows=400, noise=0.05, random_state=0).table
    pd.DataFrame(table, columns=list("abcdefghi")).to_csv("curved.csv", index=False)
    main(["fit", "curved.csv", "-n", "3", "--linear", "--out", "line"])
    assert type(nlica.load("line/model.nlica")) is nlica.LinearSparseICA
