"""`save` and `load`: the same model comes back, old files open, and bad ones are refused."""

import errno
import json
import pickle
import re
from dataclasses import fields, is_dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import nlica
from nlica.io.models import container
from nlica.io.models.container import FORMAT_VERSION, pack, unpack
from nlica.io.models.names import RECORDS
from nlica.model.noise import cell_energies

KEPT = Path(__file__).parent
NAMES = ["sparse", "linear", "orthogonal", "flow", "image-flow"]
LINEAR = KEPT / "version-1" / "linear.nlica"

# Brief fits earn warnings, which other tests look at.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def table():
    values = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=1).table
    return pd.DataFrame(values, columns=["flow", "°C", "=1+1", "p1", "p2", "rpm"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rig.nlica"


def reloaded(model, path):
    nlica.save(model, str(path))
    return nlica.load(str(path))


def parts(path):
    with path.open("rb") as file:
        return unpack(file)


def assert_same(copy, original):
    if is_dataclass(original):
        assert type(copy) is type(original)
        for field in fields(original):
            assert_same(getattr(copy, field.name), getattr(original, field.name))
    elif isinstance(original, np.ndarray):
        np.testing.assert_array_equal(copy, original, strict=True)
    elif isinstance(original, float):
        np.testing.assert_equal(copy, original)  # which may be NaN
    else:
        assert copy == original


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        ("SparseICA", {}),
        ("LinearSparseICA", {}),
        ("OrthogonalICA", {"n_components": 2, "max_iter": 10, "n_init": 1}),
        ("FlowICA", {"n_components": 2, "n_blocks": 2, "batch_size": 32, "max_iter": 10}),
    ],
)
def test_a_fitted_estimator_comes_back_whole(estimator, settings, table, path):
    model = getattr(nlica, estimator)(random_state=0, **settings).fit(table)
    copy = reloaded(model.set_output(transform="pandas"), path)
    assert type(copy) is type(model)
    assert vars(copy).keys() == vars(model).keys()
    for name, value in vars(model).items():
        assert_same(getattr(copy, name), value)
    pd.testing.assert_frame_equal(copy.transform(table), model.transform(table), atol=1e-6)
    with pytest.raises(ValueError, match="feature names should match"):
        copy.transform(table.rename(columns={"flow": "flux"}))


@pytest.mark.parametrize(
    ("name", "version"),
    [
        *product(NAMES, range(1, FORMAT_VERSION + 1)),
        ("deep", 2),
        ("deep", 3),
        ("inputs", 3),
        ("log", 3),
        ("parts", 3),
    ],
)
def test_a_kept_file_gives_the_answers_it_gave_when_written(name, version, path):
    model = reloaded(nlica.load(KEPT / f"version-{version}" / f"{name}.nlica"), path)
    expected = json.loads((KEPT / f"version-{version}" / f"{name}.json").read_bytes())
    rows = pd.DataFrame(expected["rows"], columns=getattr(model, "feature_names_in_", None))
    variables = model.inverse_transform(expected["sources"])
    np.testing.assert_allclose(model.transform(rows), expected["sources"], atol=1e-3)
    np.testing.assert_allclose(model.score_samples(rows), expected["scores"], atol=1e-2)
    np.testing.assert_allclose(variables, expected["variables"], atol=1e-6)
    if "measured" in expected:
        (values, errors), found = np.transpose(expected["measured"]), model.measure(rows)
        np.testing.assert_allclose(found.speed, values, atol=1e-3)
        # Version 2's regression is converted to a surrogate.
        np.testing.assert_allclose(found.speed_se, errors, rtol=0.1 if version == 2 else 1e-3)
        np.testing.assert_allclose(model.contributions(rows), expected["contributions"], atol=1e-2)
    if name == "sparse":
        assert not model.diagnostics_.is_linear


