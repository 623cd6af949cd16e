"""Names, the summary, the display, and data frames in and out."""

from copy import deepcopy
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn

import nlica
from nlica import plots
from nlica.estimators.frames import label_text

NAMES = ["<b>", "b", "c", "d", "e", "f", "g", "s1"]
SLOPES = np.array([[1, 1, 0], [1, -1, 0], [2, 1, 0], [1, 2, 0], [2, -1, 0], *[[0, 0, 1]] * 3])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 3)) @ SLOPES.T + rng.normal(0, 0.1, (1000, 8))
    return pd.DataFrame(values, np.arange(1000) + 50, NAMES)


@pytest.fixture(scope="module")
def fit(table):
    return nlica.LinearSparseICA(3, n_init=1, random_state=0).fit(table)


@pytest.fixture
def model(fit):
    return deepcopy(fit)


def test_the_summary_holds_the_answer(model):
    summary = model.summary()
    (alone,) = summary.index[summary.verdict == "reliable"]
    assert sorted(summary.drives[alone]) == ["f", "g", "s1"]
    assert summary.explained[alone] == pytest.approx(3 / 8, abs=0.01)
    assert list(summary.reason) == model.diagnostics_.reasons
    assert list(summary.confidence) == list(model.diagnostics_.confidence)
    assert summary.confidence.idxmax() == alone
    printed = str(model.diagnostics_)
    assert printed.startswith("3 sources in a linear mixing: 1 reliable, 2 ambiguous.\ns1: ")
    assert max(map(len, printed.splitlines())) < 100


def test_printed_notes_are_condensed(model):
    notes = [[f"'v{k}' is constant."] for k in range(30)]
    printed = str(replace(model.diagnostics_, note_parts=notes))
    assert printed.count("Note: ") == 1
    assert "Likewise 'v1', 'v2'" in printed


def test_new_names_reach_every_result_plot_and_file(model, table, tmp_path):
    names = ["It", "a and b", "same"]  # words of the reasons themselves
    before = model.transform(table)
    assert model.rename_sources(dict(zip(["s1", 1, "s3"], names, strict=True))) is model
    nlica.save(model, tmp_path / "model")
    model = nlica.load(tmp_path / "model").set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.transform(table), pd.DataFrame(before, table.index, names))
    assert list(model.row_diagnostics(table))[2:5] == [f"{name}_se" for name in names]
    assert list(model.summary().index) == names
    assert not model.remove_sources(table, ["same"]).equals(table)
    (group,) = model.diagnostics_.groups
    assert f"a blend with {group[1]}: " in model.summary().reason[group[0]]
    ax = plots.sources(model, table, ax=plots.canvas.SelfSizingFigure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == names


def test_warnings_and_notes_follow_new_names_which_stay_plain_text():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2000, 2)) * rng.choice([0.2, 2], (2000, 1))
    values = sources.repeat(4, axis=1) + rng.normal(0, 0.02, (2000, 8))
    known = pd.DataFrame({"u": [1, 0, 1], "v": [0, 1, 1]}, ["<b>", "g", "s1"])
    model = nlica.LinearSparseICA(support=known, n_init=1, random_state=0)
    model.fit(pd.DataFrame(values, columns=NAMES)).rename_sources({"u": "{0}", "v": r"\1 %s"})
    found = model.diagnostics_
    assert r"among the sources ({0} and \1 %s). " in found.warnings[0]
    assert found.notes == ["{0} barely moves 's1', although the support says that it does."]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"s9": "load"}, "no source 's9'"),
        ({"s2": "load", "s1": "s3"}, "Two sources would be named 's3'"),
        ({"s1": " "}, "must be text"),
        (["a", "b", "c"], "as in"),
    ],
)
def test_bad_names_are_refused_and_change_nothing(model, names, cause):
    with pytest.raises(nlica.InputError, match=cause):
        model.rename_sources(names)
    assert list(model.get_feature_names_out()) == ["s1", "s2", "s3"]


def test_sources_under_stale_names_are_not_matched_by_position(model, table):
    sources = model.set_output(transform="pandas").transform(table)
    with pytest.raises(nlica.InputError, match="Column 1 is 's2', but the sources are load, s2"):
        model.rename_sources({"s1": "load"}).inverse_transform(sources[["s2", "s1", "s3"]])


def test_a_blamed_source_is_told_from_a_variable_of_its_name(model):
    far = pd.DataFrame(model.inverse_transform([[12.0, 0, 0]]), columns=NAMES)
    assert model.row_diagnostics(far).blame[0] == "s1 (source)"


def test_the_display_gives_the_answer_and_names_stay_text(model):
    html = model.rename_sources({"s2": "<i>"})._repr_mimebundle_()["text/html"]
    assert all(reason in unescape(html) for reason in model.diagnostics_.reasons)
    answer = html[: html.index("</table>")]
    assert "&lt;b&gt;" in answer
    assert "<b>" not in answer
    assert "<i>" not in answer
    assert "Verdict" not in nlica.SparseICA()._repr_html_()
    with sklearn.config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_frames_come_back_labelled(model, table, kind):
    plain = [model.remove_sources(table, [0]), model.inverse_transform(model.transform(table))]
    assert all(isinstance(result, np.ndarray) for result in plain)
    plain.append(model.contributions(table).to_numpy())
    given = table if kind == "pandas" else pl.DataFrame(table.to_numpy(), NAMES)
    sources = model.set_output(transform=kind).transform(given)
    found = (
        model.remove_sources(given, [0]),
        model.inverse_transform(sources[["s3", "s1", "s2"]]),
        model.contributions(given),
    )
    for frame, values in zip(found, plain, strict=True):
        assert type(frame) is type(given)
        assert list(frame.columns) == NAMES
        assert kind == "polars" or frame.index.equals(table.index)
        np.testing.assert_allclose(frame.to_numpy(), values, atol=1e-5)
        model.transform(frame)  # a warning would be an error


@pytest.mark.parametrize(
    "labels", [np.arange(400, 480, 10), pd.MultiIndex.from_product([["a", "b"], [1, 2, 3, 4]])]
)
def test_labels_that_are_not_text_come_back_too(table, labels, tmp_path):
    given = table[:150].set_axis(labels, axis=1)
    model = nlica.LinearSparseICA(1, n_init=1, random_state=0).set_output(transform="pandas")
    found = model.inverse_transform(model.fit_transform(given))
    assert found.columns.equals(given.columns)
    assert set(model.summary().drives.iloc[0]) <= set(map(label_text, labels))
    model.set_output(transform="polars")
    model.transform(model.inverse_transform(model.transform(given)))  # a warning would be an error
    nlica.write_report(model, found, tmp_path / "report.html")
    assert "1 hidden source" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["polars", "array"])
def test_the_report_is_written_from_python(model, table, kind, tmp_path):
    if kind == "array":
        given = table.to_numpy()[:200]
        model = nlica.LinearSparseICA(1, n_init=1, random_state=np.random.default_rng(0)).fit(given)
    else:
        given = pl.DataFrame(table.to_numpy(), NAMES)
        model.set_output(transform="polars")
    model.rename_sources({"s1": "headwind"}).calibrate(given[:20], pl.Series("<u>", range(20)))
    nlica.write_report(model, given, tmp_path / "new" / "report.html", title="Rig 7")
    page = (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("<h1>Rig 7</h1>", "headwind", "&lt;u&gt;"))
    with pytest.raises(nlica.InputError, match="needs a SparseICA"):
        nlica.write_report(nlica.FlowICA(), given, tmp_path / "other.html")
