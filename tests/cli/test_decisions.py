"""`nlica calibrate`, `nlica monitor`, and a model's memory of how its table was read."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.cli import main
from nlica.io.guard import guard

NAMES = ["flow", "=1+1", "<b>nan", "p1", "p2, inlet", "rpm"]
MONITOR = "monitor rig.nlica new.csv --out watch"
CALIBRATE = "calibrate rig.nlica new.csv --reference load,wear --out out.nlica"


@pytest.fixture(scope="module")
def data():
    return nlica.datasets.make_linear_mixture(2, 6, n_rows=900, noise=0.1, random_state=1)


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "rig.xlsx"
    table = pd.DataFrame(data.table, columns=NAMES).assign(lot=np.arange(900) % 7, note="x")
    table = table.rename(columns=guard)
    with pd.ExcelWriter(path) as book:
        table.to_excel(book, sheet_name="old", index=False)
        table.to_excel(book, sheet_name="log", index=False)
    read = nlica.read_table(path, sheet="log", missing=-200, ids="lot", exclude="note")
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(read)


@pytest.fixture
def table(data):
    times = pd.date_range("2026-03-02", periods=900, freq="min", name="time")
    return pd.DataFrame(data.table, times, NAMES)


@pytest.fixture(autouse=True)
def _folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.estimators.blocks.BLOCK_CELLS", 0)
    nlica.save(model, "rig.nlica")


def refusal(command, capsys):
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    with pytest.raises(SystemExit, match=r"^[12]$"):
        main(command.split())
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
    return capsys.readouterr().err


def transformed(file, *options, model="rig.nlica"):
    main(["transform", model, file, "--out", "out.csv", "--force", *options])
    return pd.read_csv("out.csv")


def test_a_code_for_a_gap_is_remembered_until_another_is_given(model, table, capsys):
    table = table[:50].copy()
    table.iloc[:10] = -200  # in every column, so that nothing contradicts it
    table.iloc[:10, 0] = table.iloc[10:20, 0].to_numpy()
    table.to_csv("new.csv")
    expected = model.transform(table.replace(-200, np.nan))
    np.testing.assert_allclose(transformed("new.csv")[["s1", "s2"]], expected, atol=1e-5)
    assert "Took -200 for a gap, as in the fit." in capsys.readouterr().out
    main(MONITOR.split())
    assert (pd.read_csv("watch/alarms.csv").kind[:10] == "missing").all()
    main([*MONITOR.split(), "--force", "--missing", "-99"])
    assert pd.read_csv("watch/alarms.csv").kind[:1].isin(["disagrees", "out of range"]).all()
    assert "The fit took -200 for a gap" in capsys.readouterr().err


def test_the_sheet_and_the_columns_are_remembered_where_they_apply(table):
    table = table.rename(columns=guard)
    with pd.ExcelWriter("new.xlsx") as book:
        table[:5].to_excel(book, sheet_name="old")
        table[:8].assign(lot=3, note="x", batch=2).to_excel(book, sheet_name="log")
    found = transformed("new.xlsx")
    assert (len(found), list(found)) == (8, ["time", "lot", "s1", "s2"])
    assert list(transformed("new.xlsx", "--id", "batch")) == ["time", "batch", "s1", "s2"]
    assert len(transformed("new.xlsx", "--sheet", "old")) == 5


def test_references_on_a_few_rows_let_transform_write_the_quantities(model, data, table, capsys):
    truth = pd.DataFrame(100 + 20 * data.sources, table.index, ["load", "wear"])
    table.join(truth.mask(np.arange(900)[:, None] % 60 != [59, 30])).to_csv("new.csv")
    nlica.save(nlica.load("rig.nlica").rename_sources({"s1": "load"}), "rig.nlica")
    main(CALIBRATE.split())
    assert re.search(r"wear follows (load|s2), by 15 references", capsys.readouterr().out)
    table.to_csv("later.csv")
    found = transformed("later.csv", model="out.nlica")
    quantities = ["load_measured", "wear", "load_measured_se", "wear_se"]
    assert list(found) == ["time", "load", "s2", *quantities]
    assert np.abs(found[quantities[:2]].to_numpy() - truth.to_numpy()).mean() < 2.5


def test_discounted_references_are_named_and_a_blank_row_stays_blank(model, data, table, capsys):
    truth = pd.DataFrame(100 + 20 * data.sources, table.index, ["load", "wear"])
    truth.iloc[np.arange(900) % 30 != 29] = np.nan, -999
    truth.iloc[119, 0] *= 10
    table.join(truth).to_csv("new.csv")
    main(CALIBRATE.split())
    said = capsys.readouterr().out
    assert f"Discounted load = {truth.load.iloc[119]:.10g} in row 120." in said
    assert "Discounted wear = -999 in rows 1, 2, 3, 4, 5 and 865 more." in said
    table.iloc[7] = np.nan
    table.to_csv("later.csv")
    is_blank = transformed("later.csv", model="out.nlica").iloc[:, -4:].isna()
    assert is_blank.iloc[7].all()
    assert is_blank.to_numpy().sum() == 4


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        ("lab", "no column 'lab'"),
        ("load", "'load' has references for 5 rows"),
        ("wear", "No row of new.csv has a value for 'wear'"),
        ("flow", "one of the model's own variables"),
    ],
)
def test_unusable_references_are_refused(table, references, cause, capsys):
    table.assign(load=table.flow[:5], wear=np.nan).to_csv("new.csv")
    assert cause in refusal(CALIBRATE.replace("load,wear", references), capsys)


@pytest.mark.parametrize(("column", "written"), [("=1+1", "'=1+1"), ("<b>nan", "<b>nan")])
def test_the_monitor_says_when_a_fault_began_and_what_it_is(model, table, column, written, capsys):
    table.loc[table.index[500:], column] += 4
    table.to_csv("new.csv")
    main(MONITOR.split())
    found, expected = pd.read_csv("watch/alarms.csv"), model.monitor(table)
    assert list(found) == ["time", "alarm", "blame", "surprise", "kind", "episode"]
    assert list(found.alarm) == list(expected.alarm) == list(found.surprise > 1)
    assert (found.blame[500:] == written).all()
    assert "6 hours 40 minutes, from 2026-03-02 08:20:00 and still open" in capsys.readouterr().out
    page = Path("watch/report.html").read_text(encoding="utf-8")
    assert "Rows 501 to 900" in page
    assert "reads above what the other variables imply, by 4 on average" in page
    assert "<b>" not in page


def test_the_monitor_calls_healthy_rows_healthy(model, table, capsys):
    table.reset_index(drop=True).to_csv("new.csv", index=False)
    main([*MONITOR.split(), "--false-alarms", "0.05"])
    assert model.monitor(table).alarm.mean() < pd.read_csv("watch/alarms.csv").alarm.mean() < 0.06
    assert "The rows look healthy." in capsys.readouterr().out
    assert "look healthy" in Path("watch/report.html").read_text(encoding="utf-8")


def test_one_gross_row_is_not_healthy(table, capsys):
    table.loc[table.index[300], "rpm"] += 1000
    table.to_csv("new.csv")
    main(MONITOR.split())
    assert "1 row, at 2026-03-02 05:00:00" in capsys.readouterr().out
    assert "imply, by 1,000." in Path("watch/report.html").read_text(encoding="utf-8")


def test_the_monitor_owns_up_to_a_model_without_healthy_rows(table, capsys):
    table.set_axis(list("abcdef"), axis=1)[:20].to_csv("new.csv")
    kept = Path(__file__).parents[1] / "io" / "models" / "version-1" / "linear.nlica"
    main(["monitor", str(kept), "new.csv", "--out", "watch"])
    assert "fit it again" in capsys.readouterr().err


@pytest.mark.parametrize("has_header", [True, False])
def test_chosen_columns_stand_for_positions_only_if_they_did_in_the_fit(table, has_header, capsys):
    table = table[:100].assign(other=table.rpm**2).set_axis([f"x{k}" for k in range(7)], axis=1)
    table.to_csv("old.csv", index=False, header=has_header)
    table.to_csv("new.csv", index=False, header=False)
    read = nlica.read_table("old.csv", columns="x0,x1,x2,x3,x4,x5")
    nlica.save(model := nlica.LinearSparseICA(1, n_init=1).fit(read), "rig.nlica")
    if has_header:
        assert "no column names" in refusal("transform rig.nlica new.csv --out out.csv", capsys)
    else:
        np.testing.assert_allclose(transformed("new.csv"), model.transform(read), atol=1e-5)


def test_a_monitor_that_cannot_finish_loses_nothing(table, capsys):
    table.to_csv("new.csv")
    assert "--false-alarms" in refusal(f"{MONITOR} --false-alarms 5", capsys)
    Path("watch").mkdir()
    Path("watch/report.html").write_text("earlier")
    assert "--force" in refusal(MONITOR, capsys)
    table.astype(object).assign(rpm=[*table.rpm[:-1], "broken"]).to_csv("new.csv")
    assert "'broken'" in refusal(f"{MONITOR} --force", capsys)
    Path("watch/model.nlica").touch()
    assert "holds a fit" in refusal(f"{MONITOR} --force", capsys)
