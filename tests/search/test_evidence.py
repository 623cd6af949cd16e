"""The rows' order and their conditions, on dense mixings that nothing else can undo."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import nlica
from nlica.inference.posterior import infer
from nlica.metrics import mcc
from nlica.model.prior import Prior
from nlica.search.settings import Settings
from nlica.selection.objective import Objective

ROWS = 3000
MIXING = np.random.default_rng(0).normal(size=(3, 9))


def slow(memories, seed=0):
    rng = np.random.default_rng(seed)
    return scale(np.transpose([lfilter([1], each, rng.normal(size=ROWS)) for each in memories]))


def mixed(sources, noise=0.05):
    return sources @ MIXING + np.random.default_rng(1).normal(0, noise, (len(sources), 9))


def fitted(table, count=3, conditions=None, **settings):
    model = nlica.LinearSparseICA(count, n_init=1, random_state=0, **settings)
    return model.fit(table, conditions=conditions)


def by_run(n_runs=8):
    rng = np.random.default_rng(0)
    runs = rng.integers(n_runs, size=ROWS)
    return rng.uniform(0.5, 1.5, (n_runs, 3))[runs] * rng.normal(size=(ROWS, 3)), runs


def test_paces_unmix_gaussian_sources_and_the_verdicts_say_so():
    sources = slow([[1, 0.3], [1, -0.4], [1, -0.9]])
    model = fitted(table := mixed(sources), "auto")
    assert model.n_components_ == 3
    assert mcc(sources, model.transform(table)) > 0.99
    assert model.diagnostics_.is_ordered
    assert model.diagnostics_.verdicts == ["reliable"] * 3
    assert model.diagnostics_.evidence == [["pace"]] * 3
    assert "its pace" in model.diagnostics_.reasons[0]
    assert model.diagnostics_.notes == ["The order of the rows was used as evidence."]
    blind = fitted(table, ordered=False)
    assert mcc(sources, blind.transform(table)) < 0.97
    assert "reliable" not in blind.diagnostics_.verdicts


def test_sources_that_agree_at_the_first_lag_are_told_apart_by_later_ones():
    sources = slow([[1], [1, 0, -0.6], [1, 0, 0, -0.6]])
    assert mcc(sources, fitted(mixed(sources)).transform(mixed(sources))) > 0.99


@pytest.mark.parametrize(("memory", "noise"), [(0.7, 0.05), (0.95, 0.5), (0.99, 0.2)])
def test_equally_slow_gaussian_sources_get_no_reliable_blend(memory, noise):
    model = fitted(mixed(slow([[1, -memory]] * 3), noise))
    assert model.diagnostics_.is_ordered
    assert "reliable" not in model.diagnostics_.pattern_verdicts


def test_shapes_settle_what_paces_leave_open():
    sources = np.c_[slow([[1, -0.9]]), np.random.default_rng(2).uniform(-1.7, 1.7, (ROWS, 2))]
    assert mcc(sources, fitted(mixed(sources)).transform(mixed(sources))) > 0.98


def test_a_sensors_own_slow_noise_is_no_source():
    table = slow([[1], [1, -0.5], [1, -0.9]]) @ MIXING + 0.1 * slow([[1, -0.9]] * 9, seed=1)
    assert fitted(table, "auto").n_components_ == 3


def test_a_source_that_follows_the_row_number_is_a_drift():
    sources = np.c_[slow([[1, -0.8], [1]]), np.linspace(-1.7, 1.7, ROWS)]
    model = fitted(table := mixed(sources))
    drift = np.abs(model.transform(table).T @ sources[:, 2]).argmax()
    assert ["drift" in reason for reason in model.diagnostics_.reasons] == [
        k == drift for k in range(3)
    ]


def test_conditions_may_be_text_missing_or_rare_and_pass_through_a_pipeline():
    sources, runs = by_run()
    labels = pd.Series(runs).map("run {}".format).mask(np.arange(ROWS) % 10 == 0)
    labels[[1, 2]] = "once", "twice"
    model = nlica.LinearSparseICA(3, n_init=1, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        found = make_pipeline(StandardScaler(), model).fit_transform(
            mixed(sources), conditions=labels
        )
    assert mcc(sources, found) > 0.99
    assert all("conditions" in each for each in model.diagnostics_.evidence)
    assert "8 of them. 2 more had too few rows" in model.diagnostics_.notes[0]


def test_a_label_that_says_nothing_changes_nothing_and_nor_does_y():
    sources, runs = by_run()
    table = mixed(sources)
    plain = nlica.LinearSparseICA(3, n_init=1, random_state=0).fit(table, runs)
    model = fitted(table, conditions=np.random.default_rng(3).permutation(runs))
    np.testing.assert_array_equal(model.transform(table), plain.transform(table))
    assert "say nothing" in model.diagnostics_.notes[0]


def test_a_shift_alone_makes_no_blend_reliable():
    rng = np.random.default_rng(0)
    runs = rng.integers(2, size=ROWS)
    model = fitted(mixed(rng.normal(size=(ROWS, 3)) + 1.5 * runs[:, None]), conditions=runs)
    assert "reliable" not in model.diagnostics_.verdicts


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ordered": "yes"}, "ordered must be"),
        ({"conditions": [1, 2]}, "one label for each"),
        ({"conditions": "run"}, "not the name"),
    ],
)
def test_bad_evidence_is_refused_by_name(settings, cause):
    with pytest.raises(nlica.InputError, match=cause):
        fitted(mixed(by_run()[0]), **settings)


def test_a_flow_undoes_a_deep_mixing_and_its_model_is_whole(tmp_path, monkeypatch):
    # So mild a mixing can do without the flow, which is what is tested here.
    monkeypatch.setattr(nlica.SparseICA, "_settings", Settings(Objective(flow_weight=-1.0)))
    data = nlica.datasets.make_conditions_mixture(3, n_rows=6000, random_state=0)
    model = nlica.SparseICA(3, max_iter=2000, n_init=1, random_state=0)
    found = model.fit_transform(data.table, conditions=data.conditions)
    assert model.model_.latent_model.prior.flow
    line = fitted(data.table, conditions=data.conditions)
    assert mcc(data.sources, found) > 0.97 > mcc(data.sources, line.transform(data.table))
    assert (model.inverse_transform(found) - data.table).std() < 0.02
    with_flow = model.score(data.table)
    latent = model.model_.latent_model
    without = infer(
        replace(latent, prior=Prior(latent.prior.shapes)),
        model.model_.columns.standardise(data.table),
    )
    assert with_flow > without.log_likelihood.mean() - np.log(data.table.std(axis=0)).sum() + 0.02
    ends = [
        [model.inverse_transform(found[:5] + side * step) for side in (1, -1)]
        for step in 1e-4 * np.eye(3)
    ]
    slopes = np.stack([(up - down) / 2e-4 for up, down in ends], 2)
    np.testing.assert_allclose(model.mixing_jacobian(found[:5]), slopes, atol=1e-3)
    nlica.save(model, tmp_path / "model")
    np.testing.assert_array_equal(nlica.load(tmp_path / "model").transform(data.table), found)


def test_a_short_and_slow_series_is_ordered():
    sources = slow([[1, -0.95]] * 3)[:150]
    assert fitted(mixed(sources, 0.02)).diagnostics_.is_ordered
