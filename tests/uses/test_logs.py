"""`smooth` and `impute`, and their commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.cli import main
from nlica.preparation.sampling import Sampling
from nlica.uses.smoothing import elapsed_steps, reach_of

KEPT = Path(__file__).parents[1] / "io" / "models"


@pytest.fixture(scope="module")
def causes():
    rng = np.random.default_rng(0)
    return np.transpose(
        [lfilter([np.sqrt(1 - a**2)], [1, -a], rng.normal(size=3000)) for a in (0.9, 0.97)]
    )


@pytest.fixture(scope="module")
def log(causes):
    """Six noisy sensors, of which one wanders and one saturates, with a copy and a total."""
    rng = np.random.default_rng(1)
    values = np.repeat(causes, 3, axis=1) + rng.normal(0, 0.7, (len(causes), 6))
    values[:, 0] = causes[:, 0] + lfilter([0.14], [1, -0.98], rng.normal(size=len(causes)))
    clock = pd.date_range("2024-01-01", periods=len(causes), freq="min", name="time")
    frame = pd.DataFrame(values, clock, list("abcdef"))
    return frame.assign(f=frame.f.clip(upper=1), copy=2 * frame.b + 1, total=frame.c + frame.d)


@pytest.fixture(scope="module")
def model(log):
    return nlica.LinearSparseICA(2, random_state=0).fit(log)


@pytest.fixture(scope="module")
def gappy(log):
    return log.mask(np.random.default_rng(2).random(log.shape) < 0.1)


def test_smoothing_lessens_the_error_of_a_noisy_log(model, log, causes):
    alone, smoothed = (nlica.metrics.mcc(causes, f(log)) for f in (model.transform, model.smooth))
    assert 1 - smoothed < 0.7 * (1 - alone)


def test_both_follow_the_clock(model, gappy):
    for method in (model.smooth, model.impute):
        forwards = np.asarray(method(gappy))
        np.testing.assert_allclose(np.asarray(method(gappy[::-1]))[::-1], forwards, atol=1e-3)
        # The clock starts again, so that neither run says anything of the other.
        runs = np.asarray(method(pd.concat([gappy[2000:], gappy[:2000]])))
        np.testing.assert_allclose(runs[1000:], method(gappy[:2000]), atol=1e-3)


def test_rows_that_are_absent_count_as_rows_of_gaps(model, log):
    is_kept = np.arange(len(log)) % 50 < 45
    blanked = log.where(np.broadcast_to(is_kept[:, None], log.shape))
    np.testing.assert_allclose(
        model.smooth(log[is_kept]), model.smooth(blanked)[is_kept], atol=0.01
    )


@pytest.mark.parametrize(
    ("sampling", "times", "expected"),
    [
        (Sampling(4), None, [0.25] * 3),
        (Sampling(2, 60), [0, 60, 60, 180, 360, 0, 60], [0.5, 0.5, 0.5, 0.5, 1.5, np.inf, 0.5]),
        (Sampling(1, 60), [0, 600, 1200], [10] * 3),
        (Sampling(1, 60), [0, 1, 2, 5], [1, 1, 1, 3]),
        (Sampling(), [50, 20, 10, 0], [1, 1, 1, 3]),
    ],
)
def test_time_is_counted_in_the_fit_s_steps(sampling, times, expected):
    clock = None if times is None else np.array(times, float)
    np.testing.assert_allclose(elapsed_steps(sampling, clock, len(expected)), expected)


def test_impute_keeps_measured_cells_relations_and_bounds(model, log, gappy):
    gappy = gappy.copy()
    gappy.iloc[7, 4] = 1e6
    filled, is_gap = model.impute(gappy), gappy.isna()
    pd.testing.assert_frame_equal(filled.mask(is_gap), gappy, check_exact=True, check_freq=False)
    assert filled.notna().all().all()
    np.testing.assert_allclose(filled["copy"], 2 * filled.b + 1, atol=1e-3)
    np.testing.assert_allclose(filled.total, filled.c + filled.d, atol=1e-3)
    assert filled.f.max() == 1


def test_impute_follows_a_sensor_s_own_wander(model, log, gappy):
    is_gap = gappy.a.isna()
    interpolated = (gappy.a.interpolate() - log.a)[is_gap].std()
    assert (model.impute(gappy).a - log.a)[is_gap].std() < 1.05 * interpolated


def test_a_bearing_and_a_code_are_filled_in_the_table_s_own_terms(causes):
    rng = np.random.default_rng(3)
    table = np.repeat(causes, 3, axis=1) + rng.normal(0, 0.1, (len(causes), 6))
    table[:, 0] = 40 * table[:, 0] % 360
    coded, is_code = table.copy(), rng.random(len(table)) < 0.05
    coded[is_code, 4] = -999
    model = nlica.LinearSparseICA(2, random_state=0).fit(coded)
    coded[::10, 0] = np.nan
    filled = model.impute(coded)
    assert ((filled[:, 0] >= 0) & (filled[:, 0] <= 360.4)).all()
    assert abs((filled[:, 0] - table[:, 0] + 180) % 360 - 180).max() < 25
    assert abs(filled[:, 4] - table[:, 4]).max() < 0.6


@pytest.mark.parametrize("name", ["version-1/linear", "version-2/linear"])
def test_a_model_with_no_order_judges_each_row_alone(name):
    model = nlica.load(KEPT / f"{name}.nlica")
    sources = np.random.default_rng(0).normal(size=(20, 2))
    table = pd.DataFrame(model.inverse_transform(sources), columns=model.feature_names_in_)
    gappy = table.mask(np.eye(20, 6, dtype=bool))
    np.testing.assert_array_equal(model.smooth(gappy), model.transform(gappy))
    expected = np.asarray(model.inverse_transform(model.transform(gappy)))
    np.testing.assert_allclose(model.impute(gappy), gappy.mask(gappy.isna(), expected), atol=1e-4)


@pytest.mark.parametrize("has_clock", [True, False])
def test_the_commands_give_in_overlapping_blocks_what_the_methods_give(
    has_clock, model, gappy, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setattr("nlica.estimators.blocks.BLOCK_CELLS", 0)
    long = pd.concat([gappy] * (1 + 6 * reach_of(model.model_) // len(gappy)), ignore_index=True)
    if has_clock:
        long.index = pd.date_range(end="2025", periods=len(long), freq="min", name="time")[::-1]
    nlica.save(model, "rig.nlica")
    long.to_csv("log.csv", index=has_clock)
    main(["fill", "rig.nlica", "log.csv", "--out", "filled.csv"])
    assert f"Filled {long.isna().sum().sum():,} cells." in capsys.readouterr().out
    main(["transform", "rig.nlica", "log.csv", "--smooth", "--out", "sources.csv"])
    filled, sources = (
        pd.read_csv(name, index_col=0 if has_clock else None)
        for name in ("filled.csv", "sources.csv")
    )
    assert list(filled.index.astype(str)) == list(long.index.astype(str))
    np.testing.assert_allclose(filled, model.impute(long), atol=0.01)
    np.testing.assert_allclose(sources, model.smooth(long), atol=0.01)
    read = nlica.read_table("log.csv").to_numpy()
    written = nlica.read_table("filled.csv").to_numpy()
    np.testing.assert_array_equal(np.where(np.isnan(read), np.nan, written), read)
