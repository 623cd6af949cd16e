"""Spectra that are saved in columns, from the file to the terminal and the report."""
# ruff: noqa: RUF001  (a band has an en dash)

import io
import json
import re
from contextlib import redirect_stdout, suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nlica
from nlica import plots
from nlica.cli import main
from nlica.cli.answer import print_answer
from nlica.cli.reading import describe
from nlica.io.tables.read import read_table

WAVENUMBERS = pd.Index(np.arange(900, 780, -2.5), name="Wavenumber")
RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(size=(500, 2))
PURE = 0.5 ** (((WAVENUMBERS.to_numpy() - [[817.5], [860]]) / 8.5) ** 2)
SPECTRA = pd.DataFrame((AMOUNTS @ PURE + RNG.normal(0, 0.01, (500, 48))).T, WAVENUMBERS)
SPECTRA = SPECTRA.add_prefix("sample ")
SPECTRA.iloc[:6] = 0


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spectra")
    SPECTRA.to_csv(folder / "spectra.csv")
    options = ["--transpose", "--linear", "-n", "2", "--out", str(folder)]
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", "")
        main(["fit", str(folder / "spectra.csv"), *options])
    return folder, printed.getvalue()


@pytest.fixture(autouse=True)
def _no_compilation_cache(monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")


def test_the_terminal_names_bands_and_the_summary_every_variable(fit):
    folder, printed = fit
    assert sorted(re.findall(r"s\d drives (.*)", printed)) == [
        "mainly 810–825",
        "mainly 852.5–867.5",
    ]
    assert "'900' is constant, so it was not fitted. Likewise 887.5–897.5." in printed
    summary = json.loads((folder / "summary.json").read_text())
    assert {source["bands"][0]["peak"] for source in summary["sources"]} == {"817.5", "860"}
    assert min(len(source["drives"]) for source in summary["sources"]) > 10
    assert sum("is constant" in note for note in summary["notes"]) == 6


def test_the_report_has_a_curve_for_each_source_in_place_of_bars_and_grids(fit):
    page = (fit[0] / "report.html").read_text()
    assert re.findall(r'alt="The spectrum of (\w+)', page) == ["s1", "s2"]
    assert "810–825" in page
    assert not re.search('class="bar"|id="influence"|id="responses"', page)


def test_parts_are_called_amounts_and_drawn_from_their_zero(fit, tmp_path, capsys):
    file = fit[0] / "spectra.csv"
    main(["fit", str(file), "--transpose", "--nonnegative", "--out", str(tmp_path)])
    assert "2 sources (chosen from the data)" in capsys.readouterr().out
    page = (tmp_path / "report.html").read_text()
    assert "the spectrum of one pure part" in page
    assert "convention" not in page
    model, rows = nlica.load(tmp_path / "model.nlica"), read_table(file, transpose=True)[:5]
    amounts, ax = model.transform(rows), plots.sources(model, rows, ax=Figure().add_subplot())
    top, zero = ax.child_axes[0].get_yticks()[:2]
    heights = (ax.lines[0].get_ydata() - zero) / (top - zero)
    np.testing.assert_allclose(heights, amounts[:, 0] / amounts[:, 0].max(), atol=1e-6)


def test_a_curved_fit_keeps_its_peaks_responses_and_other_columns_are_named(fit, tmp_path):
    table = read_table(fit[0] / "spectra.csv", transpose=True).assign(**{"<b>pH": AMOUNTS[:, 0]})
    model = nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(
        table + RNG.normal(0, 0.01, table.shape)
    )
    model.diagnostics_ = replace(model.diagnostics_, is_linear=False)
    nlica.write_report(model, table, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert 'id="responses"' in page
    assert len(re.findall("Beside the spectrum, it drives .*&lt;b&gt;pH", page)) == 1


def test_a_notebook_names_bands(fit):
    shown = nlica.load(fit[0] / "model.nlica")._repr_html_()
    assert "mainly 810–825<" in shown
    assert shown.count("is constant") == 1


def test_other_tables_list_a_few_variables(fit, capsys):
    summary = json.loads((fit[0] / "summary.json").read_text())
    source = summary["sources"][0] | {"bands": [], "drives": list("abcdefghijkl")}
    print_answer(summary | {"sources": [source]})
    assert "s1 drives a, b, c, d, e, f, g, h and 4 more\n" in capsys.readouterr().out


def test_a_row_of_references_calibrates_the_model(fit, tmp_path, capsys):
    references = pd.DataFrame([AMOUNTS[:, 0]], ["sugar"], SPECTRA.columns)
    pd.concat([SPECTRA, references]).iloc[:, :30].to_csv(file := tmp_path / "known.csv")
    options = ["--reference", "sugar", "--out", str(tmp_path / "calibrated.nlica")]
    main(["calibrate", str(fit[0] / "model.nlica"), str(file), *options])
    assert re.search(r"sugar follows s\d, by 30 references", capsys.readouterr().out)


def test_errors_and_warnings_name_only_a_few(fit, tmp_path, capsys):
    def complaint(spectra):
        spectra.to_csv(file := tmp_path / "new.csv")
        model, out = fit[0] / "model.nlica", tmp_path / "sources.csv"
        with suppress(SystemExit):
            main(["transform", str(model), str(file), "--out", str(out), "--force"])
        return capsys.readouterr().err

    assert "and 20 more" in complaint(SPECTRA.iloc[:20, :5])
    blanked = SPECTRA.iloc[:, :5].copy()
    blanked.loc[825:800] = np.nan
    assert "No row has a value for 800–825." in complaint(blanked)


def test_a_column_of_wavenumbers_suggests_transposing(fit):
    file = fit[0] / "spectra.csv"
    assert "pass --transpose" in describe(read_table(file))[-1]
    assert "pass --transpose" not in describe(read_table(file, transpose=True))[-1]
    assert "pass --transpose" not in describe(read_table(file).sample(frac=1, random_state=0))[-1]


@pytest.mark.parametrize("spelling", ["{:.1f}", "{:.3f}"])
def test_a_later_file_may_spell_the_wavenumbers_otherwise(fit, tmp_path, spelling):
    SPECTRA.T.rename(columns=spelling.format).to_csv(file := tmp_path / "rows.csv")
    main(["transform", str(fit[0] / "model.nlica"), str(file), "--out", str(tmp_path / "s.csv")])
    found, fitted = pd.read_csv(tmp_path / "s.csv"), pd.read_csv(fit[0] / "sources.csv")
    np.testing.assert_allclose(found[["s1", "s2"]], fitted[["s1", "s2"]], atol=1e-4)


def test_spectra_in_columns_answer_to_any_spelling_and_items_only_to_their_own(fit, tmp_path):
    table = read_table(fit[0] / "spectra.csv", transpose=True, columns=["860.0", "817.50"])
    np.testing.assert_allclose(table, SPECTRA.loc[[860, 817.5]].T)
    (file := tmp_path / "items.csv").write_text("item,1.1,1.10\na,3,4\nb,5,2\n")
    assert read_table(file, header_row=1, columns=["1.10"])["1.10"].tolist() == [4, 2]
