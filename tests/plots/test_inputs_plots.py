"""The plots of a model that has inputs."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nlica
from nlica import plots
from nlica.estimators.bands import bands_of, input_bands
from nlica.estimators.inputs import UnseenLevelWarning

SENSORS, HEAT, LOT = list("abcdefgh"), "$heat_$", "lot"
SHIFTS = {"$x_$": 0.0, "<b>": 3.0, "third": -2.0}


@pytest.fixture(scope="module")
def fit():
    """The heat scales `a`, bends `c` and lowers `h`, which has no source. The lot shifts `f`."""
    rng = np.random.default_rng(0)
    heat, lot = rng.uniform(-1, 1, 1000), pd.Series(rng.choice(list(SHIFTS), 1000))
    values = rng.laplace(size=(1000, 2)) @ [[1, 1, -1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, -1, 0]]
    values[:, 0] *= 1 + 0.8 * heat
    values[:, [2, 5, 7]] += np.c_[6 * heat**2, lot.map(SHIFTS), -3 * heat]
    table = pd.DataFrame(values + rng.normal(0, 0.1, values.shape), columns=SENSORS)
    table.insert(0, LOT, lot)
    table.insert(3, HEAT, heat)
    table.loc[:4, [LOT, HEAT, "b"]] = np.nan
    model = nlica.LinearSparseICA(2, inputs=[HEAT, LOT], n_init=2, random_state=0)
    return model.fit(table), table


def drawn(plot, *arguments, **options):
    ax = plot(*arguments, **options, ax=Figure(layout="constrained").add_subplot())
    ax.figure.savefig(BytesIO(), dpi=30)  # a name that was taken for a formula would fail here
    return ax


def texts(labels):
    return [label.get_text() for label in labels]


def test_an_input_is_a_column_set_apart_and_never_a_row(fit):
    model, table = fit
    for ax in (drawn(plots.influence, model), drawn(plots.responses, model, table)):
        assert texts(ax.get_xticklabels()) == ["s1", "s2", HEAT, LOT]
        assert np.diff(ax.get_xticks()).argmax() == 1
        assert sorted(texts(ax.get_yticklabels())) == SENSORS
    assert sorted(texts(drawn(plots.components, model).get_yticklabels())) == SENSORS
    every = drawn(plots.influence, model, variables=table.columns)
    assert texts(every.get_yticklabels()) == SENSORS


def test_the_heat_map_says_which_way_an_input_acts_and_what_it_explains(fit):
    model, table = fit
    ax = drawn(plots.influence, model, variables=SENSORS)
    columns = dict(zip(ax.get_xticks(), texts(ax.get_xticklabels()), strict=True))
    cells = {(columns[x.get_position()[0]], x.get_position()[1]): x.get_text() for x in ax.texts}
    signs = {SENSORS[row]: mark[0] for (name, row), mark in cells.items() if name == HEAT}
    assert signs == {"a": "\N{MULTIPLICATION SIGN}", "c": "↕", "h": "↓"}
    share = table[LOT].map(SHIFTS).var() / table.f.var()
    assert int(cells[LOT, 5].rstrip("%")) == pytest.approx(100 * share, abs=4)


def test_a_number_is_drawn_along_its_true_curve(fit):
    ax = drawn(plots.input_effect, *fit, HEAT, variables=["c"])
    heat, change = ax.lines[0].get_data()
    np.testing.assert_allclose(change, 6 * heat**2 - 2, atol=0.5)
    assert ax.get_xlim() == pytest.approx((-1, 1), abs=0.02)
    assert texts(drawn(plots.input_effect, *fit, HEAT).get_yticklabels()) == ["h", "c", "a"]


def test_the_band_widens_where_a_source_acts_more_strongly(fit):
    ax = drawn(plots.input_effect, *fit, HEAT, variables=["a"])
    heat, edge = ax.collections[0].get_paths()[0].vertices.T
    assert np.ptp(edge[heat > 0.9]) > 4 * np.ptp(edge[heat < -0.9])


def test_a_word_is_drawn_by_its_levels_means(fit):
    model, table = fit
    ax = drawn(plots.input_effect, model, table, LOT)
    means = dict(zip(texts(ax.get_xticklabels()), ax.lines[0].get_ydata(), strict=True))
    middle = table[LOT].map(SHIFTS).mean()
    assert means == pytest.approx({word: x - middle for word, x in SHIFTS.items()}, abs=0.2)


def test_rows_of_an_unseen_level_are_drawn_with_a_warning(fit):
    model, table = fit[0], fit[1].assign(lot="new")
    with pytest.warns(UnseenLevelWarning):
        assert len(drawn(plots.sources, model, table).lines[0].get_xdata()) == len(table)
    with pytest.warns(UnseenLevelWarning):
        assert len(drawn(plots.responses, model, table).get_yticks()) == len(SENSORS)


def test_a_variable_is_no_input_and_an_input_no_variable(fit):
    with pytest.raises(nlica.InputError, match="no input 'a'"):
        drawn(plots.input_effect, *fit, "a")
    with pytest.raises(nlica.InputError, match="'lot' is an input"):
        drawn(plots.influence, fit[0], variables=[LOT])


def test_an_input_is_no_point_of_a_spectrum_whatever_its_label():
    rng, points = np.random.default_rng(0), np.arange(400, 480, 4)
    peaks = np.exp(-(((points - np.c_[[416, 460]]) / 6) ** 2))
    causes = rng.laplace(size=(400, 2))
    table = pd.DataFrame(causes @ peaks + rng.normal(0, 0.03, (400, 20)), columns=points)
    table.insert(0, 900, causes[:, 1])
    model = nlica.LinearSparseICA(1, inputs=[900], n_init=1, random_state=0).fit(table)
    ((source,),), ((measured,),) = bands_of(model), input_bands(model)
    assert (source.name, measured.name) == ("412\N{EN DASH}420", "456\N{EN DASH}464")
    assert drawn(plots.components, model).get_xlim() == (400, 476)
    assert texts(drawn(plots.input_effect, model, table, 900).get_yticklabels()) == ["460"]
    assert measured.name in model._repr_html_()
