"""Column labels that are not text, and the index of the conditions."""

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica import plots
from nlica.cli.reading import ReadOptions
from nlica.cli.streaming import matching_blocks
from nlica.io.results.summary import summarise

WAVELENGTHS = np.linspace(1000, 1000.6, 7)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2)).repeat(3, axis=1) + rng.normal(0, 0.1, (300, 6))
    return pd.DataFrame(np.c_[values, np.ones(300)], np.arange(300) + 50, WAVELENGTHS)


def fitted(table, **evidence):
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(table, **evidence)


@pytest.fixture(scope="module")
def model(table):
    return fitted(table)


def axes():
    return plots.canvas.SelfSizingFigure().add_subplot()


@pytest.mark.parametrize(
    "labels", [WAVELENGTHS + 500, WAVELENGTHS + 0.05, [*WAVELENGTHS[:6], 1100], list("abcdefg")]
)
def test_other_labels_are_refused(model, table, labels):
    with pytest.raises(nlica.InputError, match="in the fitted table it was 1000"):
        model.transform(table.set_axis(labels, axis=1))


def test_wavelengths_that_were_fitted_as_text_are_held_too(table):
    model = fitted(table.rename(columns=str))
    with pytest.raises(nlica.InputError, match="Column 1 is 1500, but"):
        model.transform(table.set_axis(WAVELENGTHS + 500, axis=1))


@pytest.mark.parametrize("labels", [WAVELENGTHS.astype(np.float32), range(7)])
def test_rounded_labels_and_mere_positions_are_taken(model, table, labels):
    found = model.transform(table.set_axis(labels, axis=1))
    np.testing.assert_array_equal(found, model.transform(table))


def test_a_file_of_other_wavelengths_is_refused(model, table, tmp_path):
    def read(labels):
        table.set_axis(labels, axis=1).to_csv(tmp_path / "spectra.csv", index=False)
        return next(matching_blocks(model, tmp_path / "spectra.csv", ReadOptions()))

    np.testing.assert_allclose(read(WAVELENGTHS), table)
    with pytest.raises(nlica.InputError, match="Column 1 is 1500, but"):
        read(WAVELENGTHS + 500)


def test_labels_are_shown_as_they_are(model, table):
    assert model.diagnostics_.notes == ["'1000.6' is constant, so it was not fitted."]
    drives = sorted(sorted(source["drives"]) for source in summarise(model, table)["sources"])
    assert drives == [["1000", "1000.1", "1000.2"], ["1000.3", "1000.4", "1000.5"]]
    ax = plots.influence(model, variables=[1000.0, "1000.5"], ax=axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1000", "1000.5"]
    with pytest.raises(nlica.InputError, match="Column '1000' has an infinite value"):
        model.transform(table + np.inf)


def test_conditions_in_another_order_are_refused(model, table, tmp_path):
    runs = pd.Series(np.arange(300) // 100, table.index).sample(frac=1, random_state=0)
    for call in (
        lambda: fitted(table, conditions=runs),
        lambda: fitted(table, conditions=runs.to_frame()),
        lambda: plots.by_condition(model, table, runs, ax=axes()),
        lambda: nlica.write_report(model, table, tmp_path / "report.html", conditions=runs),
    ):
        with pytest.raises(nlica.InputError, match="conditions share index labels"):
            call()


def test_an_array_has_no_index_for_the_conditions_to_contradict(model, table, tmp_path):
    runs = pd.Series(np.arange(300) // 100).sample(frac=1, random_state=0)
    nlica.write_report(model, table.to_numpy(), tmp_path / "report.html", conditions=runs)
    assert "1000.3" in (tmp_path / "report.html").read_text(encoding="utf-8")
