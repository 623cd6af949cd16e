"""Alarms, their blame, and each variable's contribution."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.uses.baseline import Baseline

NAMES = list("abcdefgh")
SLOPES = np.array([[1, 0], [2, 0], [-1, 0], [1, 1], [1, -1], [0, 1], [0, 2], [0, -1.0]])
KEPT = Path(__file__).parents[1] / "io" / "models" / "version-1"


def rig(sources, seed=1):
    noise = np.random.default_rng(seed).normal(0, 0.2, (len(sources), 8))
    table = pd.DataFrame(sources @ SLOPES.T + noise, columns=NAMES)
    return table.assign(valve=2 * table.a + 5, total=table.f + table.g, setpoint=7.0)


def healthy(n_rows, seed):
    return rig(np.random.default_rng(seed).normal(size=(n_rows, 2)), seed + 1)


def fitted(table):
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(table)


@pytest.fixture(scope="module")
def model():
    return fitted(healthy(4000, 0))


@pytest.fixture
def rows():
    return healthy(200, 10)


@pytest.mark.parametrize("share", [0.002, 0.01, 0.1])
def test_new_healthy_rows_alarm_about_as_often_as_asked(model, share):
    found = model.row_diagnostics(healthy(20_000, 20), false_alarms=share)
    assert share / 2 < found.alarm.mean() < 1.3 * share
    assert found.blame.notna().equals(found.alarm)
    assert list(found) == ["misfit", "out_of_range", "s1_se", "s2_se", "alarm", "blame"]


def test_gaps_do_not_change_the_rate(model):
    table = healthy(10_000, 30)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.3)
    table.iloc[0] = np.nan
    alarms = model.row_diagnostics(table).alarm
    assert 0.004 < alarms.mean() < 0.016
    assert not alarms[0]


def test_sensors_that_wander_slowly_do_not_cry_wolf():
    def log(n_rows, seed):
        rng = np.random.default_rng(seed)
        noise = lfilter([0.04], [1, -0.98], rng.normal(size=(n_rows + 500, 8)), axis=0)[500:]
        return rng.normal(size=(n_rows, 2)) @ SLOPES.T + noise

    later = log(5000, 99)
    rates = [fitted(log(1000, seed)).row_diagnostics(later).alarm.mean() for seed in range(3)]
    assert np.mean(rates) < 0.02


def test_fewer_or_more_dependent_rows_raise_the_limit():
    levels = np.random.default_rng(0).normal(size=30)
    few, slow, many = levels, np.repeat(levels, 20), np.tile(levels, 20)
    limits = [
        Baseline(*[None] * 5, levels, held_out).limit(0.001) for held_out in (few, slow, many)
    ]
    assert min(limits[:2]) > limits[2] + 0.2


def test_a_linear_models_surprise_is_the_mahalanobis_distance(model, rows):
    errors = rows[NAMES].to_numpy()
    precision = np.linalg.inv(SLOPES @ SLOPES.T + 0.04 * np.eye(8))
    exact = np.einsum("ri,ij,rj->r", errors, precision, errors)
    np.testing.assert_allclose(model.contributions(rows).sum(axis=1), exact, rtol=0.2)


@pytest.mark.parametrize("column", ["a", "d", "g", "valve", "total", "setpoint"])
def test_a_larger_fault_never_looks_healthier_and_is_blamed(model, rows, column):
    surprises, misfits = [], []
    for size in (2, 5, 10, 30, 1e3, 1e30, 1e300):
        faulty = rows.assign(**{column: rows[column] + size * max(rows[column].std(), 1)})
        found, parts = model.row_diagnostics(faulty), model.contributions(faulty)
        assert found.alarm.all()
        assert (found.blame == column).all()
        assert (parts[column] / parts.sum(axis=1)).min() > 0.7
        surprises.append(parts.sum(axis=1))
        misfits.append(found.misfit.median())
    assert (np.diff(surprises, axis=0) > 0).all()
    assert (np.diff(misfits) > -0.01).all()


def test_a_stuck_copy_is_caught_within_its_range(model, rows):
    found = model.row_diagnostics(rows.assign(valve=5.0))
    assert not found.out_of_range.all()
    assert found.alarm.mean() > 0.95
    assert found.blame.mode()[0] == "valve"


def test_a_copy_answers_for_the_gap_that_it_fills(model, rows):
    found = model.row_diagnostics(rows.assign(a=np.nan, valve=rows.valve + 100))
    assert (found.blame == "valve").all()


def test_so_does_a_total(model, rows):
    assert model.row_diagnostics(rows.assign(f=np.nan)).alarm.mean() < 0.03
    found = model.row_diagnostics(rows.assign(f=np.nan, total=rows.total + 30))
    assert (found.blame == "total").all()


def test_a_source_out_of_its_range_is_blamed_under_its_name(model):
    sources = np.c_[np.full(100, 9.0), np.zeros(100)]
    name = model.summary().drives.map(lambda drives: "b" in drives).idxmax()
    assert (model.row_diagnostics(rig(sources)).blame == name).mean() > 0.95
    parts = model.contributions(rig(sources)).mean()
    assert parts[["a", "b", "c"]].sum() > 4 * parts[["f", "g", "h"]].sum()


def test_a_spiky_sources_usual_bursts_do_not_blunt_the_alarm():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(4000, 2))
    sources[::50, 0] *= 30
    model, rows = fitted(rig(sources)), healthy(200, 10)
    assert model.row_diagnostics(rows.assign(h=rows.h + 1.5)).alarm.mean() > 0.95


def test_a_row_is_judged_alone(model, rows):
    faulty = rows.assign(d=rows.d + 0.8)
    whole = model.row_diagnostics(faulty)
    assert 0 < whole.alarm[50:60].sum() < 10
    pd.testing.assert_frame_equal(model.row_diagnostics(faulty[50:60]), whole[50:60], atol=1e-5)


@pytest.mark.parametrize("share", [0, 1, 5, -0.1, np.nan, "1%", True, None])
def test_a_bad_rate_is_refused(model, rows, share):
    with pytest.raises(nlica.InputError, match="false_alarms must be a share"):
        model.row_diagnostics(rows, false_alarms=share)


def test_a_model_of_version_1_alarms_by_its_own_noise():
    model = nlica.load(KEPT / "linear.nlica")
    data = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=0)
    table = pd.DataFrame(data.table, columns=model.feature_names_in_)
    assert 0 < model.row_diagnostics(table).alarm.mean() < 0.03
    assert (model.row_diagnostics(table.assign(c=table.c + 30)).blame == "c").all()
