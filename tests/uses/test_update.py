"""`update`. The changes are made here, so the unchanged rows and their causes are the truth."""

from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import nlica
from nlica.cli.update import update as command

KEPT = Path(__file__).parents[1] / "io" / "models"
MIXING = pd.DataFrame(
    [
        [1, 1, -1, 0.6, 0.3, 0, 0, 0.5, 0],
        [0, 0, 0, 0.7, 1, 1, -0.8, 0, 0],
        [0, 0.3, 0, 0, 0, 0, -0.6, 0.8, 1],
    ],
    columns=list("abcdefghi"),
)


def rig(seed, n_rows=1000, spread=1.0, means=0.0):
    rng = np.random.default_rng(seed)
    causes = means + spread * lfilter([0.6], [1, -0.8], rng.normal(size=(n_rows, 3)), axis=0)
    table = pd.DataFrame(causes) @ MIXING + rng.normal(0, 0.1, (n_rows, 9))
    return table.set_axis(pd.date_range("2026-03-02", periods=n_rows, freq="min")), causes


def derived(table):
    return table.assign(copy=1.8 * table.a + 32, total=table.e + table.f, setting=7.0)


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def moved(model):
    return model.changes_.moved[model.changes_.moved != ""].to_dict()


@pytest.fixture(scope="module")
def fitted():
    table, causes = rig(0, 2000)
    model = nlica.LinearSparseICA(3, random_state=0).fit(table).rename_sources({"s1": "load"})
    return model.calibrate(table[::50], {"wear": 50 + 5 * causes[::50, 2]})


@pytest.fixture
def model(fitted):
    return copy(fitted)


UNEXPLAINED = np.eye(9) - np.linalg.pinv(MIXING) @ MIXING.to_numpy()
CHANGES = {
    "nothing": (lambda t: t, ""),
    "an offset": (lambda t: t.assign(i=t.i + 0.5), "i"),
    "a gain": (lambda t: t.assign(i=1.5 * t.i), "i"),
    "two in step": (lambda t: t.assign(a=t.a + 1, b=t.b + 1), "ab"),
    "other units": (lambda t: t.assign(g=1000 * t.g + 5e4, f=t.f / 1000), "fg"),
    "another blend": (lambda t: t.assign(h=t.h + 0.4 * (t.f - t.g)), "h"),
    "all offsets": (lambda t: t + np.linspace(-1, 1, 9) ** 3 @ UNEXPLAINED, None),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("where", [{}, {"spread": 0.4, "means": [1.5, -1, 1]}], ids=["same", "far"])
def test_sources_and_calibration_keep_their_meaning(fitted, model, change, where):
    spoil, culprits = CHANGES[change]
    model.update(spoil(rig(1, **where)[0]))
    table, causes = rig(2, **where)
    assert rms(model.transform(spoil(table)) - fitted.transform(table)) < 0.05
    before, after = (
        rms(m.measure(rows).wear - 50 - 5 * causes[:, 2])
        for m, rows in ((fitted, table), (model, spoil(table)))
    )
    assert after < 1.25 * before
    assert model.row_diagnostics(spoil(table)).alarm.mean() < 0.04
    assert list(model.get_feature_names_out()) == ["load", "s2", "s3"]
    if culprits is not None and change != "another blend":
        assert "".join(moved(model)) == culprits


def test_says_what_moved_and_a_file_keeps_the_note(model, tmp_path):
    table, causes = rig(1)
    model.update(table.assign(c=1.3 * table.c + 2, h=table.h + 0.4 * causes[:, 1]))
    assert moved(model) == {"c": "level, gain", "h": "pattern"}
    level = 2 + 0.3 * table.c.mean()
    assert_allclose(model.changes_.loc["c", ["level", "gain"]].tolist(), [level, 1.3], atol=0.02)
    assert model.support_[7].all()
    nlica.save(model, tmp_path / "new.nlica")
    loaded = nlica.load(tmp_path / "new.nlica")
    assert "'h' follows another blend" in loaded.diagnostics_.notes[-1]
    assert_allclose(loaded.measure(table), model.measure(table))


def test_repeated_updates_do_not_wander(fitted, model):
    for seed in range(1, 7):
        table = rig(seed, 500, 0.6, np.cos(seed + np.arange(3)))[0]
        model.update(table.assign(g=table.g + 0.3 * seed))
    table = rig(9)[0]
    assert rms(model.transform(table.assign(g=table.g + 1.8)) - fitted.transform(table)) < 0.03
    assert sum("update found these" in note for note in model.diagnostics_.notes) == 1


def test_noisier_sensors_widen_the_errors(fitted, model):
    def noisy(seed):
        table, causes = rig(seed, 2000)
        table[["h", "i"]] += np.random.default_rng(seed + 9).normal(0, 0.4, (2000, 2))
        return table, causes

    model.update(noisy(1)[0])
    assert_allclose(model.changes_.noise[["h", "i"]], np.hypot(0.4, 0.1) / 0.1, rtol=0.15)
    table, causes = noisy(2)
    error = rms(model.measure(table).wear - 50 - 5 * causes[:, 2])
    assert error < rms(fitted.measure(table).wear - 50 - 5 * causes[:, 2])
    assert_allclose(model.calibration_.error, error, rtol=0.2)
    whitened = MIXING.to_numpy() / np.r_[[0.1] * 7, [np.hypot(0.4, 0.1)] * 2]
    truth = np.sqrt(np.linalg.inv(whitened @ whitened.T + np.eye(3))[2, 2])
    source = fitted.influence_[8].argmax()
    assert_allclose(model.diagnostics_.standard_errors[source], truth, rtol=0.2)


def test_a_source_that_noise_now_hides_loses_its_verdict():
    rng = np.random.default_rng(0)
    signal = rng.laplace(size=(2000, 2)).repeat(3, axis=1) / np.sqrt(2)
    model = nlica.LinearSparseICA(2, random_state=0)
    assert model.fit(rng.normal(signal, 0.86)).diagnostics_.verdicts == ["reliable"] * 2
    model.update(rng.normal(signal, [0.86] * 3 + [1.0] * 3))
    assert model.diagnostics_.confidence[model.influence_[5].argmax()] < 0.7
    assert model.diagnostics_.verdicts[model.influence_[0].argmax()] == "reliable"
    assert model.diagnostics_.verdicts[model.influence_[5].argmax()] == "unreliable"


def test_gaps_codes_and_dead_sensors(fitted, model):
    table, rng = rig(1)[0], np.random.default_rng(0)
    table = table.assign(f=table.f + 1).mask(rng.random(table.shape) < 0.1)
    model.update(table.assign(b=table.b.mask(rng.random(1000) < 0.06, -999), c=0.5, g=np.nan))
    assert moved(model) == {"f": "level"}
    assert list(model.changes_.index[model.changes_.level.isna()]) == ["c", "g"]
    whole = rig(2)[0]
    assert rms(model.transform(whole.assign(f=whole.f + 1)) - fitted.transform(whole)) < 0.02


def test_copies_totals_constants_and_a_given_support():
    support = (MIXING.T != 0).set_axis(["x", "y", "z"], axis=1).astype(float)
    support = support.reindex(derived(MIXING).columns)
    fitted = nlica.LinearSparseICA(support=support, random_state=0).fit(derived(rig(0)[0]))

    def spoil(table):
        table = derived(table.assign(e=1.3 * table.e + 1))
        return table.assign(copy=table["copy"] * 2, setting=8.0)

    model, table = copy(fitted).update(spoil(rig(1)[0])), rig(2)[0]
    assert list(moved(model)) == ["e", "copy", "total", "setting"]
    assert model.row_diagnostics(spoil(table)).alarm.mean() < 0.04
    assert rms(model.transform(spoil(table)) - fitted.transform(derived(table))) < 0.02
    assert_array_equal(model.support_, fitted.support_)
    with pytest.raises(nlica.InputError, match="'setting' was constant in the fit"):
        model.update(spoil(table).assign(setting=table.a))


def test_warns_of_what_the_rows_cannot_tell():
    rng = np.random.default_rng(0)
    table = rng.laplace(size=(2000, 2)).repeat(2, axis=1) + rng.normal(0, 0.1, (2000, 4))
    model = nlica.LinearSparseICA(2, random_state=0).fit(table[:1000])
    warnings = copy(model).update(table[1000:] + np.array([0, 2, 0, 0])).diagnostics_.warnings
    assert "took 'x1' to have changed, but it may have been 'x0'" in warnings[-1]
    warnings = model.update(table[1000:] * [1, np.nan, 1, 1]).diagnostics_.warnings
    assert "no other variable could check 'x0'" in warnings[-1]


def test_large_offsets_everywhere_put_the_zeros_in_doubt(model):
    table = rig(1)[0] + np.random.default_rng(0).normal(0, 50, 9)
    assert "zeros may be off" in model.update(table).diagnostics_.warnings[-1]
    assert_allclose(model.transform(table).mean(axis=0), 0, atol=0.05)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[:99], "needs 100 different rows"),
        (lambda t: t * 0 + 1, "needs 100 different rows"),
        (lambda t: t.assign(g=-t.g), "'g' no longer follows"),
        (lambda t: t.assign(**dict.fromkeys("bghi", np.nan)), "readings of every source"),
        (lambda t: t * 0 + np.roll(t, 2, axis=1), "not of the fitted plant"),
        (lambda t: t * 1000, "[Ff]it again"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(model, spoil, message):
    before = vars(model).copy()
    with pytest.raises(nlica.InputError, match=message):
        model.update(spoil(rig(1)[0]))
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())