def test_a_version_1_model_finds_a_mode_of_a_faulty_row_and_says_that_it_fits_badly(path):
    model = reloaded(nlica.load(KEPT / "version-1" / "roomy.nlica"), path)
    rows = [
        [np.nan, -0.9, -3.1, -1.8, -3.2, 1.0, 1.1, -1.3, 0.2, -0.2, -0.3, -4.1],
        [-1.4, -0.8, -3.4, np.nan, -3.0, 3.9, -1.6, -1.5, -0.4, np.nan, -2.6, -0.5],
    ]
    latent_model, table = (
        model.model_.latent_model,
        model.model_.columns.standardise(np.array(rows)),
    )

    def energies(sources):
        predicted = latent_model.predict(sources)
        cells = cell_energies(table - predicted, latent_model.noise_scales(predicted))
        return np.nansum(cells, axis=1) + (sources**2).sum(axis=1) / 2

    found = model.transform(rows)
    nearest = minimize(lambda flat: energies(flat.reshape(2, 2)).sum(), found.ravel())
    assert energies(found).sum() < 1.02 * nearest.fun
    assert (model.row_diagnostics(rows).misfit > 2).all()


def test_a_version_1_model_still_takes_every_far_value_for_a_gap():
    model = nlica.load(LINEAR)
    burst = pd.DataFrame(model.inverse_transform([[60.0, 60.0]]), columns=model.feature_names_in_)
    np.testing.assert_array_equal(model.transform(burst), model.transform(burst * np.nan))
    assert model.diagnostics_.pattern_verdicts == model.diagnostics_.verdicts
    assert model.summary().confidence.isna().all()
    assert "Confidence" not in str(model.diagnostics_)


@pytest.mark.parametrize("name", RECORDS)
def test_the_format_names_every_field_of_a_record(name):
    record = RECORDS[name]
    assert sorted(record.attributes.values()) == sorted(f.name for f in fields(record.kind))


@pytest.mark.parametrize("name", [*NAMES, "deep", "inputs", "log", "parts"])
def test_the_format_changes_only_with_its_version(name, path):
    kept = KEPT / f"version-{FORMAT_VERSION}" / f"{name}.nlica"
    nlica.save(nlica.load(kept), path)
    (description, arrays), (old_description, old_arrays) = parts(path), parts(kept)
    assert description | {"nlica_version": ""} == old_description | {"nlica_version": ""}
    np.testing.assert_equal(arrays, old_arrays)


def test_the_kept_files_hold_every_optional_part():
    deep, log = (
        nlica.load(KEPT / f"version-{FORMAT_VERSION}" / f"{name}.nlica").model_
        for name in ("deep", "log")
    )
    assert deep.latent_model.prior.flow.shapes
    assert log.latent_model.prior.dynamics
    assert log.latent_model.noise.dynamics
    assert log.latent_model.n_shared
    assert np.isfinite(log.latent_model.noise.bounds[1, 0])
    assert -999 in log.cells.codes


def test_an_array_that_is_not_contiguous_is_not_scrambled(path):
    model = nlica.load(LINEAR)
    model.influence_ = np.arange(24.0).reshape(4, 6).T[:, ::2]
    assert_same(reloaded(model, path).influence_, model.influence_)


@pytest.mark.parametrize("gap", [np.nan, None, "", pd.NA])
def test_a_known_support_still_fits_after_loading(gap, table, path):
    known = pd.DataFrame({"wind": [gap, 1], "sun": [1, gap]}, index=["rpm", "°C"])
    model = nlica.LinearSparseICA(support=known, n_init=1, random_state=0).fit(table)
    refitted = clone(reloaded(model, path)).fit(table)
    assert list(refitted.get_feature_names_out()) == ["wind", "sun"]
    assert list(refitted.support.index) == ["rpm", "°C"]
    np.testing.assert_array_equal(refitted.influence_, model.influence_)


@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
@pytest.mark.parametrize("generator", [np.random.Generator, np.random.RandomState])
def test_a_generator_goes_on_from_where_it_was(generator, bits, path):
    model = nlica.load(LINEAR).set_params(random_state=generator(getattr(np.random, bits)(3)))
    model.random_state.normal(size=3)
    copy = reloaded(model, path)
    assert_same(copy.random_state.normal(size=5), model.random_state.normal(size=5))


