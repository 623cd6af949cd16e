"""A log's alarms, their blame and kind, and its episodes."""

from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import nlica
from nlica.preparation.sampling import Sampling, times_of
from nlica.stats.forecasts import Drift
from nlica.uses.alarms import Names
from nlica.uses.monitoring.charts import SPAN, moving_averages
from nlica.uses.monitoring.episodes import Episodes
from nlica.uses.monitoring.monitor import Monitor
from nlica.uses.monitoring.runs import run_lengths
from nlica.uses.monitoring.timing import Timing
from nlica.uses.smoothing import elapsed_steps

SLOPES = np.array([[1, 0], [2, 0], [-1, 0], [1, 1], [1, -1], [0, 1], [0, 2], [0, -1.0]])
HEALTHY = 2000
MODELS = Path(__file__).parents[1] / "io" / "models"


def log_of(n_rows, seed=0, memories=(0.8, 0.95)):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(2, n_rows + 5000))
    causes = [
        lfilter([(1 - a**2) ** 0.5], [1, -a], e) for a, e in zip(memories, steps, strict=True)
    ]
    table = np.transpose(causes)[5000:] @ SLOPES.T + rng.normal(0, 0.1, (n_rows, 8))
    return pd.DataFrame(table, pd.date_range("2026", periods=n_rows, freq="min"), list("abcdefgh"))


def fitted(log):
    return nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(log[:HEALTHY])


@pytest.fixture(scope="module")
def model():
    return fitted(log_of(HEALTHY))


@pytest.fixture
def later():
    return log_of(HEALTHY + 600, seed=1)[HEALTHY:]


def spoiled(log, column, change, rows=slice(200, None)):
    log = log.copy()
    log.loc[log.index[rows], column] = change(log.loc[log.index[rows], column])
    return log


def test_a_long_healthy_log_keeps_the_rate_and_has_no_episode(model):
    watched = model.monitor(log_of(40_000, seed=2))
    assert list(watched) == ["alarm", "blame", "kind", "surprise", "episode"]
    assert 0.001 < watched.alarm.mean() < 0.01
    assert not watched.episode.any()
    assert watched.alarm.equals(watched.surprise > 1)
    assert watched.alarm.equals(watched.blame.notna())


def test_slow_logs_keep_the_rate():
    logs = [log_of(12_000, seed, (0.995, 0.999)) for seed in range(3)]
    assert np.mean([fitted(log).monitor(log[HEALTHY:]).alarm.mean() for log in logs]) < 0.015


@pytest.mark.parametrize(
    ("change", "kind", "least"),
    [
        (lambda f: f + 0.2, "disagrees", 0.9),
        (lambda f: f + 1e9, "disagrees", 0.99),
        (lambda f: f + np.random.default_rng(0).normal(0, 0.5, len(f)), "disagrees", 0.7),
        (lambda f: f * np.nan, "missing", 0.99),
        (lambda f: f.mask(np.arange(len(f)) % 2 == 0), "missing", 0.49),
        (lambda f: f.iloc[0], "stuck", 0.95),
    ],
)
def test_a_fault_is_blamed_and_opens_one_episode(model, later, change, kind, least):
    watched = model.monitor(spoiled(later, "f", change))
    assert ((watched.blame == "f") & (watched.kind == kind))[200:].mean() > least
    assert not watched.episode[:200].any()
    assert (watched.episode[260:] == 1).all()


def test_a_source_that_leaves_its_range_is_blamed(model, later):
    watched = model.monitor(later + 7 * SLOPES[:, 0])[50:]
    assert watched.blame.mode()[0] in model.get_feature_names_out()
    assert (watched.kind == "out of range").mean() > 0.9


@pytest.mark.parametrize(("factor", "kind"), [(np.nan, "missing"), (0, "stuck")])
def test_a_dead_logger_is_never_healthy(model, later, factor, kind):
    later[200:] = later[200:] * factor + later.iloc[199]
    watched = model.monitor(later)[210:]
    assert (watched.blame == "(every variable)").all()
    assert (watched.kind == kind).all()
    assert (watched.episode == 1).all()
    assert watched.surprise.isna().all()


