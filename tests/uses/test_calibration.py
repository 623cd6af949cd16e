"""Quantities in their own units, from a few references."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, softmax
from scipy.stats import ortho_group
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.preprocessing import scale

import nlica
from nlica.uses.baseline import SCORES
from nlica.uses.calibration import processes
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.calibration.views import families_of, predictors_of


@pytest.fixture(scope="module")
def data():
    data = nlica.datasets.make_linear_mixture(3, 12, n_rows=1500, noise=0.1, random_state=0)
    table = pd.DataFrame(data.table).add_prefix("x")
    table["hiss"] = np.random.default_rng(0).normal(size=1500)
    truth = pd.DataFrame(
        {"load": 300 + 50 * data.sources[:, 0], "wear": np.exp(data.sources[:, 1] / 3)}
    )
    return table, truth, nlica.LinearSparseICA(3, n_init=2, random_state=0).fit(table)


@pytest.fixture
def rig(data):
    return deepcopy(data)


@pytest.mark.parametrize("is_linear", [False, True])
def test_a_process_agrees_with_scikit_learn_and_with_leaving_rows_out(is_linear):
    rng = np.random.default_rng(0)
    predictors, targets, new = (rng.normal(size=shape) for shape in ((12, 2), 12, (5, 2)))
    targets, noise = (targets - targets.mean()) / targets.std(), processes.NOISES[10]
    kernel = 0.1 * kernels.DotProduct(0) + 10 + kernels.WhiteKernel(noise)
    kernel = kernel if is_linear else kernel + kernels.Matern(nu=2.5)

    def peer(rows):
        with np.errstate(divide="ignore"):
            return GaussianProcessRegressor(kernel, optimizer=None).fit(
                predictors[rows], targets[rows]
            )

    process = processes._Process(predictors, targets, processes.Kernel(np.ones(2), is_linear))
    means, variances = (moment[10] for moment in process(new))
    expected, spreads = peer(slice(None)).predict(new, return_std=True)
    np.testing.assert_allclose(means, expected, atol=1e-6)
    np.testing.assert_allclose(variances, spreads**2 * process.squares[10] / 9, rtol=1e-5)
    left_out = [peer(np.arange(12) != k).predict(predictors[[k]])[0] for k in range(12)]
    np.testing.assert_allclose(process.leave_one_out()[2][10], targets - left_out, atol=1e-6)


def test_a_row_that_is_left_out_has_no_say_in_the_scores():
    rng, kernel = np.random.default_rng(0), processes.Kernel(np.full(3, 0.5))
    predictors, targets = rng.normal(size=(12, 3)), rng.normal(size=12)
    # With a first target at the others' mean, the two fits centre the targets alike.
    targets[0] = targets[1:].mean()
    without = processes._Process(predictors, targets, kernel).leave_one_out()[1][:, 0]
    refitted = processes._Process(predictors[1:], targets[1:], kernel).leave_one_out()[0]
    np.testing.assert_allclose(softmax(without), softmax(refitted), rtol=1e-5)


def spectra(rng):
    """Faint bands on a baseline that scatter multiplies and shifts, and the first band's height."""
    waves, heights = np.linspace(0, 1, 100), rng.normal(size=(320, 3))
    bands = np.exp(-((waves - np.c_[[0.2, 0.5, 0.7]]) ** 2) / 0.005)
    gains, shifts = 0.2 * rng.normal(size=(2, 320, 1))
    table = (1 + waves + 0.01 * heights @ bands) * (1 + gains) + shifts
    return table + 2e-4 * rng.normal(size=table.shape), heights[:, 0]


def faint_direction(rng):
    """Principal axes that fall off steeply, and one of the later ones."""
    scores = rng.normal(size=(320, 16))
    return scores * 0.55 ** np.arange(16) @ ortho_group.rvs(16, random_state=rng), scores[:, 7]


@pytest.mark.parametrize("draw", [spectra, faint_direction])
def test_it_matches_ridge_where_the_sources_do_not_help(draw):
    gains = []
    for seed in range(100, 109):
        table, values = draw(np.random.default_rng(seed))
        table = scale(table)
        sources = PCA(2, whiten=True, random_state=0).fit_transform(table)
        predictors, families = np.c_[table, sources, sources], families_of(table.shape[1], 2)
        regression = processes.Regression.of(predictors[:20], values[:20], families)[0]
        peer = RidgeCV(np.geomspace(1e-3, 1e2, 12)).fit(table[:20], values[:20])
        ours, theirs = regression(predictors[20:])[0], peer.predict(table[20:])
        gains.append(r2_score(values[20:], ours) - r2_score(values[20:], theirs))
    assert np.mean(gains) > -0.03


def test_the_surrogate_keeps_a_faint_direction():
    table, values = faint_direction(np.random.default_rng(100))
    table = scale(table)
    sources = PCA(2, whiten=True, random_state=0).fit_transform(table)
    quantiles = np.quantile(sources, ndtr(SCORES), axis=0)
    predictors = predictors_of(table, sources, quantiles)
    regression = processes.Regression.of(predictors[:20], values[:20], families_of(16, 2))[0]
    surrogate = Surrogate.of(regression, 1, predictors, quantiles)
    assert np.std(surrogate(predictors)[0] - regression(predictors)[0]) < 1e-4


