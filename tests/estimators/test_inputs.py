from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nlica
from nlica.estimators.inputs import UnseenLevelWarning
from nlica.metrics import mcc
from nlica.preparation.inputs import scaling

SENSORS = [f"x{k}" for k in range(12)]
LOADINGS = np.kron(np.eye(2), [1.0, 0.8, -0.9, 0.7, 1.1, -0.6])
SHIFTS = {"A": 0.0, "B": 2.0, "C": -1.5}


def readings(sources, ambient, shift):
    """The ambient adds a curve to six sensors and scales two. The batch shifts four."""
    heat, clean = (ambient - 20) / 5, sources @ LOADINGS
    clean[:, :2] *= 1 + 0.3 * heat[:, None]
    clean[:, 3:9] += np.outer(2 * heat + 0.5 * heat**2, [1, -1, 0.7, 1, 0.8, -0.6])
    clean[:, 8:] += np.outer(shift, [1, 1, -1, 0.5])
    return clean


def rig(seed, n_rows=2000, ambient=None):
    rng = np.random.default_rng(seed)
    sources = lfilter([0.6], [1, -0.8], rng.normal(size=(n_rows, 2)), axis=0)
    if ambient is None:
        ambient = 20 + 7 * np.sin(np.arange(n_rows) / 23) + rng.normal(0, 0.5, n_rows)
    batch = pd.Series(np.repeat(rng.choice(list(SHIFTS), n_rows // 20), 20))
    clean = readings(sources, ambient, batch.map(SHIFTS).to_numpy())
    table = pd.DataFrame(clean + rng.normal(0, 0.1, clean.shape), columns=SENSORS)
    return table.assign(ambient=ambient, batch=batch), sources


@pytest.fixture(scope="module")
def model():
    return nlica.LinearSparseICA(inputs=["ambient", "batch"], random_state=0).fit(rig(0)[0])


def test_only_the_hidden_sources_are_returned(model):
    table, sources = rig(1)
    assert model.transform(table).shape == (2000, 2)
    assert mcc(model.transform(table), sources) > 0.99


def test_the_summary_says_what_each_input_drives_and_explains(model):
    summary, table = model.summary(), rig(0)[0]
    assert list(summary.verdict[2:].items()) == [("ambient", "measured"), ("batch", "measured")]
    assert set(summary.drives["ambient"]) == set(SENSORS[:2] + SENSORS[3:9])
    assert set(summary.drives["batch"]) == set(SENSORS[8:])
    by_batch = np.array([0] * 8 + [1, 1, 1, 0.25]) * table.batch.map(SHIFTS).var()
    expected = (by_batch / table[SENSORS].var()).mean()
    assert summary.explained["batch"] == pytest.approx(expected, abs=0.02)
    assert summary.explained.sum() == pytest.approx(0.99, abs=0.02)


def test_removing_an_input_corrects_the_table_for_it(model):
    table, sources = rig(1)
    cleaned = model.remove_sources(table, "batch")
    errors = cleaned[SENSORS] - readings(sources, table.ambient.to_numpy(), np.zeros(2000))
    assert errors.std().max() < 0.17
    pd.testing.assert_frame_equal(cleaned[["ambient", "batch"]], table[["ambient", "batch"]])
    plain = model.remove_sources(table, ["ambient", "batch"])[SENSORS].to_numpy()
    assert (plain - sources @ LOADINGS).std(axis=0).max() < 0.2


def test_a_source_is_removed_as_it_acts_at_the_rows_own_inputs(model):
    table, sources = rig(1)
    cleaned = model.remove_sources(table, ["s1", "s2"])[SENSORS].to_numpy()
    rest = readings(0 * sources, table.ambient.to_numpy(), table.batch.map(SHIFTS).to_numpy())
    assert (cleaned - rest).std(axis=0).max() < 0.2


def test_gaps_in_inputs_and_variables_are_inferred(model):
    table, sources = rig(1)
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    filled, is_gap = model.impute(gappy), gappy.isna()
    assert mcc(model.transform(gappy), sources) > 0.98
    assert (filled.batch == table.batch)[is_gap.batch].mean() > 0.97
    assert (filled.ambient - table.ambient)[is_gap.ambient].abs().median() < 0.3
    assert (filled[SENSORS] - table[SENSORS])[is_gap].std().max() < 0.25
    pd.testing.assert_frame_equal(filled.mask(is_gap), gappy, check_dtype=False)


def test_a_fit_takes_gaps_codes_and_wild_values_in_its_inputs():
    table, sources = rig(0)
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    gappy.loc[::40, "ambient"], gappy.loc[7, "ambient"], gappy.loc[9, "x4"] = -999, 2050, 1e6
    found = nlica.LinearSparseICA(inputs=["ambient", "batch"], random_state=0).fit_transform(gappy)
    assert found.shape[1] == 2
    assert mcc(found, sources) > 0.98
    assert abs(found).max() < 6


def test_an_unseen_level_gets_the_average_effect_and_a_warning(model):
    table, sources = rig(1)
    table = table[(is_kept := table.batch == "A")].assign(batch="D")
    with pytest.warns(UnseenLevelWarning, match="'batch' holds 'D'"):
        found, filled, watched = model.transform(table), model.impute(table), model.monitor(table)
    assert mcc(found, sources[is_kept]) > 0.98
    assert set(filled.batch) == {"D"}
    assert not watched.episode.any()


@pytest.mark.parametrize("peak", [26, 32, 40])
def test_a_change_of_ambient_raises_no_episode(model, peak):
    ambient = np.r_[np.full(400, 15.0), np.linspace(15, peak, 200), np.full(400, peak)]
    table = rig(2, 1000, ambient)[0]
    watched, is_beyond = model.monitor(table), ambient > rig(0)[0].ambient.max()
    assert not watched.episode.any()
    assert watched.alarm.mean() < 0.02
    assert "ambient" not in set(watched.blame[watched.alarm])
    said = (watched.blame == "ambient") & (watched.kind == "out of range")
    np.testing.assert_array_equal(said, is_beyond & ~watched.alarm)
    judged = model.row_diagnostics(table)
    assert judged.out_of_range[is_beyond].all()
    assert judged.alarm.mean() < 0.03


@pytest.mark.parametrize(
    ("peak", "sensor", "leak"), [(26, "x5", 0.5), (30, "x5", 3), (40, "x10", 0.5)]
)
def test_a_leak_during_a_change_of_ambient_raises_one(model, peak, sensor, leak):
    table = rig(2, 1000, np.linspace(15, peak, 1000))[0]
    table.loc[800:, sensor] -= leak
    watched = model.monitor(table)
    assert not watched.episode[:795].any()
    assert (watched.episode[850:] > 0).mean() > 0.9
    assert watched.blame[watched.episode > 0].mode()[0] == sensor


def test_a_quantity_may_depend_on_an_input(model, tmp_path):
    def quantities(table, sources):
        return pd.DataFrame({"level": sources[:, 0], "heat": sources[:, 1] + table.ambient / 5})

    (table, sources), (new, truth) = rig(0), rig(1, 500)
    calibrated = deepcopy(model).calibrate(table[::67], quantities(table, sources)[::67])
    nlica.save(calibrated, tmp_path / "model.nlica")
    gappy = new.mask(np.random.default_rng(0).random(new.shape) < 0.1)
    measured = nlica.load(tmp_path / "model.nlica").measure(gappy)
    assert (measured[["level", "heat"]] - quantities(new, truth)).std().max() < 0.15


def test_an_update_follows_a_sensor_that_an_input_drives(model):
    (table, _), (later, sources) = rig(1), rig(2)
    for rows in (table, later):
        rows["x4"] = 1.4 * rows.x4 + 2
    assert model.monitor(later).episode.any()
    updated = deepcopy(model).update(table)
    assert list(updated.changes_.index[updated.changes_.moved != ""]) == ["x4"]
    assert updated.changes_.gain["x4"] == pytest.approx(1.4, abs=0.05)
    assert not updated.monitor(later).episode.any()
    assert mcc(updated.transform(later), sources) > 0.99
    with pytest.raises(nlica.InputError, match="'ambient' is such as the fit never saw"):
        updated.update(rig(3, ambient=np.full(2000, 35.0))[0])


def test_the_score_is_a_density_at_each_input():
    rng = np.random.default_rng(0)
    heat = rng.uniform(-1, 1, 3000)
    slopes = np.c_[1 + 0.6 * heat, np.ones((3000, 3))]
    values = slopes * rng.normal(size=(3000, 1)) + rng.normal(0, 0.2, (3000, 4)) + heat[:, None]
    fitted = nlica.LinearSparseICA(1, inputs=[4], random_state=0).fit(table := np.c_[values, heat])
    covariances = slopes[:, :, None] * slopes[:, None] + 0.04 * np.eye(4)
    errors = (values - heat[:, None])[:, :, None]
    squares = (errors * np.linalg.solve(covariances, errors)).sum(axis=(1, 2))
    exact = -(squares + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2
    for part in (heat < -0.5, heat > 0.5):
        assert fitted.score(table[part]) == pytest.approx(exact[part].mean(), abs=0.06)


def test_a_gain_that_every_variable_shares_is_undone():
    rng = np.random.default_rng(0)
    sources, speed = rng.uniform(-1, 1, (1500, 2)), rng.uniform(-1, 1, 1500)
    values = sources @ np.tile(LOADINGS, 3) + rng.normal(0, 0.05, (1500, 36))
    table = np.c_[values * np.exp(1.5 * np.sin(4 * speed))[:, None], speed]
    assert mcc(nlica.LinearSparseICA(2, inputs=[36]).fit_transform(table), sources) > 0.99


def test_an_input_may_scale_one_of_two_sources_that_share_their_variables():
    rng = np.random.default_rng(0)
    sources, heat = rng.uniform(-1, 1, (1500, 2)), rng.uniform(-1, 1, (1500, 1))
    both = (1 + 0.8 * heat) * sources[:, :1] + sources[:, 1:] * [1, -1, 0.5, -0.7]
    values = np.c_[sources @ LOADINGS, both] + rng.normal(0, 0.05, (1500, 16))
    fitted = nlica.LinearSparseICA(inputs=[16]).fit(np.c_[values, heat])
    assert fitted.n_components_ == 2
    assert mcc(fitted.transform(np.c_[values, heat]), sources) > 0.99


def scaled_by(gains, shifts=0, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1.7, 1.7, (len(gains), 2)) @ LOADINGS
    return (values + rng.normal(0, 0.1, values.shape)) * np.c_[gains] + np.c_[shifts]


def test_nothing_overshoots_between_uneven_doses():
    def table(doses, seed):
        response = np.interp(doses, [0, 0.1, 1, 10, 100], [1, 1.5, 2, 2.5, 3])
        return np.c_[scaled_by(response, response, seed), doses]

    fitted = nlica.LinearSparseICA(2, inputs=[12]).fit(table(np.tile([0, 0.1, 1, 10, 100], 150), 0))
    for dose in (3.0, 50.0):
        new = table(np.full(300, dose), 1)
        np.testing.assert_allclose(fitted.transform(new).std(axis=0), 1, atol=0.15)
        assert fitted.row_diagnostics(new).alarm.mean() < 0.05


def test_a_level_of_two_rows_gets_no_gain_of_its_own():
    batch = np.r_[np.tile(list("ABC"), 250), ["D"] * 2]
    gains = pd.Series(batch).map({"A": 1, "B": 2, "C": 0.5, "D": 1})
    table = pd.DataFrame(scaled_by(gains), columns=SENSORS).assign(batch=batch)
    fitted = nlica.LinearSparseICA(2, inputs="batch").fit(table)
    new = pd.DataFrame(scaled_by(np.ones(300), seed=1), columns=SENSORS).assign(batch="D")
    np.testing.assert_allclose(fitted.transform(new).std(axis=0), 1, atol=0.2)


def test_sources_come_back_from_their_own_variables(model):
    sources = np.random.default_rng(0).normal(size=(50, 2))
    table = pd.DataFrame(model.inverse_transform(sources), columns=model.feature_names_in_)
    np.testing.assert_allclose(model.transform(table), sources, atol=0.05)


def test_a_model_file_keeps_the_inputs(model, tmp_path):
    nlica.save(model, tmp_path / "model.nlica")
    loaded, table = nlica.load(tmp_path / "model.nlica"), rig(1, 100)[0]
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    assert loaded.inputs == ["ambient", "batch"]


def test_a_pipeline_passes_them_by_name_or_by_position():
    table, sources = rig(0, 1000)
    table["batch"] = table.batch.map(SHIFTS)
    for inputs, output in ((["ambient", "batch"], "pandas"), ([12, 13], "default")):
        ica = nlica.LinearSparseICA(2, inputs=inputs, random_state=0)
        pipeline = make_pipeline(StandardScaler(), ica).set_output(transform=output)
        assert mcc(np.asarray(pipeline.fit_transform(table)), sources) > 0.99


def test_words_may_come_as_categories_objects_or_polars(model):
    table = rig(1, 100)[0]
    expected = model.transform(table)
    as_polars = pl.DataFrame({name: list(column) for name, column in table.items()})
    for given in (table.astype({"batch": "category"}), table.astype(object), as_polars):
        np.testing.assert_array_equal(model.transform(given), expected)


def test_an_input_may_stand_beside_wavelengths():
    table, sources = rig(0, 1000)
    table.columns = [*range(400, 412), "ambient", "batch"]
    fitted = nlica.LinearSparseICA(2, inputs=["ambient", "batch"], random_state=0).fit(table)
    assert mcc(fitted.transform(table), sources) > 0.98
    with pytest.raises(nlica.InputError, match="Column 1 is 399"):
        fitted.transform(table.rename(columns={400: 399}))


def test_an_input_that_drives_nothing_may_go_anywhere():
    table, rng = rig(0, 600)[0], np.random.default_rng(1)
    table["other"] = rng.uniform(size=600)
    fitted = nlica.LinearSparseICA(2, inputs=["ambient", "batch", "other"], random_state=0)
    watched = fitted.fit(table).monitor(table.assign(other=np.linspace(0, 20, 600)))
    assert watched.alarm.mean() < 0.02
    assert (fitted.monitor(table.assign(ambient=9999.0)).blame == "ambient").mean() > 0.9


def test_a_level_is_learned_where_another_input_is_missing():
    table, sources = rig(0, 1000)
    table.loc[table.batch == "B", "ambient"] = np.nan
    fitted = nlica.LinearSparseICA(2, inputs=["ambient", "batch"], random_state=0).fit(table)
    assert set(fitted.summary().drives["batch"]) >= set(SENSORS[8:])
    assert mcc(fitted.transform(table), sources) > 0.95


def test_a_sensor_that_an_input_drives_to_its_bound_is_corrected_and_raises_no_alarm():
    table = rig(0)[0]
    table["x3"] = table.x3.clip(upper=3.0)
    fitted = nlica.LinearSparseICA(2, inputs=["ambient", "batch"], random_state=0).fit(table)
    assert abs(fitted.remove_sources(table, "ambient").x3.corr(table.ambient)) < 0.15
    hot = rig(1, 600, np.full(600, 27.5))[0]
    assert not fitted.monitor(hot.assign(x3=hot.x3.clip(upper=3.0))).episode.any()


def test_words_come_back_as_they_were_written():
    table = rig(0, 400)[0]
    kind = pd.CategoricalDtype(["v2.0", "v2", "v1.0", "unused"], ordered=True)
    table["batch"] = table.batch.map({"A": "v1.0", "B": "v2", "C": "v2.0"}).astype(kind)
    fitted = nlica.LinearSparseICA(2, inputs=["ambient", "batch"], random_state=0).fit(table)
    filled = fitted.impute(table.assign(batch=table.batch.mask(table.index % 7 == 0)))
    pd.testing.assert_series_equal(filled.batch, table.batch)


def test_parts_cannot_have_inputs():
    with pytest.raises(nlica.InputError, match="true zero"):
        nlica.LinearSparseICA(inputs="batch", nonnegative=True).fit(rig(0, 200)[0])


def test_the_factors_follow_the_slope_of_their_loss(monkeypatch):
    def check(loss, start, **_):
        point = start + rng.normal(0, 0.1, start.shape)
        slopes = approx_fprime(point, lambda x: loss(x)[0], 1e-7)
        np.testing.assert_allclose(loss(point)[1], slopes, atol=1e-4)
        return SimpleNamespace(x=point)

    rng = np.random.default_rng(0)
    monkeypatch.setattr(scaling, "minimize", check)
    terms = np.c_[np.ones(200), rng.normal(size=(200, 2))]
    scaling.factors_of(terms, 2, rng.normal(size=(200, 5)))


def test_a_copy_of_an_input_and_a_constant_input_are_noted():
    table, sources = rig(0, 1000)
    table = table.assign(fahrenheit=32 + 1.8 * table.ambient, valve=1.0)
    fitted = nlica.LinearSparseICA(inputs=["ambient", "batch", "valve"], random_state=0).fit(table)
    notes = " ".join(fitted.diagnostics_.notes)
    assert "'fahrenheit' follows from the inputs" in notes
    assert "'valve' is constant, so it explains nothing" in notes
    assert mcc(fitted.transform(table), sources) > 0.99
    assert fitted.monitor(table).alarm.mean() < 0.02


def test_an_unrelated_input_drives_nothing_and_changes_nothing():
    table, sources = rig(0, ambient=np.full(2000, 20.0))
    table["ambient"] = np.random.default_rng(5).normal(size=2000).cumsum()
    fitted = nlica.LinearSparseICA(inputs=["ambient", "batch"], random_state=0).fit(table)
    assert fitted.summary().drives["ambient"] == []
    assert not fitted.model_.inputs.factors.does_vary
    assert mcc(fitted.transform(table), sources) > 0.99


@pytest.mark.parametrize(
    ("inputs", "change", "message"),
    [
        (["heat"], {}, "'heat', which is not a column"),
        (["batch", "batch"], {}, "'batch' twice"),
        (["ambient"], {}, "'batch' holds something other than numbers"),
        (["batch"], {"batch": np.arange(200).astype(str) + "x"}, "200 different words"),
        (["batch"], {"batch": [*np.linspace(0, 1, 199), "error"]}, "but also 'error'"),
        (["batch"], {"batch": pd.date_range("2020", periods=200)}, "holds times"),
        (["batch"], {"batch": np.nan}, "'batch' has no values"),
        ([*SENSORS, "ambient", "batch"], {}, "Every column is an input"),
    ],
)
def test_bad_inputs_are_refused(inputs, change, message):
    with pytest.raises(nlica.InputError, match=message):
        nlica.LinearSparseICA(inputs=inputs).fit(rig(0, 200)[0].assign(**change))


def test_columns_in_another_order_are_refused(model):
    with pytest.raises(nlica.InputError, match="same order"):
        model.transform(rig(1, 100)[0].iloc[:, ::-1])
