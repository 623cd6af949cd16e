import json
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure

import nlica
from nlica import plots
from nlica.cli import main


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    data = nlica.datasets.make_linear_mixture(2, 6, n_rows=180, noise=0.1, random_state=0)
    clock = pd.date_range("2026-05-01", periods=180, freq="h", name="$when_$")
    table = pd.DataFrame(data.table, clock, list("abcdef"))
    table.iloc[90:] *= 8
    table.assign(mode=[1] * 80 + ["NA"] * 10 + [2] * 90).to_csv("log.csv")
    return table


@pytest.mark.parametrize(("flag", "is_ordered"), [("--ordered", True), ("--no-ordered", False)])
def test_fit_takes_the_order_and_a_column_of_conditions(flag, is_ordered, capsys):
    main(f"fit log.csv -n 2 --out out --condition mode {flag}".split())
    summary = json.loads(Path("out/summary.json").read_bytes())
    assert (summary["ordered"], summary["n_variables"]) == (is_ordered, 6)
    assert "The conditions were used as evidence: 2 of them." in capsys.readouterr().out
    assert "The sources, by condition" in Path("out/report.html").read_text(encoding="utf-8")
    assert list(pd.read_csv("out/sources.csv")) == ["$when_$", "mode", "s1", "s2"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--condition speed", "no column 'speed'"), ("--condition a --exclude a", "is the condition")],
)
def test_a_wrong_condition_is_named(options, cause, capsys):
    with pytest.raises(SystemExit):
        main(f"fit log.csv --out out {options}".split())
    assert cause in capsys.readouterr().err


def test_the_plots_follow_the_clock_and_the_conditions(table):
    model = nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(table)
    figure = Figure()
    along, beside = figure.subplots(2)
    plots.sources(model, nlica.read_table("log.csv", ids="mode"), ax=along)
    assert along.lines[0].get_xdata().tolist() == date2num(table.index).tolist()
    plots.by_condition(model, table, ["$x_$"] * 90 + ["busy"] * 90, ax=beside)
    figure.savefig("both.png")
    assert [label.get_text() for label in beside.get_xticklabels()] == ["$x_$", "busy"]
    calm, busy = (abs(ends[1, 1] - ends[0, 1]) for ends in beside.collections[1].get_segments())
    assert 5 < busy / calm < 12