def test_a_dead_sensor_hides_no_later_fault(model, later):
    dead = spoiled(later, "a", lambda a: a * np.nan)
    watched = model.monitor(spoiled(dead, "g", lambda g: g - 0.8, slice(400, None)))
    assert (watched.blame[200:400] == "a").mean() > 0.95
    assert (watched.blame[420:] == "g").all()


def test_a_gross_fault_is_soon_forgotten_and_blames_no_neighbour(model, later):
    watched = model.monitor(spoiled(later, "f", lambda f: f + 3, slice(200, 220)))
    assert (watched.blame[200:260].dropna() == "f").mean() > 0.9
    assert not watched.episode[280:].any()


def test_gaps_and_settings_like_the_healthy_ones_raise_nothing():
    log = log_of(3 * HEALTHY).assign(mode=lambda log: 1.0 * (np.arange(len(log)) > 700))
    log["a"] = log.a.mask(np.random.default_rng(0).random(len(log)) < 0.1)
    assert not fitted(log).monitor(log[HEALTHY:]).kind.isin(["missing", "stuck"]).any()


def test_a_rare_flag_blunts_nothing():
    log = log_of(HEALTHY + 400)
    log["flag"] = 1.0 * (np.random.default_rng(0).random(len(log)) < 0.018)
    model, leaking = fitted(log), log[HEALTHY:].assign(f=lambda log: log.f - 0.8)
    assert model.row_diagnostics(leaking).alarm.mean() > 0.9
    assert not model.monitor(log[HEALTHY:]).episode.any()


def test_a_trend_that_goes_on_is_healthy_and_hides_no_offset():
    log = log_of(10 * HEALTHY)
    log += np.outer(np.arange(len(log)) / HEALTHY * 4, SLOPES[:, 1])
    model, later = fitted(log), log[HEALTHY:]
    assert not model.monitor(later).episode.any()
    assert model.row_diagnostics(later[: 2 * HEALTHY]).alarm.mean() < 0.02
    watched = model.monitor(spoiled(later, "a", lambda a: a + 0.25, slice(-200, None)))
    assert (watched.blame[-150:] == "a").mean() > 0.9


@pytest.mark.parametrize("size", [1, 7, 250])
def test_blocks_and_order_change_nothing(model, later, size):
    log = spoiled(spoiled(later, "f", lambda f: f + 0.3), "a", lambda a: 1.0, slice(280, 330))
    log = log.drop(log.index[295:325])[150:350]
    whole, times = model.monitor(log), times_of(log)
    monitor = Monitor(model.model_, Names(list(log), ["s1", "s2"]), 0.01)
    blocks = [slice(start, start + size) for start in range(0, len(log), size)]
    pieces = pd.concat(monitor.watch(log.to_numpy()[rows], times[rows]).alarms for rows in blocks)
    assert whole.episode.max() == 2
    for other in (pieces.set_axis(log.index), model.monitor(log[::-1])[::-1]):
        pd.testing.assert_frame_equal(other, whole, rtol=1e-4)


def test_a_break_starts_afresh(model, later):
    before = spoiled(later[:300], "f", lambda f: f + 3)
    joined, alone = model.monitor(pd.concat([before, later[400:]])), model.monitor(later[400:])
    pd.testing.assert_frame_equal(joined[300:], alone, rtol=1e-4, check_freq=False)


