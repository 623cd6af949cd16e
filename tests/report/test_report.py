"""The report, as Chromium shows it to a reader."""

import os
import shutil
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import nlica
from nlica.diagnostics.diagnose import NOTHING_SHARED
from nlica.io.results.summary import summarise
from nlica.report import render_report
from nlica.report.pictures import Pictures

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
LONG = "Outlet_temperature_of_the_second_heat_exchanger_in_the_north_hall_[°C]"
NAMES = ["<b>", "$x_$", "=1+1", "{{ 7 * 7 }}", '"><i>&amp;', LONG, "hiss"]
SLOPES = np.array([[3, 0], [2, 0], [-2, 0], [2, 0], [0, 2], [0, -1], [0, 0]])
TITLE = "</title><u>rig.csv"
NO_PICTURES = Pictures([], [], [], [], [], [], [], "")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip(f"needs a browser on the PATH: one of {', '.join(BROWSERS)}")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox will not start
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=not is_root)


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((1200, 2))
    table = pd.DataFrame(truth @ SLOPES.T + 0.2 * rng.standard_normal((1200, 7)), columns=NAMES)
    table.iloc[:3, 0] = np.nan
    table.attrs["set_aside"] = {"<s>time": "dates"}
    model = nlica.LinearSparseICA(n_init=2, random_state=0).fit(table)
    return model, table, summarise(model, table), truth


@pytest.fixture(scope="module")
def report_file(fit, tmp_path_factory):
    *fitted, truth = fit
    file = tmp_path_factory.mktemp("report") / "report.html"
    file.write_bytes(render_report(*fitted, title=TITLE, true_sources=truth).encode())
    return file


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def page(tab, report_file):
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.goto(report_file.as_uri())
    return tab


@pytest.fixture
def read(tab, fit, monkeypatch):
    """The words on the page when the summary, or each source in it, says something else."""
    monkeypatch.setattr("nlica.report.page.draw_pictures", lambda *_: NO_PICTURES)

    def words(*sources, **changes):
        model, table, summary, _ = fit
        summary = deepcopy(summary) | changes
        for source, change in zip(summary["sources"], sources, strict=False):
            source.update(change)
        tab.set_content(render_report(model, table, summary, title=TITLE))
        return tab.inner_text("#answer")

    return words


def test_the_page_is_whole_without_a_network(browser, report_file):
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # such as a blocked fetch
    page.goto(report_file.as_uri())
    assert requests == [report_file.as_uri()]
    assert complaints == []
    assert page.locator("script").count() == 0
    shown = page.eval_on_selector_all(
        "img", "all => all.filter(i => i.naturalWidth && i.alt).map(i => i.closest('figure').id)"
    )
    assert shown == ["recovery", "influence", "responses", "sources", "stability", "count"]


def test_the_first_screen_gives_the_answer(page):
    signal = (SLOPES**2).sum(axis=1)
    share = np.mean(signal / (signal + 0.2**2))
    assert page.inner_text("#headline") == (
        f"2 hidden sources explain {share:.0%} of the variation in this table. Both are reliable."
    )
    rows = page.locator("#overview tbody tr").all()
    drives = [set(row.locator(".name").all_inner_texts()) for row in rows]
    assert drives == [set(NAMES[:4]), set(NAMES[4:6])]
    advice = page.locator("#trust").bounding_box()
    assert advice["y"] + advice["height"] < 720 < page.locator("img").first.bounding_box()["y"]


def test_a_source_links_to_its_reason_and_directions(page, fit):
    page.click("#overview a >> nth=0")
    entry = page.locator(":target")
    diagnostics = fit[0].diagnostics_
    percent = int(100 * diagnostics.confidence[0])
    assert f"Confidence {percent}%. {diagnostics.reasons[0]}" in entry.inner_text()
    rows = [row.split("\t") for row in entry.locator("tbody tr").all_inner_texts()]
    directions = {name: direction for name, direction, _ in rows}
    assert directions["<b>"] == directions["$x_$"] != directions["=1+1"]


def test_the_page_says_what_it_leaves_out(page):
    left_out = page.inner_text("#left-out")
    assert "<s>time (dates)" in left_out
    assert "3 missing values" in left_out
    assert "No source noticeably drives hiss." in left_out
    assert page.inner_text("#full-names").endswith(f"stands for {LONG}")


def test_names_stay_text(page):
    assert page.title() == page.inner_text("h1") == TITLE
    assert set(page.locator(".name").all_inner_texts()) == {*NAMES, "<s>time"}
    assert page.locator("b, u, s, .name *").count() == 0


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert min(image.bounding_box()["width"] for image in page.locator("img").all()) > 300
    assert page.locator("#sources img").bounding_box()["width"] <= 336  # its last rows are in view


def test_the_headline_counts_the_reliable_sources(read):
    bad, blend = ({"verdict": x, "pattern_verdict": x} for x in ("unreliable", "ambiguous"))
    assert "1 of them is reliable." in read(bad)
    words = read(bad, bad)
    assert "None is reliable." in words
    assert "Use it" not in words
    words = read(blend, blend, groups=[["s1", "s2"]])
    assert "None is reliable on its own." in words
    assert "(s1 + s2)" in words


def test_the_overview_counts_the_weakly_driven_variables_too(read, fit):
    strong, weak, *rest = fit[2]["sources"][1]["variables"]
    assert "weakly" not in read()
    variables = [strong, weak | {"explained": 0.03}, *rest]
    assert "and 1\N{NO-BREAK SPACE}more, weakly" in read({}, {"variables": variables})


def test_a_noisy_sources_pattern_is_said_to_hold_only_if_it_does(read):
    noisy = {"verdict": "unreliable", "pattern_verdict": "reliable"}
    words = read(noisy, noisy)
    assert "Each drives a clear group of variables." in words
    assert "You can trust what each source drives" in words
    assert "None is reliable" not in words
    assert "trust what s2 drives" in read(noisy | {"pattern_verdict": "unreliable"}, noisy)
    assert "You can trust what" not in read()


def test_warnings_come_with_the_answer(read):
    assert "Warning. Mind <b>." in read(warnings=["Mind <b>."])
    words = read(warnings=[NOTHING_SHARED])
    assert "No hidden source was found." in words
    assert "of the variation in this table" not in words
