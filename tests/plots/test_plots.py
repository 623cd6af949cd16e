"""The plots show the fit's own numbers, legibly, with a user's names as they were typed."""

import json
from io import BytesIO
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import nlica
from nlica import plots
from nlica.plots.labels import short_labels
from nlica.plots.selection import chosen_variables, thinned

KEPT = Path(__file__).parents[1] / "io" / "models" / "version-1"
AWKWARD = ["<b>", "$x_$", "=1+1", r"$\frac$", "温度", "Outlet temperature of heat exchanger 2 [°C]"]
# Each variable's slope on each source, in its own units.
SLOPES = np.array([[3, 0], [2, 0], [-2, 0], [2, -1], [0, 2], [0, 1], [0, -1]])
MODEL_PLOTS = {
    "influence": lambda model, table, **options: plots.influence(model, **options),
    "responses": plots.responses,
    "sources": plots.sources,
    "stability": lambda model, table, **options: plots.stability(model, **options),
    "count_evidence": lambda model, table, **options: plots.count_evidence(model, **options),
}


@pytest.fixture(autouse=True)
def _no_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def truth():
    return np.random.default_rng(0).standard_normal((600, 2))


@pytest.fixture(scope="module")
def table(truth):
    noise = 0.2 * np.random.default_rng(1).standard_normal((len(truth), len(SLOPES)))
    return pd.DataFrame(100 + truth @ SLOPES.T + noise, columns=[*AWKWARD, "plain"])


@pytest.fixture(scope="module")
def model(table):
    return nlica.LinearSparseICA(n_init=2, random_state=0).fit(table)


@pytest.fixture(scope="module")
def slopes(model, table, truth):
    """The true slopes, in the order and with the signs of the sources that were found."""
    return SLOPES @ np.corrcoef(truth.T, model.transform(table).T)[:2, 2:].round()


class BlockModel:
    """As much of a fit as a heat map needs, at sizes that would be slow to fit."""

    def __init__(self, n_sources, n_variables):
        self.n_components_ = n_sources
        self.support_ = np.arange(n_variables)[:, None] % n_sources == np.arange(n_sources)
        self.influence_ = self.support_ * np.linspace(0.11, 1, n_variables)[:, None]
        self.variable_names_ = [f"sensor_{k}" for k in range(n_variables)]

    def get_feature_names_out(self):
        return [f"s{k + 1}" for k in range(self.n_components_)]


def texts(labels):
    return [label.get_text() for label in labels]


def assert_legible(ax):
    """No label is tiny, covers another, or is cut off."""
    ax.figure.draw_without_rendering()
    least, most = sorted(ax.get_xlim())
    across = [x for x in ax.get_xticklabels() if least <= x.get_position()[0] <= most]
    least, most = sorted(ax.get_ylim())
    down = [y for y in ax.get_yticklabels() if least <= y.get_position()[1] <= most]
    labels = [text for text in [*across, *down, *ax.texts, ax.xaxis.label] if text.get_text()]
    boxes = [label.get_window_extent() for label in labels]
    assert min(label.get_size() for label in labels) >= 8
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    page = ax.figure.bbox.padded(1)
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)


def luminance(colour):
    """As WCAG defines it."""
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("plot", MODEL_PLOTS.values(), ids=MODEL_PLOTS)
def test_a_plot_is_legible_on_its_own_figure(plot, model, table):
    assert_legible(plot(model, table))


def test_the_plots_draw_on_the_axes_given_and_leave_the_figure_its_size(model, table, truth):
    figure = Figure(figsize=(14, 9))
    *axes, last = figure.subplots(2, 3).flat
    for plot, ax in zip(MODEL_PLOTS.values(), axes, strict=True):
        assert plot(model, table, ax=ax) is ax
        assert ax.has_data()
    assert plots.recovery(truth, model.transform(table), ax=last) is last
    assert figure.get_size_inches().tolist() == [14, 9]
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("n_sources", "n_variables"), [(1, 3), (12, 24), (25, 100)])
def test_the_heat_map_is_legible_at_any_size(n_sources, n_variables):
    ax = plots.influence(BlockModel(n_sources, n_variables))
    assert len(ax.get_yticklabels()) == len(ax.texts) == n_variables
    assert_legible(ax)


def test_the_heat_map_needs_no_colour_vision():
    ax = plots.influence(BlockModel(1, 100))
    mesh = ax.collections[-1]
    cells = np.array([luminance(colour) for colour in mesh.to_rgba(mesh.get_array().ravel())])
    marks = np.array([luminance(text.get_color()) for text in ax.texts])
    assert (np.diff(cells) < 0).all()
    assert ((np.maximum(cells, marks) + 0.05) / (np.minimum(cells, marks) + 0.05)).min() > 4.4


def test_the_heat_map_marks_the_true_slopes(model, table, slopes):
    ax = plots.influence(model, variables=table.columns)
    drawn = np.zeros(slopes.shape)
    for text in ax.texts:
        source, row = text.get_position()
        drawn[row, source] = float(text.get_text().replace("↑", "+").replace("↓", "-"))
    np.testing.assert_allclose(drawn, slopes / table.std().to_numpy()[:, None], atol=0.06)