def test_any_safetensors_reader_opens_the_file():
    influence = safetensors.numpy.load_file(LINEAR)["fitted.influence"]
    assert_same(influence, nlica.load(LINEAR).influence_)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda content: b"", "it is empty"),
        (lambda content: content[:20], "it is cut short"),
        (lambda content: content[:500], "it is cut short"),
        (lambda content: content[:-1], "it is cut short"),
        (lambda content: content + b"\n", "it is damaged"),
        (lambda content: content.replace(b"wind", b"wand"), "it is damaged .*checksum"),
        (lambda content: content.replace(b"F32", b"I32"), "it is damaged .*checksum"),
        (lambda content: b"a,b\n1,2\n3,4\n", "it is not an nlica model"),
        (lambda content: pickle.dumps(nlica.SparseICA()), "it is not an nlica model"),
        (lambda content: safetensors.numpy.save({"a": np.ones(3)}), "it is not an nlica model"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_reason(spoil, reason, path):
    path.write_bytes(spoil(LINEAR.read_bytes()))
    with pytest.raises(nlica.InputError, match=rf"rig\.nlica: {reason}"):
        nlica.load(path)


def test_no_flipped_bit_goes_unnoticed(path):
    content = LINEAR.read_bytes()
    for position in range(0, len(content), 17):
        flipped = content[position] ^ 1 << position % 8
        path.write_bytes(content[:position] + bytes([flipped]) + content[position + 1 :])
        with pytest.raises(nlica.InputError, match=r"rig\.nlica"):
            nlica.load(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    model = nlica.load(LINEAR)
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", FORMAT_VERSION + 1)
        nlica.save(model, path)
    with pytest.raises(nlica.InputError, match=f"version {FORMAT_VERSION + 1} .* upgrade nlica"):
        nlica.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"estimator": "sklearn.decomposition.PCA"},
        {"fitted": {"mixing": {"type": "collections.Counter", "fields": {}}}},
        {"fitted": {"transform": 1}},
    ],
)
def test_a_name_outside_the_format_is_refused(change, path):
    description, arrays = parts(LINEAR)
    path.write_bytes(pack(description | change, arrays))
    with pytest.raises(nlica.InputError, match="no model that this release knows"):
        nlica.load(path)


@pytest.mark.parametrize("name", [*NAMES, "deep", "inputs", "log", "parts"])
def test_no_array_may_have_a_wrong_shape_or_a_weight_be_nan(name, path):
    description, arrays = parts(KEPT / f"version-{FORMAT_VERSION}" / f"{name}.nlica")
    of_any_length = ("loss_curve", "levels", "held_out", "factors.loadings")
    may_be_nan = r"diagnostics|loss|cells|noise\.bounds"
    for place, array in arrays.items():
        spoilt = [] if place.endswith(of_any_length) else [array[None], np.insert(array, 0, 1, -1)]
        if array.dtype.kind == "f" and array.size and not re.search(may_be_nan, place):
            spoilt.append(np.where(array == array.max(), np.nan, array))
        for wrong in spoilt:
            path.write_bytes(pack(description, arrays | {place: wrong}))
            with pytest.raises(nlica.InputError, match="do not fit together"):
                nlica.load(path)


def test_what_cannot_be_saved_leaves_no_file(path):
    model = nlica.load(LINEAR)
    with pytest.raises(NotFittedError):
        nlica.save(nlica.SparseICA(), path)
    with pytest.raises(nlica.InputError, match="a Pipeline is not one of SparseICA"):
        nlica.save(make_pipeline(model), path)
    with pytest.raises(nlica.InputError, match="random_state holds a module"):
        nlica.save(model.set_params(random_state=np.random), path)
    assert not list(path.parent.iterdir())


def test_a_full_disk_leaves_the_earlier_model(path, monkeypatch):
    def fill_up(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, "No space left")

    path.write_bytes(LINEAR.read_bytes())
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(nlica.InputError, match="No space left"):
        nlica.save(nlica.load(path), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [LINEAR.read_bytes()]
