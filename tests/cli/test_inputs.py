"""`nlica fit --inputs`, and the other commands on its model."""

import json
from contextlib import redirect_stdout
from copy import deepcopy
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.cli import main
from nlica.cli.answer import print_answer
from nlica.io.results.summary import summarise

SENSORS = [f"p{k}" for k in range(10)]
SHIFTS = {"01": 0.0, "1": 2.0, "=A": -1.5}


def rig(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    sources = lfilter([0.6], [1, -0.8], rng.normal(size=(n_rows, 2)), axis=0)
    ambient = (20 + 7 * np.sin(np.arange(n_rows) / 11)).round(2)
    batch = pd.Series(np.resize(np.repeat(list(SHIFTS), 10), n_rows))
    values = sources @ np.kron(np.eye(2), [1.0, 0.8, -0.9, 0.7, 1.1])
    values[:, 3:7] += np.outer(ambient - 20, [0.4, -0.4, 0.3, 0.4])
    values[:, 7:] += np.outer(batch.map(SHIFTS), [1, -1, 0.7])
    table = pd.DataFrame(values + rng.normal(0, 0.1, values.shape), columns=SENSORS).round(4)
    return table.assign(ambient=ambient, batch=batch)[["batch", *SENSORS, "ambient"]]


def written(name="out.csv"):
    return pd.read_csv(name, dtype={"batch": str})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder of results, and what was printed."""
    folder = tmp_path_factory.mktemp("fit")
    rig(0).to_csv(file := folder / "rig.csv", index=False, sep=";", decimal=",")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(StringIO()) as printed:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", "")
        patch.setattr("nlica.report.render_report", lambda *_, **__: "")
        options = ["--inputs", "ambient,batch", "--linear", "-n", "2"]
        main(["fit", str(file), "--out", str(folder), *options])
    return folder, printed.getvalue()


@pytest.fixture
def model(fitted):
    return nlica.load(fitted[0] / "model.nlica")


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    """Runs a command on a table, in several blocks, and returns all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.io.tables.reader.BLOCK_ROWS", 200)

    def run(command, table, *options, out="out.csv", model=model):
        nlica.save(model, "rig.nlica")
        table.to_csv("new.csv", index=False)
        main([command, "rig.nlica", "new.csv", "--out", out, *options])
        return "".join(capsys.readouterr())

    return run


def test_a_fit_says_what_each_input_drives_and_explains(fitted, model):
    folder, printed = fitted
    summary = json.loads((folder / "summary.json").read_text())
    ambient, batch = summary["inputs"]
    assert set(ambient["drives"]) == set(SENSORS[3:7])
    assert set(batch["drives"]) == set(SENSORS[7:])
    assert (ambient["range"], set(batch["levels"])) == ([13, 27], set(SHIFTS))
    assert batch["explained"] == model.summary().explained["batch"]
    assert summary["source_correlation"] is None
    assert "600 rows of 10 variables and 2 inputs" in printed
    assert "'batch' as words, with 3 levels" in printed
    assert f"explains {batch['explained']:.0%} of the variation" in printed
    assert "correlated" not in printed
    assert list(written(folder / "sources.csv")) == ["s1", "s2"]


def test_a_correlation_of_the_sources_is_given(model, monkeypatch, capsys):
    correlation = [[1, -0.4], [-0.4, 1]]
    monkeypatch.setattr(type(model), "source_correlation_", np.array(correlation))
    print_answer(summary := summarise(model, rig(0)))
    assert summary["source_correlation"] == correlation
    assert "The sources are correlated: s1 with s2 -0.40." in capsys.readouterr().out


@pytest.mark.parametrize("method", ["transform", "smooth"])
def test_a_batch_that_looks_like_a_number_is_still_its_word(run, model, method):
    table = rig(1).assign(batch="01")
    printed = run("transform", table.iloc[:, ::-1], *["--smooth"] * (method == "smooth"))
    np.testing.assert_allclose(written()[["s1", "s2"]], getattr(model, method)(table), atol=1e-4)
    assert "Input" not in printed


def test_remove_corrects_for_an_input_and_keeps_its_column(run, model):
    table = rig(1)
    table.loc[5, "batch"] = table.loc[6, "ambient"] = np.nan
    run("remove", table, "--source", "batch,s1", "--id", "batch")
    assert list(written()) == list(table)
    expected = model.remove_sources(table, ["batch", "s1"]).iloc[:, 1:]
    np.testing.assert_allclose(written().iloc[:, 1:], expected, atol=1e-4)
    pd.testing.assert_series_equal(written().batch, table.batch.replace("=A", "'=A"))
    pd.testing.assert_series_equal(written().ambient, table.ambient)


def test_fill_gives_words_too_and_they_stay_text(run):
    table = rig(1)
    table.loc[599, "batch"] = "new"
    gappy = table.copy()
    gappy.loc[[5, 15, 25], "batch"] = gappy.loc[300, "ambient"] = np.nan
    assert "Filled 4 cells." in run("fill", gappy)
    assert written().batch.tolist() == table.batch.replace("=A", "'=A").tolist()
    np.testing.assert_allclose(written().ambient, table.ambient, atol=0.7)


def test_fill_spells_a_word_as_the_fitted_table_did(run, model):
    renamed = deepcopy(model)
    levels = renamed.model_.inputs.each[1].levels
    levels[levels.index("1")] = "v1.0"
    nlica.save(renamed, "renamed.nlica")
    table = rig(1).replace({"batch": {"1": "v1.0"}})
    table.assign(batch=table.batch.mask(table.index == 15)).to_csv("gappy.csv", index=False)
    main(["fill", "renamed.nlica", "gappy.csv", "--out", "out.csv"])
    assert written().batch[15] == "v1.0"


@pytest.mark.parametrize("command", ["transform", "fill", "calibrate", "update"])
def test_a_new_level_and_a_new_range_get_one_note_each(run, command):
    table = rig(1)
    table.loc[::100, "batch"], table.loc[50::200, "ambient"] = "02", 28
    options = ["--reference", "load"] * (command == "calibrate")
    table["load"] = table.p0.where(table.index % 20 == 0)
    printed = run(command, table, *options, out="out")
    assert printed.count("never saw") == printed.count("fitted range") == 1
    assert "Input 'batch' holds '02', which the fit never saw, in 6 of 600 rows" in printed
    assert "'ambient' left its fitted range, 13 to 27, in 3 of 600 rows, reaching 28." in printed


def test_the_monitor_blames_a_leak_and_not_the_input_that_left_its_range(run):
    table = rig(1)
    table.loc[200:, SENSORS[3:7]] += np.outer(27.5 - table.ambient[200:], [0.4, -0.4, 0.3, 0.4])
    table.loc[200:, "ambient"] = 27.5
    table.loc[400::3, "p0"] += 3
    printed = run("monitor", table, out="out")
    summary, alarms = json.loads(Path("out/summary.json").read_text()), written("out/alarms.csv")
    (episode,) = summary["episodes"]
    assert (alarms.blame[alarms.episode > 0] == "ambient").any()
    assert [culprit["blame"] for culprit in episode["culprits"]] == ["p0"]
    assert episode["first"]["row"] > 390
    (note,) = summary["notes"]
    assert "in 400 of 600 rows" in note
    assert printed.count(note) == 1
    assert "left its fitted range" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_model_without_names_takes_its_words_by_position(run, model):
    table = rig(1)
    expected = model.transform(table)
    del model.feature_names_in_
    run("transform", table, "--columns", ",".join(table))
    np.testing.assert_allclose(written()[["s1", "s2"]], expected, atol=1e-4)


@pytest.mark.usefixtures("run")
def test_an_input_that_holds_words_in_one_file_does_so_in_all(monkeypatch):
    monkeypatch.setattr("nlica.report.render_report", lambda *_, **__: "")
    table = rig(0).rename(columns={"batch": "lot"}).replace({"lot": {"01": "0"}})
    table[table.lot != "=A"].to_csv("a.csv", index=False)
    table[table.lot == "=A"].to_csv("b.csv", index=False)
    options = ["--inputs", "lot", "--inputs", "ambient", "--linear", "-n", "2"]
    main(["fit", "a.csv", "b.csv", "--out", "out", *options])
    lot, _ = json.loads(Path("out/summary.json").read_text())["inputs"]
    assert set(lot["levels"]) == {"0", "1", "=A"}
    assert set(lot["drives"]) == set(SENSORS[7:])