@pytest.mark.parametrize("name", ["version-1/sparse", "version-2/linear", "version-2/sparse"])
def test_older_and_curved_models_on_part_of_their_range(name):
    fitted, rng = nlica.load(KEPT / f"{name}.nlica"), np.random.default_rng(0)
    sources = rng.uniform([0, -1], [1.5, 1], (600, 2))
    table = pd.DataFrame(fitted.inverse_transform(sources), columns=list("abcdef"))
    latent_model = fitted.model_.latent_model
    noise = latent_model.noise_scales(latent_model.predict(sources)) * fitted.model_.columns.scale
    table += noise * rng.normal(size=table.shape)
    changed = table.assign(b=1.3 * table.b + 1)
    model = copy(fitted).update(changed)
    assert list(moved(model)) == ["b"]
    assert rms(model.transform(changed) - fitted.transform(table)) < 0.03
    assert not model.model_.baseline.is_assumed


def test_the_command_replaces_its_model_only_by_force(fitted, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    path, file, table = tmp_path / "rig.nlica", tmp_path / "new.csv", rig(1)[0]
    nlica.save(fitted, path)
    table.assign(g=table.g + 1).to_csv(file, index_label="time")
    with pytest.raises(nlica.InputError, match="--force"):
        command(path, file, out=path)
    with pytest.raises(nlica.InputError, match="would replace"):
        command(path, file, out=file, force=True)
    command(path, file, out=path, force=True)
    assert "found these changes: 'g' reads" in capsys.readouterr().out
    updated = nlica.load(path)
    assert rms(updated.transform(table.assign(g=table.g + 1)) - fitted.transform(table)) < 0.02
    assert updated.model_.sampling.step == 60
