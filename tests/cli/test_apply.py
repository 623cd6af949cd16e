"""`nlica transform` and `nlica remove`."""

import csv
import os
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.cli import main, streaming
from nlica.uses.table_model import TableModel

KEPT = Path(__file__).parents[1] / "io" / "models" / "version-1"
NAMES = ["flow", "°C", "=1+1", "p1", "p2, inlet", "rpm"]
TRANSFORM = "transform rig.nlica new.csv --out out.csv"
REMOVE = "remove rig.nlica new.csv --source s2 --out out.csv"


@pytest.fixture(scope="module")
def table():
    values = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=1).table
    return pd.DataFrame(values, columns=NAMES)


@pytest.fixture(scope="module")
def model(table):
    return nlica.LinearSparseICA(2, random_state=0).fit(table)


@pytest.fixture(autouse=True)
def _folder(model, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.estimators.blocks.BLOCK_CELLS", 0)
    nlica.save(model, "rig.nlica")
    table.to_csv("new.csv", index=False)


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail and change no file, and return its complaint."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(command):
        before = contents()
        with pytest.raises(SystemExit, match=r"^[12]$"):
            main(command.split())
        assert contents() == before
        return capsys.readouterr().err.splitlines()[-1]

    return run


def test_transform_matches_names_and_passes_identifiers_through(model, table, capsys):
    labels = [f"{row:04}" for row in range(len(table))]
    shuffled = table[NAMES[::-1]].assign(spare=table.flow**2, s1="@rig", run=labels)
    shuffled.to_csv("new.csv", index=False)
    main([*TRANSFORM.split(), "--id", "s1,run"])
    written = pd.read_csv("out.csv", dtype={"run": str})
    assert list(written) == ["s1_id", "run", "s1", "s2"]
    assert (list(written.run), set(written.s1_id)) == (labels, {"'@rig"})
    np.testing.assert_allclose(written[["s1", "s2"]], model.transform(table), atol=1e-5)
    assert "Wrote 500 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("chosen", "sources"), [("s2", [1]), ("s1 --source s2", [0, 1]), ("s2,s1", [0, 1])]
)
def test_remove_writes_the_table_without_the_sources(chosen, sources, model, table):
    gappy = table.mask(np.eye(*table.shape, dtype=bool))
    gappy.fillna(-99).assign(site="north").to_csv("new.csv", index=False)
    main(f"remove rig.nlica new.csv --source {chosen} --missing -99 --out out.csv".split())
    cleaned = nlica.read_table("out.csv")
    assert (list(cleaned), set(cleaned.index)) == (NAMES, {"north"})
    np.testing.assert_allclose(cleaned, model.remove_sources(gappy, sources), atol=1e-3)
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        assert "'=1+1" in next(csv.reader(file))


@pytest.mark.parametrize("command", [TRANSFORM, REMOVE])
def test_doubtful_rows_are_counted_across_blocks(command, model, table, capsys):
    shifted = table.copy()
    shifted.iloc[::5] += 0.8 * np.random.default_rng(0).choice([-1, 1], (100, 6))
    shifted.to_csv("new.csv", index=False)
    rows = model.row_diagnostics(shifted)
    n_outside, n_bad = rows.out_of_range.sum(), (rows.misfit > 2).sum()
    assert 0 < n_outside < n_bad
    main(command.split())
    out, err = capsys.readouterr()
    assert f"those of the fit): {n_outside} of 500 rows" in out
    assert f"misfit above 2): {n_bad} of 500 rows" in out
    assert "Many rows fit badly" in err


def test_a_dead_sensor_and_a_wrong_unit_are_named(table, capsys):
    table.assign(p1=np.nan, rpm=table.rpm.mask(table.index >= 400, 1e6)).to_csv("new.csv")
    main(TRANSFORM.split())
    out, err = capsys.readouterr()
    assert "taken for one): 500 of 500 rows" in out
    assert "No row has a value for 'p1'." in err
    assert "Many values of 'rpm' lie too far" in err


@pytest.mark.parametrize("command", [TRANSFORM, REMOVE])
def test_each_block_is_searched_once_and_before_the_rest_is_read(command, table, monkeypatch):
    events = []

    def noted(search):
        return lambda *given: events.append("search") or search(*given)

    def read_blocks(*_, **__):
        for start in range(0, len(table), 100):
            events.append("read")
            yield table[start : start + 100]

    monkeypatch.setattr(streaming, "read_blocks", read_blocks)
    for name in ("posterior", "map_estimate"):
        monkeypatch.setattr(TableModel, name, noted(getattr(TableModel, name)))
    main(command.split())
    assert events == ["read", "search"] * 5
    assert len(pd.read_csv("out.csv")) == len(table)