def test_the_responses_slope_as_the_truth_does_and_stay_in_their_cells(model, table, slopes):
    ax = plots.responses(model, table, variables=table.columns)
    drawn = np.zeros(slopes.shape)
    for curve in ax.collections[-2].get_segments():
        source, row = curve.mean(axis=0).round().astype(int)
        assert np.abs(curve - [source, row]).max() < 0.5
        on_screen = ax.transData.transform(curve)
        drawn[row, source] = np.sign(np.prod(on_screen[-1] - on_screen[0]))
    np.testing.assert_array_equal(drawn, np.sign(slopes))


def test_each_strip_shows_its_source_the_right_way_up(model, table):
    ax = plots.sources(model, table)
    strips = [line for line in ax.lines if len(line.get_xdata()) == len(table)]
    for strip, source in zip(strips, model.transform(table).T, strict=True):
        heights = ax.transData.transform(strip.get_xydata())[:, 1]
        assert np.corrcoef(heights, source)[0, 1] == pytest.approx(1)
        assert strip.get_xdata()[[0, -1]].tolist() == [1, len(table)]


def test_a_start_that_misses_a_source_has_a_mark_of_another_shape():
    model = nlica.load(KEPT / "sparse.nlica")
    model.diagnostics_.stability[:] = 0.99
    model.diagnostics_.stability[0, 1] = 0.4
    ax = plots.stability(model)
    marks = {line.get_marker(): line.get_xydata() for line in ax.lines}
    assert marks["o"][:, 0] == pytest.approx(0.99)
    assert [(x, round(y)) for x, y in marks["x"]] == [(pytest.approx(0.4), 1)]
    assert ax.get_xlim()[0] < 0.4


def test_the_evidence_bends_at_the_true_number(model):
    curve, kept = plots.count_evidence(model).lines
    fits = dict(curve.get_xydata())
    assert list(fits) == sorted(fits)
    assert fits[2] - fits[1] > 1 > abs(fits[3] - fits[2])
    assert list(kept.get_xdata()) == [2, 2]


def test_recovery_pairs_the_sources_and_says_which_was_missed():
    rng = np.random.default_rng(0)
    true = pd.DataFrame(rng.standard_normal((300, 3)), columns=["$x_$", "load", "wind"])
    found = np.c_[-np.exp(true["wind"]), true["$x_$"] + rng.standard_normal(300)]
    correlation = spearmanr(true["$x_$"], found[:, 1]).statistic
    ax = plots.recovery(true, found)
    assert texts(ax.texts) == [f"$x_$\ns2: {correlation:.2f}", "load\nno match", "wind\ns1: 1.00"]
    assert_legible(ax)


@pytest.mark.parametrize("name", ["sparse", "orthogonal", "flow"])
def test_every_estimator_can_be_drawn(name):
    model = nlica.load(KEPT / f"{name}.nlica")
    rows = json.loads((KEPT / f"{name}.json").read_text())["rows"]
    table = pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))
    assert len(plots.influence(model).texts) == model.support_.sum()
    curves = plots.responses(model, table).collections[-2].get_segments()
    assert len(curves) == model.support_.sum()
    assert all(np.isfinite(curve).all() and len(curve) > 1 for curve in curves)


def test_names_are_drawn_letter_for_letter(model):
    file = BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.influence(model).figure.savefig(file, format="svg")
    for name in ["&lt;b&gt;", "$x_$", "=1+1", r"$\frac$"]:
        assert f">{name}</text>" in file.getvalue().decode()


def test_names_that_would_look_alike_gain_their_positions():
    alike = [f"Temperature in tank {k} of the north hall" for k in (1, 2)]
    assert short_labels([*alike, "", "two\nlines", "bell\a"]) == [
        "Temperature … north hall #1",
        "Temperature … north hall #2",
        "#3",
        "two lines",
        "bell? #5",
    ]


def test_a_weak_source_keeps_its_variables_among_very_many():
    model = BlockModel(2, 400)
    model.influence_[:, 1] /= 10
    shown, note = chosen_variables(model, None)
    assert model.support_[shown].sum(axis=0).tolist() == [50, 50]
    assert note == "The 100 most strongly driven of 400 variables."


def test_thinning_does_not_hide_a_fast_cycle():
    rows, positions = thinned(np.arange(20_000)[:, None] % 10)
    assert len(rows) == 2000
    assert (np.diff(positions) > 0).all()
    assert set(rows.ravel()) == set(range(10))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plots.influence(nlica.SparseICA()), "not fitted yet"),
        (lambda model: plots.influence(np.eye(3)), "fitted estimators"),
        (lambda model: plots.influence(model, variables=["rain"]), "no variable 'rain'"),
        (lambda model: plots.influence(model, variables=[]), "at least one"),
        (lambda model: plots.sources(model, np.zeros(7)), "a table with rows"),
        (lambda model: plots.stability(nlica.load(KEPT / "flow.nlica")), "has no verdicts"),
        (lambda model: plots.count_evidence(nlica.load(KEPT / "sparse.nlica")), "was given"),
        (lambda model: plots.recovery(np.eye(5), np.eye(4)), "5 rows, not 4"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_figure(draw, message, model):
    with pytest.raises(nlica.InputError, match=message):
        draw(model)
    assert not pyplot.get_fignums()