def test_ten_references_give_units_and_name_the_source(rig):
    table, truth, model = rig
    found = model.calibrate(table[:10], truth[:10]).measure(table[10:])
    assert list(found) == ["load", "wear", "load_se", "wear_se"]
    assert found.index.equals(table.index[10:])
    assert r2_score(truth[10:], found[["load", "wear"]]) > 0.9
    nearest = model.set_output(transform="pandas").transform(table).corrwith(truth.load).abs()
    assert model.calibration_.follows["load"] == nearest.idxmax()
    assert model.summary().measures[nearest.idxmax()] == ["load"]


@pytest.mark.parametrize(("count", "noise"), [(10, 0.0), (20, 0.3), (150, 0.1)])
def test_the_errors_that_it_states_are_honest(rig, count, noise):
    table, truth, model = rig
    truth += noise * truth.std().to_numpy() * np.random.default_rng(0).normal(size=truth.shape)
    covered, ratios = [], []
    for start in range(0, 900, 150 if count < 100 else 450):
        rows = slice(start, start + count)
        found = model.calibrate(table[rows], truth[rows]).measure(table[1000:])
        errors = (found[truth.columns] - truth[1000:]).abs()
        covered.append((errors.to_numpy() < 2 * found.iloc[:, 2:].to_numpy()).mean())
        ratios.append(model.calibration_.error / np.sqrt((errors**2).mean()))
    assert 0.9 < np.mean(covered) < 0.995
    assert 0.7 < np.median(ratios) < 1.4 + 4 / count  # one row fewer costs much, among few


def test_what_the_sources_miss_is_regressed_on_the_table(rig):
    table, _, model = rig
    quantity = (table.hiss + table.x0).rename("q")
    found = model.calibrate(table[:30], quantity[:30]).measure(table).q
    peer = RidgeCV().fit(table[:30], quantity[:30]).predict(table)
    assert r2_score(quantity, found) > r2_score(quantity, peer) - 0.02


def test_noise_follows_no_source(rig):
    table, _, model = rig
    found = model.calibrate(table[:20], np.random.default_rng(5).normal(size=20)).calibration_
    assert found.follows.isna().all()
    assert found.error["q1"] > 0.9 * found.spread["q1"]


def test_gaps_are_allowed_and_widen_the_error(rig):
    table, truth, model = rig
    references = truth.mask(np.arange(1500)[:, None] % 100 != [0, 1])
    model.calibrate(table.assign(x3=table.x3.mask(table.index % 200 == 0)), references)
    assert list(model.calibration_.n_references) == [15, 15]
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.7)
    gappy.iloc[0] = table.iloc[0].where(table.columns == "hiss")
    gappy = gappy.dropna(how="all")
    found, truth = model.measure(gappy), truth.loc[gappy.index]
    assert ((found.load - truth.load).abs() < 2 * found.load_se).mean() > 0.9
    assert found.load_se[0] > 0.6 * truth.load.std()
    pd.testing.assert_frame_equal(model.measure(gappy[5:8]), found[5:8], rtol=1e-4)


def test_a_calibration_is_replaced_kept_on_failure_saved_and_dropped_by_a_fit(rig, tmp_path):
    table, truth, model = rig
    model.calibrate(table[:20], truth[:20]).calibrate(table[:12], truth.wear[:12])
    with pytest.raises(nlica.InputError):
        model.calibrate(table[:20], truth[:20].assign(wear=1.0))
    nlica.save(model, tmp_path / "model")
    found = nlica.load(tmp_path / "model").measure(table)
    assert list(found) == ["wear", "wear_se"]
    pd.testing.assert_frame_equal(found, model.measure(table))
    with pytest.raises(NotFittedError, match="not calibrated"):
        model.fit(table[:200]).measure(table)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda truth: truth[:19], "20 rows, but 19"),
        (lambda truth: truth.mask(truth.index.to_series() > 8, axis=0), "for 9 rows"),
        (lambda truth: truth * np.nan, "for 0 rows"),
        (lambda truth: truth.assign(wear="low"), "'wear' hold something other"),
        (lambda truth: truth.assign(wear=np.inf), "'wear' is infinite in row 1"),
        (lambda truth: truth.assign(wear=2), "all the same"),
        (lambda truth: truth.assign(load_se=truth.wear), "Two results would be named 'load_se'"),
        (lambda truth: truth[::-1], "not row for row"),
        (lambda truth: {"load": truth.load[::-1]}, "not row for row"),
        (lambda _: "load", "must be a table"),
    ],
)
def test_bad_references_are_refused_with_their_cause(rig, spoil, cause):
    table, truth, model = rig
    with pytest.raises(nlica.InputError, match=cause):
        model.calibrate(table[:20], spoil(truth[:20]))
