"""`FlowICA`: its density, its derivatives, what its penalties do, and its failures."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import nlica
from nlica.flows import checkpoint
from nlica.flows.loss import Batch, flow_loss
from nlica.metrics import mcc
from nlica.model.coupling import CouplingFlow
from nlica.progress import Progress

# The fits share their shapes, since each new one takes seconds to compile.
QUICK = {"flow": "glow", "n_blocks": 4, "batch_size": 256, "max_iter": 600, "random_state": 0}


@pytest.fixture(scope="module")
def sources():
    return np.random.default_rng(0).normal(size=(2000, 2))


@pytest.fixture(scope="module")
def banana(sources):
    first, second = sources.T
    return np.column_stack([100 + 3 * first, 0.5 * first**2 + 0.4 * second])


@pytest.fixture(scope="module")
def model(banana):
    return nlica.FlowICA(**QUICK).fit(banana)


def test_the_likelihood_reaches_the_true_one(model, sources, banana):
    truth = -0.5 * (sources**2).sum(axis=1).mean() - np.log(2 * np.pi * 3 * 0.4)
    assert model.score(banana) == pytest.approx(truth, abs=0.05)


def test_the_sources_are_standardised_and_give_the_table_back(model, banana):
    found = model.transform(banana)
    np.testing.assert_allclose(found.std(axis=0), 1)
    np.testing.assert_allclose(model.inverse_transform(found), banana, atol=1e-8)


def test_the_jacobian_is_the_derivative_and_the_influence_its_rms(model, banana):
    found = model.transform(banana)
    steps = [model.inverse_transform(found + 1e-8 * direction) for direction in np.eye(2)]
    differences = (np.stack(steps, axis=2) - model.inverse_transform(found)[:, :, None]) / 1e-8
    np.testing.assert_allclose(model.mixing_jacobian(found), differences, atol=1e-4)
    rms = np.sqrt((differences**2).mean(axis=0)) / banana.std(axis=0)[:, None]
    np.testing.assert_allclose(model.influence_, rms, rtol=0.15)


def test_fewer_sources_are_the_most_influential_ones(model, banana):
    fewer = nlica.FlowICA(1, **QUICK).fit(banana)
    np.testing.assert_array_equal(fewer.transform(banana), model.transform(banana)[:, :1])
    first, second = (model.influence_**2).sum(axis=0)
    assert first > second


def test_the_conformal_penalty_undoes_a_rotation_of_gaussian_sources(sources):
    table = sources * [2, 0.7] @ [[0.8, 0.6], [-0.6, 0.8]]
    found = nlica.FlowICA(penalty="conformal", **QUICK).fit_transform(table)
    assert mcc(sources, table) < 0.8
    assert mcc(sources, found) > 0.98


def test_a_sparsity_penalty_empties_an_entry_of_the_mixing_jacobian(sources):
    table = sources @ [[1, 0.8], [0, 0.6]]
    plain = nlica.FlowICA(**QUICK).fit(table)
    sparse = nlica.FlowICA(penalty="mcp", **QUICK).fit(table)
    assert (plain.support_.sum(), sparse.support_.sum()) == (4, 3)


def test_the_support_penalty_recovers_a_structured_mixture():
    data = nlica.datasets.make_structured_mixture(4, random_state=0)
    model = nlica.FlowICA(flow="glow", penalty="support", random_state=0).fit(data.table)
    matching = nlica.metrics.match_sources(data.sources, model.transform(data.table))
    assert mcc(data.sources, data.table) < 0.9
    assert matching.correlation.min() > 0.97
    np.testing.assert_array_equal(model.support_[:, matching.found], data.support)


def test_a_stopped_fit_resumes_to_the_same_result(model, banana, tmp_path, monkeypatch):
    steps = []

    def stop_halfway(_progress, n_steps):
        steps.append(n_steps)
        if steps.count(1) == 310:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SECONDS_APART", 0)
    monkeypatch.setattr(Progress, "advance", stop_halfway)
    with pytest.raises(KeyboardInterrupt):
        nlica.FlowICA(**QUICK).fit(banana, checkpoint=tmp_path / "saved")
    steps.clear()
    resumed = nlica.FlowICA(**QUICK).fit(banana, checkpoint=tmp_path / "saved")
    assert steps == [300] + [1] * 300
    np.testing.assert_array_equal(resumed.loss_curve_, model.loss_curve_)
    np.testing.assert_array_equal(resumed.transform(banana), model.transform(banana))


def test_a_checkpoint_of_another_fit_or_a_cut_one_is_refused(banana, tmp_path):
    brief = QUICK | {"max_iter": 2}
    with pytest.warns(ConvergenceWarning):
        nlica.FlowICA(**brief).fit(banana, checkpoint=tmp_path)
    for table, change in [(banana[1:], {}), (banana, {"random_state": 1}), (banana, QUICK)]:
        with pytest.raises(nlica.InputError, match="another table, settings or random_state"):
            nlica.FlowICA(**brief | change).fit(table, checkpoint=tmp_path)
    with pytest.raises(nlica.InputError, match="only if random_state"):
        nlica.FlowICA().fit(banana, checkpoint=tmp_path)
    with pytest.warns(ConvergenceWarning):
        nlica.FlowICA(**brief).fit(np.asfortranarray(banana), checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(nlica.InputError, match="cannot be read"):
        nlica.FlowICA(**brief).fit(banana, checkpoint=tmp_path)


def test_images_with_blank_pixels_give_their_one_factor():
    rng = np.random.default_rng(0)
    brightness = rng.uniform(size=(200, 1))
    images = brightness * (rng.uniform(size=64) < 0.3)
    settings = {"n_blocks": 3, "batch_size": 16, "learning_rate": 3e-3, "max_iter": 90}
    model = nlica.FlowICA(1, image_shape=(8, 8), random_state=0, **settings)
    with pytest.warns(ConvergenceWarning, match="max_iter=90"):
        found = model.fit_transform(images)
    assert mcc(brightness, found) > 0.95
    assert model.loss_curve_[-10:].mean() < model.loss_curve_[:10].mean() - 0.1
    assert model.mixing_jacobian(found[:2]).shape == (2, 64, 1)


def test_a_wide_table_is_penalised_on_its_eight_widest_coordinates():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 50)) * rng.uniform(1, 9, (40, 1))
    permutation = CouplingFlow.random(40, 4, 1, rng, preserves_volume=True)
    penalty = 40 * flow_loss(permutation, Batch(values, np.zeros(40)), "l1", 0.1)[1]
    assert float(penalty) == pytest.approx(np.sort(values.std(axis=1))[-8:].sum(), rel=1e-4)


def test_the_number_of_jobs_does_not_change_the_result(banana):
    serial, parallel = (nlica.FlowICA(n_init=2, n_jobs=n, **QUICK).fit(banana) for n in (1, 2))
    np.testing.assert_array_equal(serial.transform(banana), parallel.transform(banana))


def test_divergence_and_overflow_are_errors(model, banana):
    with pytest.raises(nlica.FitError, match="diverged"):
        nlica.FlowICA(learning_rate=1e6, **QUICK).fit(banana)
    with pytest.raises(nlica.FitError, match="Row 2 is too far"):
        model.score_samples([banana[0], [1e300, 1e300]])


@pytest.mark.parametrize(
    "setting",
    [
        {"flow": "nice"},
        {"penalty": "l2"},
        {"penalty_weight": -1},
        {"learning_rate": np.nan},
        {"batch_size": 1},
        {"n_blocks": 0},
        {"image_shape": (1, 2)},
        {"image_shape": (4, 4)},
    ],
)
def test_a_bad_setting_is_refused_by_name(banana, setting):
    with pytest.raises(nlica.InputError, match=next(iter(setting))):
        nlica.FlowICA(**setting).fit(banana)
