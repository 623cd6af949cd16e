"""The manual's examples run and draw its pictures, and its links lead somewhere."""

import os
import re
import shlex
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import nlica
from nlica.cli import main

ROOT = Path(__file__).parent.parent
FIGURES = ROOT / "docs" / "figures"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
MOST_PICTURE_BYTES = 80_000
SEQUELS = {ROOT / "README.md": ROOT / "docs" / "method.md"}  # its code goes on, to save a fit


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_console(code, capsys):
    """`cat` makes a file, and `nlica` must print what is shown below it."""
    for command, *shown in map(str.splitlines, code.split("$ ")[1:]):
        program, *arguments = shlex.split(command)
        if program == "cat":
            Path(*arguments).write_text("\n".join(shown), encoding="utf-8")
            continue
        main(arguments)
        printed = capsys.readouterr().out.splitlines()
        for line in shown:
            start = line.removesuffix("…")
            assert any(output.startswith(start) for output in printed), "\n".join(printed)


def check_picture(drawn, text):
    """Pixels differ between versions of Matplotlib, so only the size is compared."""
    kept = FIGURES / drawn.name
    with Image.open(drawn) as new:
        if os.environ.get("REDRAW_FIGURES"):
            new.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(kept, optimize=True)
        with Image.open(kept) as old:
            assert old.size == new.size
    assert kept.stat().st_size < MOST_PICTURE_BYTES
    assert f"figures/{drawn.name})" in text


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(text_of(page)) and page not in SEQUELS.values()],
    ids=name_of,
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    request.addfinalizer(lambda: pyplot.close("all"))
    names, text = {}, text_of(page) + (text_of(SEQUELS[page]) if page in SEQUELS else "")
    for language, code in EXAMPLE.findall(text):
        if language == "python":
            with pyplot.style.context("default"):
                exec(compile(code, page.name, "exec"), names)
        else:
            run_console(code, capsys)
    for drawn in tmp_path.glob("*.png"):
        check_picture(drawn, text)


def test_the_demo_beats_the_floors_and_writes_a_report(tmp_path, monkeypatch, capsys):
    """At the size of the README's example, whose compiled code it can then use."""
    for name, size in {"N_SOURCES": 3, "N_VARIABLES": 9, "TRAIN_ROWS": 2000}.items():
        monkeypatch.setattr(import_module("nlica.cli.demo"), name, size)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    Path("nlica-demo").mkdir()
    Path("nlica-demo/report.html").write_text("an earlier demo")
    main(["demo"])
    assert Path("nlica-demo/report.html").read_text() == "an earlier demo"
    out = capsys.readouterr().out
    scores = dict(re.findall(r"^  (.+?) +(\d\.\d{3})$", out, re.MULTILINE))
    assert list(scores) == ["raw columns", "PCA", "FastICA", "SparseICA"]
    assert float(scores.pop("SparseICA")) > 0.98 > 0.9 > max(map(float, scores.values()))
    assert "<html" in Path("nlica-demo-2/report.html").read_text(encoding="utf-8")
    model = nlica.load("nlica-demo-2/model.nlica")
    assert re.findall(r"^  (\w+): ", out, re.MULTILINE) == model.diagnostics_.verdicts

    main(["transform", "nlica-demo-2/model.nlica", "nlica-demo-2/data.csv", "--out", "again.csv"])
    again, sources = pd.read_csv("again.csv"), pd.read_csv("nlica-demo-2/sources.csv")
    pd.testing.assert_frame_equal(again, sources, atol=1e-3)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_within_the_project_resolve(page):
    """As a Git host reads them. Anchors that docstrings give are left to `mkdocs build`."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", text_of(page))):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor.startswith("nlica.") or anchor in anchors(linked), target


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: nlica\.(\S+)", "".join(map(text_of, PAGES)), re.MULTILINE)
    assert set(nlica.__all__) <= set(listed)
