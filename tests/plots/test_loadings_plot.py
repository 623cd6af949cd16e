"""`plots.components` draws a spectrum's sources as curves, and other tables' as bars."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nlica
from nlica import plots

WAVENUMBERS = np.r_[np.arange(1000, 900, -5), np.arange(700, 600, -4)]
PURE = np.exp(-(((WAVENUMBERS - np.array([[950], [650]])) / 20) ** 2))


def fitted(labels):
    rng = np.random.default_rng(0)
    readings = rng.uniform(size=(500, 2)) @ PURE + 0.01 * rng.standard_normal((500, len(labels)))
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(
        pd.DataFrame(readings, None, labels)
    )


@pytest.fixture(scope="module")
def model():
    return fitted([f"{number} cm-1" for number in WAVENUMBERS])


def test_each_source_is_a_curve_in_its_own_lane_against_the_labels(model):
    ax = plots.components(model, ax=Figure().add_subplot())
    assert ax.get_xlim() == (1000, 604)
    assert ax.get_xlabel() == "cm-1"
    assert [label.get_text() for label in ax.get_yticklabels()] == ["s1", "s2"]
    peaks = []
    for line, middle, loadings in zip(ax.lines, ax.get_yticks(), model.components_, strict=True):
        points = np.delete(line.get_xydata(), 20, axis=0)
        assert np.isnan(line.get_xydata()[20]).all(), "nothing was measured from 900 to 700"
        np.testing.assert_allclose(points, np.c_[WAVENUMBERS, loadings])
        heights = (line.get_transform() - ax.transData).transform(points)[:, 1]
        assert 0.3 < np.abs(heights - middle).max() < 0.5
        peaks.append(points[heights.argmax(), 0])
    assert sorted(peaks) == pytest.approx([650, 950], abs=2)


def test_a_stretch_can_be_drawn_alone(model):
    ax = plots.components(model, variables=model.variable_names_[:15], ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[1].get_xydata()[:, 1], model.components_[1, :15])


def test_other_tables_get_signed_bars_whatever_their_units():
    rng = np.random.default_rng(0)
    slopes = np.array([1, -1, 0.6, 0])
    readings = rng.standard_normal((2000, 1)) * slopes
    readings += np.sqrt(1.05 - slopes**2) * rng.standard_normal(readings.shape)
    table = pd.DataFrame(readings * [1, 1000, 0.01, 5], columns=list("abcd"))
    model = nlica.LinearSparseICA(1, n_init=1, random_state=0).fit(table)
    ax = plots.components(model, variables=list("abcd"), ax=Figure().add_subplot())
    lengths = np.array([bar.get_width() for bar in ax.patches])
    np.testing.assert_allclose(lengths / lengths[0], slopes, atol=0.06)
    assert np.sign(lengths[0]) == np.sign(model.components_[0, 0])