CLOCKS = {
    "milliseconds": lambda clock: clock.as_unit("ms").asi8,
    "hours for minutes": lambda clock: clock.floor("h"),
    "blank for a while": lambda clock: clock.where(np.arange(len(clock)) // 40 != 9),
    "hourly": lambda clock: pd.date_range(clock[0], periods=len(clock), freq="h"),
    "out of turn": lambda clock: clock - pd.to_timedelta(90 * (clock.minute == 7), "s"),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_another_clock_hides_no_offset(model, later, clock):
    log = spoiled(later, "f", lambda f: f + 0.2)
    watched = model.monitor(log.set_axis(CLOCKS[clock](log.index)))
    assert (watched.blame[260:] == "f").mean() > 0.95
    assert (watched.episode[260:] == 1).all()


@pytest.mark.parametrize("clock", list(CLOCKS)[:3])
def test_another_clock_for_the_same_rows_gives_the_same_steps(model, later, clock):
    times = times_of(later.set_axis(CLOCKS[clock](later.index)))
    np.testing.assert_allclose(elapsed_steps(model.model_.sampling, times, len(times))[60:], 1)


@pytest.mark.parametrize("size", [1, 7])
def test_breaks_are_the_same_in_blocks(size):
    steps = np.random.default_rng(0).choice([0, 1, 30, 900, -1, -200, np.nan], 280)
    times, sampling = np.nancumsum(steps) + 0 * steps, Sampling(1, 1.0, 0.0)
    whole, timing = Timing(sampling).read(times), Timing(sampling)
    pieces = [timing.read(block) for block in times.reshape(-1, size)]
    assert 20 < whole[0].sum() < 140
    np.testing.assert_array_equal(np.hstack(pieces), whole)


def test_an_offset_adds_up_in_a_sensor_that_is_seldom_read():
    log = log_of(2 * HEALTHY)
    log["f"] = log.f.where(np.arange(len(log)) % 8 == 0)
    watched = fitted(log).monitor(spoiled(log[HEALTHY:], "f", lambda f: f + 0.3, slice(1000, None)))
    assert not watched.episode[:1000].any()
    assert (watched.blame[1300:] == "f").mean() > 0.9


def test_a_sensor_that_goes_on_drifting_is_in_range():
    log = log_of(10 * HEALTHY)
    log["f"] += 0.5 * np.arange(len(log)) / HEALTHY
    watched = fitted(log).monitor(log[HEALTHY:])
    assert watched.alarm.mean() < 0.01
    assert not watched.episode.any()


def test_the_largest_error_takes_the_blame_from_a_narrower_chart(model, later):
    model, scales = copy(model), model.model_.charts.scales.copy()
    scales[6] *= 4
    model.model_ = replace(model.model_, charts=replace(model.model_.charts, scales=scales))
    watched = model.monitor(spoiled(later, "g", lambda g: g + 0.6))
    assert (watched.blame[300:] == "g").mean() > 0.95


def test_an_update_forgets_no_operating_point_and_no_pause():
    log = log_of(3 * HEALTHY, memories=(0.8, 0.5)) / 3
    log += np.outer(np.arange(len(log)) // 400 % 2 * 2, SLOPES[:, 1])
    log.loc[np.arange(len(log)) % 400 > 350, "a"] = np.nan
    model = fitted(log).update(log[HEALTHY : HEALTHY + 300])
    assert not model.monitor(log[HEALTHY + 300 :]).episode.any()


@pytest.mark.parametrize(("factor", "kind"), [(np.nan, None), (0, "stuck")])
def test_an_update_gives_up_a_blank_sensor_and_not_a_stuck_one(model, later, factor, kind):
    log = later.assign(f=later.f * factor)
    watched = deepcopy(model).update(log[:150]).monitor(log[150:])
    assert set(watched.kind[watched.episode > 0][20:]) == ({kind} if kind else set())


def test_a_held_tag_is_read_by_the_clock_when_the_newest_row_is_first():
    log = log_of(HEALTHY + 1000)
    log["a"] = log.a.where(np.arange(len(log)) % 10 == 0).ffill()
    model, later = fitted(log), log[HEALTHY:]
    np.testing.assert_allclose(model.smooth(later[::-1])[::-1], model.smooth(later), atol=1e-3)
    gappy = later.assign(b=np.nan)
    np.testing.assert_allclose(model.impute(gappy[::-1])[::-1], model.impute(gappy), atol=1e-3)
    assert (model.update(later[::-1]).changes_.moved == "").all()


def test_a_copy_hides_no_fault_of_its_original_and_is_only_missing_when_blank(later):
    def copied(log):
        return log.assign(z=1.8 * log.f + 32)

    model = fitted(copied(log_of(HEALTHY)))
    watched = model.monitor(copied(spoiled(later, "f", lambda f: f + 0.2)))
    assert (watched.blame[260:] == "f").mean() > 0.9
    assert (model.monitor(copied(later).assign(z=np.nan)).blame == "z").mean() > 0.99


def test_a_small_offset_adds_up_in_a_log_that_was_fitted_in_strides():
    log = log_of(22_000, memories=(0.998, 0.999))
    model = nlica.LinearSparseICA(2, n_init=1, random_state=0).fit(log[:20_000])
    assert model.model_.sampling.stride > 3
    watched = model.monitor(spoiled(log[20_000:], "f", lambda f: f + 0.15, slice(1500, None)))
    assert not watched.episode[:1500].any()
    assert (watched.blame[1560:] == "f").mean() > 0.9


def test_a_flag_that_no_complete_row_shows_is_no_constant_and_hides_no_spike():
    log, rows = log_of(HEALTHY + 500), np.arange(HEALTHY + 500)
    log = log.assign(a=log.a.where(rows % 10 == 0), flag=1.0 * (rows % 50 == 3))
    watched = fitted(log).monitor(spoiled(log[HEALTHY:], "f", lambda f: f + 1, slice(5, None, 50)))
    assert watched.alarm[5::50].all()


def test_an_array_is_a_log_without_a_clock(later):
    model = fitted(log_of(HEALTHY).to_numpy())
    watched = model.monitor(spoiled(later, "f", lambda f: f + 0.25).to_numpy())
    assert (watched.blame[250:] == "x5").mean() > 0.9


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_file_judges_each_row_alone(version):
    model = nlica.load(MODELS / f"version-{version}" / "linear.nlica")
    table = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=0).table
    log = pd.DataFrame(table, columns=model.feature_names_in_)
    alone = model.row_diagnostics(log := spoiled(log, "c", lambda c: c + 3), false_alarms=0.005)
    assert alone.alarm[200:].all()
    assert model.monitor(log).alarm.equals(alone.alarm)


def test_a_bad_rate_is_refused(model, later):
    with pytest.raises(nlica.InputError, match="false_alarms must be a share"):
        model.monitor(later, false_alarms=1.5)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=1), st.integers(0, 5))
