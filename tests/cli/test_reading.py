"""The reading options, from the command line to the reports."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.cli import main
from nlica.preparation.clock import clock_of, gaps_in

DATA = nlica.datasets.make_linear_mixture(2, 6, n_rows=180, noise=0.1, random_state=0)
CLOCK = pd.date_range("2026-05-01", periods=180, freq="min", name="time")
TABLE = pd.DataFrame(DATA.table, CLOCK, ["напор", *"bcdef"])


@pytest.fixture(autouse=True)
def fits(tmp_path, monkeypatch):
    """Each fit's table and conditions. The fits are linear, which is quicker."""

    def make_model(n_sources, seed, is_linear):
        return nlica.LinearSparseICA(n_sources, n_init=1, random_state=seed)

    def record(model, table, conditions):
        calls.append((table, conditions))
        return fit_and_summarise(model, table, conditions)

    command = import_module("nlica.cli.fit")
    calls, fit_and_summarise = [], command.fit_and_summarise
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr(command, "make_model", make_model)
    monkeypatch.setattr(command, "fit_and_summarise", record)
    return calls


def text_of(path):
    return Path(path).read_text(encoding="utf-8")


def test_a_model_remembers_how_its_file_was_read_and_the_reports_say_so():
    long = TABLE.melt(var_name="tag", ignore_index=False).to_csv()
    Path("log.csv").write_text(f"Night <shift>\n{long}", encoding="cp1251")
    options = "--long tag,value --every 1min --encoding cp1251"
    main(f"fit log.csv -n 2 --out out {options}".split())
    main(["transform", "out/model.nlica", "log.csv", "--out", "again.csv"])
    main(["monitor", "out/model.nlica", "log.csv", "--out", "watch"])
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("out/sources.csv"))
    assert pd.read_csv("out/support.csv")["variable"].tolist() == list(TABLE)
    assert "Night <shift>" in " ".join(json.loads(text_of("out/summary.json"))["reading"])
    for report in ("out/report.html", "watch/report.html"):
        assert "Night &lt;shift&gt;" in text_of(report)
        assert "last reading in 1min" in text_of(report)


@pytest.mark.parametrize("condition", ["", "--condition mode"])
def test_several_files_are_runs(fits, condition, monkeypatch):
    monkeypatch.setattr("nlica.report.render_report", lambda *_, **__: "A report.")
    table = TABLE.assign(mode=["idle", "busy"] * 90)
    table[:100].to_csv("am.csv")
    table.iloc[100:, ::-1].to_csv("pm.csv")
    main(f"fit am.csv pm.csv -n 2 --out out {condition}".split())
    ((fitted, conditions),), files = fits, ["am.csv"] * 100 + ["pm.csv"] * 80
    np.testing.assert_array_equal(fitted, TABLE)
    assert np.flatnonzero(gaps_in(clock_of(fitted))).tolist() == [100]
    assert list(conditions) == (table["mode"].tolist() if condition else files)
    assert pd.read_csv("out/sources.csv")["file"].tolist() == files
    main(["transform", "out/model.nlica", "pm.csv", "--out", "pm-sources.csv"])
    assert len(pd.read_csv("pm-sources.csv")) == 80