def test_a_failure_halfway_leaves_the_earlier_result(table, refusal, monkeypatch):
    def blocks():
        yield table
        raise nlica.InputError("A stray word.")

    monkeypatch.setattr(streaming, "read_blocks", Mock(side_effect=[blocks(), blocks()]))
    Path("out.csv").write_text("earlier")
    assert "stray word" in refusal(f"{TRANSFORM} --force")
    assert "stray word" in refusal("transform rig.nlica new.csv --out new/folder/out.csv")


def test_every_missing_column_is_named(table, refusal):
    table.drop(columns=["°C", "rpm"]).to_csv("new.csv", index=False)
    complaint = refusal(TRANSFORM)
    assert "'°C'" in complaint
    assert "'rpm'" in complaint


def test_one_row_is_enough(model, table):
    table[:1].to_csv("new.csv", index=False)
    Path("out.csv").write_text("earlier")
    main(f"{TRANSFORM} --force".split())
    np.testing.assert_allclose(pd.read_csv("out.csv"), model.transform(table[:1]), atol=1e-5)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("transform new.csv rig.nlica --out out.csv", "new.csv: it is not an nlica model"),
        ("transform absent.nlica new.csv --out out.csv", "absent.nlica"),
        ("transform rig.nlica absent.csv --out out.csv", "absent.csv"),
        ("transform rig.nlica new.csv --out earlier.csv", "--force"),
        ("transform rig.nlica new.csv --out new.csv --force", "would replace new.csv"),
        ("transform rig.nlica new.csv --out rig.nlica --force", "would replace rig.nlica"),
        ("transform rig.nlica new.csv --out . --force", "is a folder"),
        ("transform rig.nlica new.csv --out out.xlsx", "is a CSV file"),
        (f"{TRANSFORM} --columns flow", "names its own columns"),
        (f"{TRANSFORM} --exclude flow", "flow"),
        (f"{REMOVE} --source s3", "no source 's3': the model has s1, s2"),
        ("remove rig.nlica new.csv --out out.csv", "--source"),
    ],
)
def test_a_mistake_gets_its_cause_and_changes_nothing(command, cause, refusal):
    Path("earlier.csv").touch()
    assert cause in refusal(command)


@pytest.mark.skipif(os.name != "posix", reason="makes a named pipe")
def test_a_pipe_is_not_replaced(refusal):
    os.mkfifo("out.csv")
    assert "not an ordinary file" in refusal(f"{TRANSFORM} --force")


def test_removing_a_doubtful_source_gets_a_warning(capsys):
    model = nlica.load("rig.nlica")
    model.diagnostics_.verdicts[:] = ["unreliable", "ambiguous"]
    nlica.save(model, "rig.nlica")
    main(REMOVE.split())
    (warning,) = capsys.readouterr().err.splitlines()
    assert "s2 is ambiguous" in warning


@pytest.mark.parametrize("name", ["orthogonal", "flow", "image-flow"])
def test_other_estimators_transform_and_say_what_they_cannot_do(name, refusal, capsys):
    model = nlica.load(KEPT / f"{name}.nlica").set_output(transform="pandas")
    nlica.save(model, "rig.nlica")
    values = np.random.default_rng(0).uniform(size=(300, model.n_features_in_))
    rows = pd.DataFrame(values, columns=getattr(model, "feature_names_in_", None))
    named = rows.rename(columns=lambda column: column if name == "flow" else f"v{column}")
    named.to_csv("new.csv", index=False)
    assert "only SparseICA and LinearSparseICA" in refusal(REMOVE)

    main(TRANSFORM.split())
    np.testing.assert_allclose(pd.read_csv("out.csv"), model.transform(rows), rtol=1e-5)
    assert "cannot say which rows" in capsys.readouterr().out

    named.iloc[199, 1] = np.nan
    named.to_csv("new.csv", index=False)
    assert refusal(f"{TRANSFORM} --force").endswith("in row 200.")


def test_a_model_without_names_needs_the_right_number_of_columns(refusal):
    nlica.save(nlica.load(KEPT / "orthogonal.nlica"), "rig.nlica")
    assert "3 unnamed variables, but new.csv has 6" in refusal(TRANSFORM)
    main(f"{TRANSFORM} --columns flow,p1,rpm".split())
    assert pd.read_csv("out.csv").shape == (500, 3)


def test_a_wider_file_without_a_header_needs_its_columns_chosen(table, refusal):
    unnamed = table.set_axis([f"x{k}" for k in range(6)], axis=1)
    model = nlica.LinearSparseICA(2, random_state=0).fit(unnamed)
    nlica.save(model, "rig.nlica")
    table.set_axis(np.arange(500) / 2).to_csv("new.csv", header=False)
    assert "no column names, and more variables than the model's 6" in refusal(TRANSFORM)
    main(f"{TRANSFORM} --columns x1,x2,x3,x4,x5,x6".split())
    found = pd.read_csv("out.csv")[["s1", "s2"]]
    np.testing.assert_allclose(found, model.transform(unnamed), atol=1e-4)