def test_runs_and_averages_are_those_of_a_loop(rows, before):
    goes_on, is_break = np.array([row[0] for row in rows]), np.array([not row[1] for row in rows])
    length, average, lengths, averages = before, float(before), [], []
    for value, restarts in zip(goes_on, is_break, strict=True):
        length = (length * (not restarts) + 1) * value
        average = average * (not restarts) * (1 - 1 / SPAN) + value / SPAN
        lengths, averages = [*lengths, length], [*averages, average]
    assert run_lengths(goes_on, before, is_break).tolist() == lengths
    found = moving_averages(np.c_[goes_on, -1.0 * goes_on], np.array([before, -before]), is_break)
    np.testing.assert_allclose(found, np.outer(averages, [1, -1]))


def test_an_average_waits_through_a_gap():
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(size=(200, 3))).mask(rng.random((200, 3)) < 0.7)
    values.iloc[0] = 0
    expected = values.ewm(alpha=1 / SPAN, adjust=False, ignore_na=True).mean()
    np.testing.assert_allclose(moving_averages(values.to_numpy(), np.zeros(3)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_episodes_are_those_of_a_loop(seed):
    draws = np.random.default_rng(seed).random((3, 2000))
    is_alarm, is_break = draws[0] < 0.1, draws[2] < 0.01
    is_sure, quiet, count, is_open, expected = is_alarm & (draws[1] < 0.2), 0, 0, False, []
    for alarm, sure, restarts in zip(is_alarm, is_sure, is_break, strict=True):
        quiet = 0 if alarm else quiet + 1
        is_open = is_open and quiet <= SPAN and not restarts
        count, is_open = count + (sure and not is_open), is_open or sure
        expected.append(count * is_open)
    episodes, blocks = Episodes(), np.split(np.array([is_alarm, is_sure, is_break]), 40, axis=1)
    assert np.concatenate([episodes.numbers(*block) for block in blocks]).tolist() == expected


def test_a_random_walk_strays_about_as_its_drift_allows_and_noise_has_none():
    steps = np.random.default_rng(0).normal(size=(6000, 300))
    walks = steps.cumsum(axis=0)
    squares = (walks[-1] - walks[:2000].mean(axis=0)) ** 2
    assert 0.5 < squares.mean() / Drift.of(walks[:2000]).variance(2).mean() < 1.5
    assert Drift.of(steps).variance(2).mean() < 0.005
