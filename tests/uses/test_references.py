"""Calibration on what labs and loggers really give, and what its file keeps."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.signal import lfilter

import nlica
from nlica.uses.calibration.processes import Regression
from nlica.uses.calibration.surrogate import Basis
from nlica.uses.calibration.views import families_of, predictors_of

MIXING = np.array(
    [
        [1, 1, -1, 0.6, 0.3, 0, 0, 0.5, 0],
        [0, 0, 0, 0.7, 1, 1, -0.8, 0, 0],
        [0, 0.3, 0, 0, 0, 0, -0.6, 0.8, 1],
    ]
)
ROWS = np.arange(0, 6000, 150)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(100)
    causes = np.transpose(
        [
            lfilter([(1 - a * a) ** 0.5], [1, -a], rng.normal(size=7000))[1000:]
            for a in (0.9, 0.98, 0.99)
        ]
    )
    clock = pd.date_range("2026-03-02", periods=6000, freq="min")
    table = pd.DataFrame(causes @ MIXING + 0.1 * rng.normal(size=(6000, 9)), clock).add_prefix("x")
    return table, causes, nlica.LinearSparseICA(3, n_init=2, random_state=0).fit(table)


@pytest.fixture
def log(fitted):
    return deepcopy(fitted)


def calibrated(model, table, rows, values):
    return model.calibrate(table.iloc[rows], {"q": values}).calibration_.loc["q"]


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    ("places", "slip"),
    [
        ([20], lambda q: q * 10),
        ([-1], lambda q: q * 10),
        ([0], lambda q: q / 10),
        ([5], lambda q: -q),
        ([3], lambda q: q + 9),  # within the others' range
        ([2, 17, 30, 31], lambda q: q * 10),
        ([9], lambda q: 1e12),
    ],
)
def test_slips_are_named_and_change_nothing(log, places, slip):
    table, causes, model = log
    values = 50 + 5 * causes[ROWS, 2]
    wrong = np.sort(np.argsort(values)[places])
    values[wrong] = slip(values[wrong])
    assert calibrated(model, table, ROWS, values).discounted == list(table.index[ROWS[wrong]])
    assert rms(model.measure(table).q - 50 - 5 * causes[:, 2]) < 0.6


@pytest.mark.parametrize("codes", [[-999], [0], [-1, 9999]])
@pytest.mark.parametrize("rows", [ROWS, np.arange(0, 6000, 75)[:-4]])
def test_a_code_is_a_gap(log, codes, rows):
    table, causes, model = log
    given = np.arange(6000) if rows is ROWS else np.arange(0, 6000, 75)
    is_measured = np.isin(given, rows)
    values = np.where(is_measured, 50 + 5 * causes[given, 2], np.resize(codes, len(given)))
    assert calibrated(model, table, given, values).discounted == list(
        table.index[given[~is_measured]]
    )
    found = model.measure(table[:50])
    calibrated(model, table, given, np.where(is_measured, values, np.nan))
    pd.testing.assert_frame_equal(found, model.measure(table[:50]), rtol=1e-3)


def test_a_code_is_not_counted_as_a_reference(log):
    table, causes, model = log
    with pytest.raises(nlica.InputError, match="8 rows with readings, not counting -999"):
        calibrated(model, table, ROWS, np.where(ROWS < 1200, causes[ROWS, 0], -999))


@pytest.mark.parametrize(
    "law",
    [
        lambda s: np.exp(2 * s),
        lambda s: np.sinh(2 * s),
        lambda s: s**3,
        lambda s: np.maximum(s - 1, 0),
        lambda s: np.where(s > 0, 100 + s, 0),  # a plant that is off
        lambda s: 1.0 * (s > 1.5),
        lambda s: np.exp(1.5 * np.random.default_rng(0).normal(size=len(s))),  # unseen by sensors
    ],
)
def test_true_extremes_are_kept(log, law):
    table, causes, model = log
    rows = np.r_[ROWS, causes[:, 0].argmax()]
    assert calibrated(model, table, rows, law(causes[rows, 0])).discounted == []


@pytest.mark.parametrize("run", [40, 5])
def test_the_error_of_consecutive_references_is_that_of_the_whole_log(log, run):
    table, causes, model = log
    truth, ratios, covered = 40 * np.exp(causes[:, 2] / 4) + 2 * causes[:, 1] ** 2, [], []
    for first in range(0, 700, 140):
        rows = (np.arange(40 // run)[:, None] * 730 + np.arange(run)).ravel() + first * (
            1 + run // 6
        )
        stated, found = calibrated(model, table, rows, truth[rows]).error, model.measure(table)
        ratios.append(rms(found.q - truth) / stated)
        covered.append(np.mean(abs(found.q - truth) < 2 * found.q_se))
    assert 0.5 < np.median(ratios) < 1.6
    assert np.median(covered) > 0.85


def test_a_blank_row_measures_nothing(log):
    table, causes, model = log
    calibrated(model, table, ROWS, causes[ROWS, 0])
    rows = table[:3].copy()
    rows.iloc[1] = np.nan
    assert model.measure(rows).isna().to_numpy().tolist() == [[k == 1] * 2 for k in range(3)]


@pytest.mark.parametrize(
    "lost", [[8], [1, 6, 7, 8], [3, 4, 5, 8], [0, 1, 2, 8], [0, 1, 2, 4, 5, 6, 8]]
)
@pytest.mark.parametrize(
    "law", [lambda s: s[:, 2], lambda s: s[:, 0] + s[:, 2], lambda s: s[:, 0] - s[:, 2] ** 2]
)
def test_standard_errors_cover_what_gaps_hide(log, lost, law):
    table, causes, model = log
    calibrated(model, table, ROWS, law(causes[ROWS]))
    table.iloc[:, lost] = np.nan
    found = model.measure(table)
    errors = found.q - law(causes)
    assert np.mean(abs(errors) < 2 * found.q_se) > 0.9
    assert rms(found.q_se) < 1.7 * rms(errors)


def test_gaps_are_charged_what_filling_them_costs_in_the_reference_rows(log):
    """A sensor has become ten times as noisy since the fit, and the quantity is its reading."""
    table, _, model = log
    table["x4"] += np.random.default_rng(0).normal(size=len(table))
    calibrated(model, table, ROWS, table.x4.to_numpy()[ROWS])
    found = model.measure(table.assign(x4=np.nan))
    assert np.mean(abs(found.q - table.x4) < 2 * found.q_se) > 0.85


def test_gaps_do_not_multiply_the_work(log, monkeypatch):
    table, causes, model = log
    calibrated(model, table, ROWS, causes[ROWS, 0])
    counts, features = [], Basis.__call__
    monkeypatch.setattr(
        Basis,
        "__call__",
        lambda basis, rows, wave: counts.append(len(rows)) or features(basis, rows, wave),
    )
    model.measure(table.mask(np.random.default_rng(0).random(table.shape) < 0.1))
    assert len(table) < sum(counts) < 2 * len(table)


def test_the_surrogate_answers_as_the_regression_does(log):
    table, causes, model = log
    values = np.exp(causes[ROWS, 0] / 2) + causes[ROWS, 1]
    calibrated(model, table, ROWS, values)
    quantity, sources = model.model_.quantities[0], model.transform(table)
    predictors = predictors_of(
        model.model_.columns.standardise(table.to_numpy()), sources, quantity.quantiles
    )
    regression, held_out = Regression.of(predictors[ROWS], values, families_of(9, 3))
    (means, variances), found = regression(predictors), model.measure(table)
    errors = np.sqrt(variances * held_out.overconfidence)
    assert rms((found.q - means) / errors) < 0.15
    assert rms(np.log(found.q_se / errors)) < 0.15
    here, step = predictors[:5], 0.01 * np.eye(15)
    rises = [quantity.surrogate(here + h)[0] - quantity.surrogate(here - h)[0] for h in step]
    np.testing.assert_allclose(
        quantity.surrogate.gradients(here).T, np.divide(rises, 0.02), atol=1e-3
    )


def holds_any(path, secrets):
    """Whether some array of the file has one of these numbers, or an entry for each row."""
    arrays = [a for name, a in load_file(path).items() if "quantities" in name]
    numbers = np.concatenate([a.ravel() for a in arrays])
    is_listed = np.isclose(numbers[:, None], secrets.ravel(), rtol=1e-9, atol=0).any()
    return is_listed or any(len(secrets) in a.shape for a in arrays)


def test_a_file_holds_no_reference_and_does_not_grow_with_them(log, tmp_path):
    table, causes, model = log
    rows = np.arange(7, 6000, 163)
    calibrated(model, table, rows, causes[rows, 0])
    nlica.save(model, tmp_path / "few")
    standardised = model.model_.columns.standardise(table.to_numpy()[rows])
    assert not holds_any(tmp_path / "few", np.c_[table.iloc[rows], standardised, causes[rows, 0]])
    calibrated(model, table, slice(None), np.where(np.isin(range(6000), rows), causes[:, 0], -999))
    nlica.save(model, tmp_path / "many")
    assert (tmp_path / "many").stat().st_size < (tmp_path / "few").stat().st_size + 100
    assert nlica.load(tmp_path / "many").calibration_.n_discounted["q"] == 6000 - len(rows)


def test_a_file_of_version_2_loses_its_rows_when_saved_again(tmp_path):
    kept = Path(__file__).parents[1] / "io" / "models" / "version-2" / "linear.nlica"
    old = {name.rpartition(".")[2]: array for name, array in load_file(kept).items()}
    secrets = np.c_[old["inputs"], old["targets"]]
    nlica.save(nlica.load(kept), tmp_path / "again")
    assert holds_any(kept, secrets)
    assert not holds_any(tmp_path / "again", secrets)
    assert nlica.load(tmp_path / "again").calibration_.n_references["speed"] == 12
