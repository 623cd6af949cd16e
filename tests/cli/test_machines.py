"""Other people's settings, caches and pipes."""

import errno
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import Mock

import matplotlib as mpl
import pandas as pd
import pytest

import nlica
from nlica.cli import main, terminal
from nlica.report.pictures import image

MODEL = Path(__file__).parents[1] / "io" / "models" / "version-2" / "sparse.nlica"
FIT = "fit table.csv -n 2 --max-iter 100 --out out --force"

pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    values = nlica.datasets.make_linear_mixture(2, 6, n_rows=300, noise=0.1, random_state=0).table
    pd.DataFrame(values, columns=nlica.load(MODEL).feature_names_in_).to_csv("table.csv")


def test_a_picture_is_the_same_whatever_the_user_s_style():
    plain = image(nlica.plots.influence, nlica.load(MODEL))
    with mpl.rc_context({"text.usetex": True, "savefig.facecolor": "black", "font.size": 30}):
        assert image(nlica.plots.influence, nlica.load(MODEL)) == plain
        assert mpl.rcParams["font.size"] == 30


def test_a_report_that_cannot_be_drawn_loses_no_fit(monkeypatch, capsys):
    Path("out").mkdir()
    Path("out/report.html").write_text("Of an earlier fit.")
    monkeypatch.setattr("nlica.report.render_report", Mock(side_effect=RuntimeError("<no> font")))
    main(FIT.split())
    assert nlica.load("out/model.nlica").n_components_ == 2
    assert "warning: The report could not be drawn" in capsys.readouterr().err
    assert "&lt;no&gt; font" in Path("out/report.html").read_text()


def test_a_cut_cache_entry_is_replaced_in_silence_under_any_backend(tmp_path):
    def monitor():
        command = [sys.executable, "-m", "nlica", "monitor", MODEL, "table.csv", "--force"]
        run = subprocess.run(
            [*command, "--out", "out"], env=settings, capture_output=True, text=True, check=True
        )
        assert "cache" not in run.stderr
        assert "<img" in Path("out/report.html").read_text(encoding="utf-8")

    settings = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "MPLBACKEND": "no such backend",
    }
    monitor()
    entries = list(tmp_path.glob("cache/*-cache"))
    for entry in entries:
        os.truncate(entry, 50)
    monitor()
    assert min([entry.stat().st_size for entry in entries], default=0) > 50


def test_the_cache_s_warning_stays_out_of_the_summary(monkeypatch):
    def fit(*arguments, **options):
        warnings.warn(
            "Error writing persistent compilation cache entry for 'jit_a': full", stacklevel=1
        )
        warnings.warn("A doubt.", stacklevel=1)
        return plain_fit(*arguments, **options)

    plain_fit = nlica.SparseICA.fit
    monkeypatch.setattr(nlica.SparseICA, "fit", fit)
    monkeypatch.setattr("nlica.report.render_report", Mock(return_value="A report."))
    main(FIT.split())
    assert json.loads(Path("out/summary.json").read_bytes())["warnings"][0] == "A doubt."


@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL])
def test_a_closed_pipe_stops_only_the_printing(monkeypatch, number):
    with Path("printed").open("w") as file:
        closed = Mock(write=Mock(side_effect=OSError(number, "closed")), fileno=file.fileno)
        monkeypatch.setattr(sys, "stdout", closed)
        terminal.say("Lost.")
        file.write("Lost too.")
    assert not Path("printed").read_text()
