"""Codes, stale readings, bounds and bearings are told from measurements that look like them."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.estimators import blocks
from nlica.io.results.applying import apply_in_blocks, find_sources
from nlica.preparation.cells.record import Cells

N_ROWS = 2000
MIXING = np.vstack([np.eye(3), -np.eye(3), np.eye(3) + 0.5 * np.roll(np.eye(3), 1, axis=1)])


def log_of(causes, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(causes), 9))
    return pd.DataFrame(causes @ MIXING.T + noise, columns=list("abcdefghi"))


@pytest.fixture
def causes():
    steps = np.random.default_rng(1).normal(size=(3, N_ROWS))
    paces = zip((0.6, 0.85, 0.95), steps, strict=True)
    return np.transpose([lfilter([np.sqrt(1 - a * a)], [1, -a], shocks) for a, shocks in paces])


@pytest.fixture
def log(causes):
    return log_of(causes)


def at_random(share, seed=2):
    return np.random.default_rng(seed).random(N_ROWS) < share


def read(table):
    values = table.to_numpy(float)
    return pd.DataFrame(Cells.of(values).read(values), columns=table.columns)


def fitted(table):
    return nlica.LinearSparseICA(random_state=0).fit(table)


@pytest.mark.parametrize("share", [0.005, 0.04, 0.6])
@pytest.mark.parametrize(("code", "level"), [(-200, 0), (9999, 0), (0, 20), (-1, 3), (0, 0)])
def test_a_code_is_a_gap(log, code, level, share):
    is_coded = at_random(max(share, 0.04) if abs(code - level) < 5 else share)
    log += level
    coded = log.assign(a=log.a.mask(is_coded, code))
    pd.testing.assert_frame_equal(read(coded), log.assign(a=log.a.mask(is_coded)))


def test_columns_that_fail_together_do_not_vouch_for_each_other(log):
    is_coded = np.zeros(log.shape, bool)
    is_coded[300:450, :7] = is_coded[900:1000, :4] = True
    pd.testing.assert_frame_equal(read(log.mask(is_coded, -200)), log.mask(is_coded))


def test_a_rating_scale_has_codes_too(log):
    ratings = (log + 3).round().clip(1, 5)
    coded = ratings.assign(a=ratings.a.mask(at_random(0.05), 99))
    pd.testing.assert_frame_equal(read(coded), coded.replace(99, np.nan))


def test_a_code_of_one_column_is_a_value_in_another(log):
    log["a"], log["b"] = log.a.mask(at_random(0.05), 999), (999 + 20 * log.b).round()
    assert (log.b == 999).sum() > 20
    pd.testing.assert_frame_equal(read(log), log.assign(a=log.a.replace(999, np.nan)))


def test_a_stopped_machine_reads_a_true_zero(log):
    log += 30
    log.iloc[500:700, :2] = 0
    log.iloc[500:700, 2:5] -= 20
    pd.testing.assert_frame_equal(read(log), log)


def test_a_code_neither_makes_a_source_nor_blinds_the_alarms(log, causes, tmp_path):
    coded = log.assign(a=log.a.mask(at_random(0.04), -200))
    nlica.save(fitted(coded), tmp_path / "rig.nlica")
    model = nlica.load(tmp_path / "rig.nlica")
    assert nlica.metrics.mcc(causes, model.transform(coded)) > 0.98
    assert any("'a' holds -200" in note for note in model.diagnostics_.notes)
    assert model.row_diagnostics(coded).alarm.mean() < 0.02
    assert model.row_diagnostics(log.assign(a=log.a + 1)).alarm.mean() > 0.9
    assert (model.remove_sources(coded, [0])[:, 0] == -200).sum() == (coded.a == -200).sum()


def filled_forward(log):
    return log.assign(**log[list("aeg")].iloc[::25].reindex(log.index).ffill())


@pytest.mark.parametrize("way", [1, -1])
def test_only_the_fresh_readings_of_a_slow_tag_count(log, way):
    expected = log.assign(**log[list("aeg")].iloc[::25].reindex(log.index))
    np.testing.assert_array_equal(read(filled_forward(log)[::way]), expected[::way])


def test_slow_tags_are_fitted_and_read_alike_in_blocks(log, causes, monkeypatch):
    model = fitted(filled := filled_forward(log))
    assert model.n_components_ == 3
    whole = model.transform(filled)
    assert nlica.metrics.mcc(causes, whole) > 0.98
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 1)
    pieces = apply_in_blocks(find_sources, model, [filled[:610], filled[610:]])
    np.testing.assert_allclose(np.vstack([piece[1] for piece in pieces]), whole, atol=1e-3)


def test_a_set_point_that_holds_still_is_a_measurement(causes):
    causes[:, 0] = causes[::25, 0].repeat(25)
    log = log_of(causes).assign(a=causes[:, 0])
    pd.testing.assert_frame_equal(read(log), log)


def test_a_coarse_sensor_of_a_slow_cause_is_a_measurement(log, causes):
    log["c"] = (causes[:, 2] * 2).round()
    pd.testing.assert_frame_equal(read(log), log)


def test_a_frozen_stretch_is_a_gap(log):
    frozen, expected = log.copy(), log.copy()
    frozen.iloc[700:900, 2:] = log.iloc[700, 2:].to_numpy()
    expected.iloc[701:900, 2:] = np.nan
    pd.testing.assert_frame_equal(read(frozen), expected)


def test_new_rows_may_hold_a_column_that_was_never_stale(log):
    varied = log.iloc[[0] * 50].assign(a=np.linspace(-1, 1, 50)).to_numpy()
    np.testing.assert_array_equal(Cells.of(log.to_numpy()).read(varied), varied)


def test_clipped_readings_and_detection_limits_are_bounds(log):
    table = log.assign(a=log.a.clip(-1.5, 1), b=log.b.mask(log.b < -0.5, -1.2)).to_numpy()
    cells = Cells.of(table)
    np.testing.assert_allclose(cells.bounds[:, :2], [[-1.5, -0.5], [1, np.nan]], atol=0.01)
    assert np.isnan(cells.bounds[:, 2:]).all()
    np.testing.assert_allclose(cells.read(table)[:, 1], log.b.clip(-0.5), atol=0.01)
    assert cells.read(np.full((1, 9), 9999.0))[0, 0] == 9999


@pytest.mark.parametrize(("start", "period"), [(0, 360), (-180, 360), (-np.pi, 2 * np.pi)])
def test_bearings_go_in_and_come_back_as_angles(log, causes, start, period):
    bearings = start + period * ((0.98 + 0.07 * log[["a", "d"]]) % 1)
    model = fitted(table := log.assign(**bearings))
    assert model.n_components_ == 3
    sources = model.transform(table)
    assert nlica.metrics.mcc(causes, sources) > 0.98
    for result in (model.inverse_transform(sources), model.remove_sources(table, [0, 1, 2])):
        assert (abs(result[:, 0] - start - period / 2) <= period / 2 + 0.5).all()
    errors = (model.inverse_transform(sources)[:, 0] - table.a + period / 2) % period - period / 2
    assert errors.std() < 0.01 * period


def test_a_column_that_only_spans_a_circle_is_no_bearing(log):
    log["a"] = 180 + 180 * np.tanh(2 * log.a)
    log["b"] = np.pi * log.b / log.b.abs().max()
    pd.testing.assert_frame_equal(read(log), log)


def test_a_designed_experiment_is_all_measurements():
    levels = np.stack(np.meshgrid(*[[0, 0, 0, 1, 2, 3, 4, 5, 20]] * 3), axis=-1).reshape(-1, 3)
    table = pd.DataFrame(levels @ MIXING.T)
    pd.testing.assert_frame_equal(read(table), table)


def test_a_pump_that_is_often_off_reads_a_true_zero(log):
    is_on = at_random(0.7)[::20].repeat(20)
    log = log.assign(a=is_on * (50 + log.a), b=4 * is_on + log.b / 10, c=15 * is_on + log.c)
    pd.testing.assert_frame_equal(read(log), log)


@pytest.mark.parametrize("levels", [[1, 3, 9], [-80, 4, 25, 37]])
def test_a_level_that_has_an_effect_is_no_code(log, levels):
    steps = np.random.default_rng(0).integers(len(levels), size=N_ROWS)
    log = log.assign(a=np.take(levels, steps) * 1.0, b=steps + log.b / 3, c=log.c / 3 - steps)
    pd.testing.assert_frame_equal(read(log), log)


def test_a_thermostats_switch_is_not_stale():
    phase, rng = np.arange(N_ROWS) % 40, np.random.default_rng(0)
    heat = np.outer(abs(phase - 20) / 10, [1, 0.8, 0.5]) + rng.normal(0, 0.1, (N_ROWS, 3))
    table = pd.DataFrame(np.c_[phase >= 20, heat])
    pd.testing.assert_frame_equal(read(table), table)


@pytest.mark.parametrize("code", [-1, -9, -99])
def test_a_code_beside_the_end_of_a_scale_is_no_bound(log, code):
    is_coded, rng = at_random(0.04), np.random.default_rng(0)
    log = log.assign(a=rng.uniform(0, 100, N_ROWS), b=30 * log.b % 360)
    found = read(log.assign(a=log.a.mask(is_coded, code), b=log.b.mask(np.roll(is_coded, 1), code)))
    np.testing.assert_array_equal(found.a, log.a.mask(is_coded))
    np.testing.assert_allclose(found.b % 360, log.b.mask(np.roll(is_coded, 1)))
    assert found.b.std() < 35


@pytest.mark.parametrize("mark", [0, -200])
def test_a_detection_limit_is_a_bound_however_it_is_written(log, mark):
    table = log.assign(a=(log.a + 10).mask(log.a < -0.8, mark)).to_numpy()
    assert Cells.of(table).bounds[0, 0] == pytest.approx(9.2, abs=0.01)


def test_removal_leaves_no_trace_of_a_source_in_censored_cells(log):
    table = log.assign(a=log.a.clip(-0.8))
    cleaned = fitted(table).remove_sources(table, [0, 1, 2])[:, 0]
    assert cleaned[log.a < -0.8].mean() == pytest.approx(cleaned[log.a > -0.8].mean(), abs=0.1)
