"""The pages of a model that has inputs, or correlated sources."""

import re
from copy import copy
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import nlica
from nlica.io.results.applying import names_of
from nlica.io.results.monitoring import Block, Log
from nlica.io.results.summary import summarise
from nlica.report import render_report
from nlica.report.monitor import render_monitor
from nlica.report.pictures import Image, Pictures
from nlica.uses.monitoring.monitor import Monitor

HEAT, SHIFTS = "<i>heat", {"<b>": 0.0, "$x_$": 3.0, "{{ 7 * 7 }}": -2.0}


def rig(seed, heat):
    """Only the heat drives `g`, and nothing drives `hiss`."""
    rng, size = np.random.default_rng(seed), len(heat)
    lot = pd.Series(rng.choice(list(SHIFTS), size))
    values = rng.normal(size=(size, 2)) @ [[1, 1, -1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, -1, 0, 0]]
    values[:, [0, 3, 6]] += np.c_[4 * heat, lot.map(SHIFTS), -3 * heat]
    table = pd.DataFrame(values + rng.normal(0, 0.1, values.shape), columns=[*"abcdefg", "hiss"])
    return table.assign(**{HEAT: heat, "lot": lot})


@pytest.fixture(scope="module")
def fit():
    table = rig(0, np.random.default_rng(1).uniform(-1, 1, 800))
    table.loc[:2, [HEAT, "lot"]] = np.nan
    model = nlica.LinearSparseICA(2, inputs=[HEAT, "lot"], n_init=2, random_state=0)
    return model.fit(table), table


@pytest.fixture(scope="module")
def page(fit, tmp_path_factory):
    nlica.write_report(*fit, file := tmp_path_factory.mktemp("report") / "report.html")
    return file.read_text("utf-8")


def words(page, part):
    html = re.search(rf'<(\w+)[^>]* id="{part}".*?</\1>', page, re.DOTALL)[0]
    return " ".join(unescape(re.sub("<[^>]*>", "", html.replace("</td>", " "))).split())


def test_the_shares_of_sources_and_inputs_are_those_of_the_summary(fit, page):
    shares = fit[0].summary().explained
    assert "800 rows of 8 variables and 2 inputs" in page
    assert f"explain {shares.iloc[:2].sum():.0%} of" in words(page, "headline")
    assert f"explain another {shares.iloc[2:].sum():.0%}" in words(page, "measured")


def test_neither_an_input_nor_what_it_drives_is_called_undriven_or_noise(page):
    assert "No source or input noticeably drives hiss." in words(page, "left-out")
    assert "less than half" not in words(page, "left-out")


def test_each_input_has_its_variables_and_a_picture(page):
    assert re.search("g ↓ falls .* a ↑ rises", words(page, "input-1"))
    assert "d shifts" in words(page, "input-2")
    assert re.search('id="each-input".*?</section>', page, re.DOTALL)[0].count("<img") == 2


def test_names_and_levels_stay_text(page):
    assert all(level in words(page, "input-2") for level in SHIFTS)
    assert HEAT not in page
    assert "<b>" not in page


def test_an_unseen_level_is_warned_of_once(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("nlica.report.page.draw_pictures", lambda *_: Pictures(*[[]] * 7, ""))
    with pytest.warns(UserWarning, match="'lot' holds 'new'") as caught:
        nlica.write_report(fit[0], fit[1].assign(lot="new"), tmp_path / "report.html")
    assert len(caught) == 1


def test_a_correlation_is_shown_only_if_there_is_one(fit, page, monkeypatch):
    monkeypatch.setattr("nlica.report.page.draw_pictures", lambda *_: Pictures(*[[]] * 7, ""))
    model, table, latent = copy(fit[0]), fit[1], fit[0].model_.latent_model
    prior = replace(latent.prior, correlation=np.array([[1, -0.45], [-0.45, 1]]))
    model.model_ = replace(model.model_, latent_model=replace(latent, prior=prior))
    said = words(render_report(model, table, summarise(*fit), title=""), "correlation")
    assert "the other tends to be low" in said
    assert "s1 s2 \N{MINUS SIGN}0.45" in said
    assert 'id="correlation"' not in page


def test_the_monitor_marks_an_input_past_its_range_and_corrects_what_it_draws(fit, monkeypatch):
    model, table, strips = fit[0], rig(2, heat := np.linspace(0, 1.3, 300)), {}
    table.loc[50:100, "a"] += 2

    def image(_plot, names, *parts, has_units=False):
        if has_units:
            strips[names[0]] = [part[:, 0] for part in parts[:3]]
        return Image("", 1)

    monkeypatch.setattr("nlica.report.monitor.image", image)
    log, rows = Log(model.variable_names_, 0.01), model.check_table(table)
    watched = Monitor(model.model_, names_of(model), 0.01).watch(rows, None)
    log.add(Block(pd.DataFrame(rows, pd.Index(table.lot)), np.arange(1, 301), None), watched)
    page = render_monitor(model, log, title="", model_name="", warnings=[])
    assert f"{HEAT}→ measured g, a" in words(page, "key")
    assert "From row 51 to" in words(page, "episodes")
    np.testing.assert_array_equal(strips[HEAT][2], heat > fit[1][HEAT].max())
    corrected = table.a - 4 * (heat - fit[1][HEAT].mean())
    np.testing.assert_allclose(strips["a"][0], corrected, atol=0.3)
