"""Evidence decides a rotation only where it is decisive."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import nlica
from nlica.jacobian.overlap import apart_by_exact_zeros
from nlica.jacobian.rotation import second_moments, sparse_rotation
from nlica.metrics import mcc
from nlica.stats.components import shape_contrasts


@pytest.mark.parametrize("seed", range(3))
def test_with_no_evidence_the_sources_are_the_principal_components(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(3000, 3)) * [3, 1.5, 0.7] @ rng.normal(size=(3, 14))
    table += rng.normal(0, 0.05, table.shape)
    found = nlica.LinearSparseICA(random_state=0).fit_transform(table)
    assert mcc(PCA(3).fit_transform(scale(table)), found) > 0.99


def test_a_shape_that_a_curve_has_made_is_no_evidence():
    rng = np.random.default_rng(0)
    cause = rng.uniform(-1, 1, 3000)
    bands = np.exp(-((cause[:, None] - np.linspace(-2, 2, 16)) ** 2) / 2)
    found = nlica.LinearSparseICA(random_state=0).fit_transform(
        bands + rng.normal(0, 0.01, (3000, 16))
    )
    assert mcc(cause[:, None], found[:, :1]) > 0.99


def test_no_shape_counts_among_components_that_are_functions_of_each_other():
    rng = np.random.default_rng(7)
    causes = rng.uniform(-1, 1, (2000, 2))
    table = np.sin(causes * [1.5, 0.8] @ rng.normal(size=(2, 8)) + rng.normal(size=8))
    table += rng.normal(0, 0.01, table.shape)
    found = nlica.LinearSparseICA(random_state=0).fit_transform(table)
    assert mcc(PCA(2).fit_transform(scale(table)), found[:, :2]) > 0.99


def test_independent_shapes_have_a_contrast_that_dependent_ones_lack():
    rng = np.random.default_rng(0)
    square, angle = rng.uniform(-1, 1, (4000, 2)), rng.uniform(0, 2 * np.pi, 4000)
    assert shape_contrasts(scale(square))[0, 1] > 8
    assert shape_contrasts(scale(np.c_[np.cos(angle), np.sin(angle)]))[0, 1] < 2


@pytest.mark.parametrize("seed", range(5))
def test_the_zeros_that_a_rotation_makes_in_a_dense_mixing_are_not_exact(seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(18, 6))
    sparse = dense * (rng.permuted(np.tile(np.arange(6), (18, 1)), axis=1) < 2)
    for loadings, is_sparse in ((dense, False), (sparse, True)):
        noisy = loadings + rng.normal(0, 0.01, loadings.shape)
        rotated = noisy @ sparse_rotation(second_moments(noisy[None]), rng)
        assert apart_by_exact_zeros(rotated, 3000).any() == is_sparse


def test_a_cycle_is_preferred_to_its_triangular_twin():
    rng = np.random.default_rng(0)
    cycle = (np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / np.sqrt(2)
    mixed = cycle @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    found = mixed @ sparse_rotation(second_moments(mixed[None]), rng)
    assert (abs(found) > 0.1).sum(axis=0).tolist() == [2, 2, 2]


def test_independent_influences_undo_a_conformal_map_and_the_verdicts_say_so():
    data = nlica.datasets.make_moebius_mixture(4, n_rows=6000, random_state=0)
    model = nlica.SparseICA(4, max_iter=3000, n_init=2, random_state=0).fit(data.table)
    assert mcc(data.sources, model.transform(data.table)) > 0.98
    assert model.diagnostics_.evidence == [["influences"]] * 4


@pytest.mark.parametrize("seed", [105, 111, 112])
def test_a_correlation_by_chance_neither_blends_disjoint_sources_nor_is_reported(seed):
    rng = np.random.default_rng(seed)
    slow = lfilter([0.6], [1, -0.8], rng.normal(size=(600, 2)), axis=0)
    assert abs(np.corrcoef(slow.T)[0, 1]) > 0.1
    table = slow @ np.kron(np.eye(2), [1, 0.8, -0.9, 0.7, 1.1]) + rng.normal(0, 0.1, (600, 10))
    model = nlica.LinearSparseICA(2, random_state=0).fit(table)
    assert abs(model.components_).min(axis=0).max() < 0.02
    assert model.diagnostics_.verdicts == ["reliable"] * 2
    np.testing.assert_array_equal(model.source_correlation_, np.eye(2))
