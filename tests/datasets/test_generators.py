"""Each generator has the property that defines it, as read from the arrays that it returns."""

import subprocess
import sys
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import structural_rank

from nlica import InputError, datasets

SIZED = [
    datasets.make_moebius_mixture,
    datasets.make_volume_preserving_mixture,
    datasets.make_flow_mixture,
    datasets.make_linear_mixture,
    datasets.make_unit_determinant_mixture,
    datasets.make_structured_mixture,
]
EVERY = [*(partial(make, 4) for make in SIZED), datasets.make_polar_mixture]
EVERY += [datasets.make_triangles]
CLUSTERS, CLUSTER_ROWS = 12, 21

seeds = st.integers(0, 2**32 - 1)


class Clustering(np.random.Generator):
    """Draws the rows in tight clusters, each of which shows the Jacobian at one point."""

    def normal(self, loc=0.0, scale=1.0, size=None):
        draws = super().normal(loc, scale, size)
        if np.shape(draws)[:1] != (CLUSTERS * CLUSTER_ROWS,):
            return draws
        return np.repeat(draws[:CLUSTERS], CLUSTER_ROWS, axis=0) + 1e-7 * draws


def with_jacobians(make, seed):
    data = make(n_rows=CLUSTERS * CLUSTER_ROWS, random_state=Clustering(np.random.PCG64(seed)))
    sources, table = (a.reshape(CLUSTERS, CLUSTER_ROWS, -1) for a in (data.sources, data.table))
    slopes = np.linalg.pinv(sources - sources[:, :1]) @ (table - table[:, :1])
    return data, slopes.mT


def cosines(jacobians):
    columns = jacobians / np.linalg.norm(jacobians, axis=1, keepdims=True)
    return np.abs(columns.mT @ columns - np.eye(jacobians.shape[-1]))


def meets_intersection(support):
    shared = [np.flatnonzero(support[column].all(axis=0)) for column in support.T]
    return all(list(parents) == [source] for source, parents in enumerate(shared))


def meets_rank_overlap(support):
    sources = range(support.shape[1])
    for chosen in (support[:, c] for size in sources[1:] for c in combinations(sources, size + 1)):
        overlap = chosen & (chosen.sum(axis=1, keepdims=True) > 1)
        spare = chosen.any(axis=1).sum() - structural_rank(csr_array(overlap))
        if spare <= chosen.sum(axis=0).max():
            return False
    return True


@given(seeds, st.integers(2, 8))
def test_a_moebius_mixture_has_orthogonal_influences_with_distinct_variances(seed, n):
    _, jacobians = with_jacobians(partial(datasets.make_moebius_mixture, n), seed)
    assert cosines(jacobians).max() < 1e-4
    assert np.linalg.slogdet(jacobians).logabsdet.std() > 0.01
    spreads = datasets.make_moebius_mixture(n, random_state=seed).sources.std(axis=0)
    variances = np.sort((np.linalg.norm(jacobians[0], axis=0) * spreads) ** 2)
    assert variances[1:] / variances[:-1] == pytest.approx(6 ** (1 / (n - 1)), rel=0.1)


@given(seeds, st.integers(2, 8))
def test_no_row_of_a_moebius_mixture_dwarfs_the_rest(seed, n):
    radii = np.linalg.norm(datasets.make_moebius_mixture(n, random_state=seed).table, axis=1)
    assert radii.max() < 30 * np.median(radii)


def test_polar_influences_are_orthogonal_and_the_determinant_factorises():
    data, jacobians = with_jacobians(datasets.make_polar_mixture, 0)
    assert cosines(jacobians).max() < 1e-4
    log_radius = data.sources[::CLUSTER_ROWS, 0]
    np.testing.assert_allclose(np.linalg.det(jacobians), np.exp(2 * log_radius), rtol=1e-4)


@pytest.mark.parametrize("n", [2, 5])
@pytest.mark.parametrize(
    ("make", "keeps_volume"),
    [(datasets.make_volume_preserving_mixture, True), (datasets.make_flow_mixture, False)],
)
def test_flows_are_curved_dense_and_oblique_and_only_one_keeps_volume(make, keeps_volume, n):
    data, jacobians = with_jacobians(partial(make, n), 0)
    log_volumes = np.abs(np.linalg.slogdet(jacobians).logabsdet)
    assert log_volumes.max() < 1e-4 if keeps_volume else log_volumes.std() > 0.02
    np.testing.assert_array_equal(jacobians.std(axis=0) > 1e-3, data.support)
    assert cosines(jacobians).max() > 0.1


@given(seeds, st.integers(1, 9), st.booleans())
def test_a_unit_determinant_mixture_is_sparse_and_keeps_volume(seed, n, balanced):
    make = partial(datasets.make_unit_determinant_mixture, n, balanced=balanced)
    data, jacobians = with_jacobians(make, seed)
    np.testing.assert_allclose(np.linalg.det(jacobians), 1, atol=1e-4)
    np.testing.assert_array_equal(np.abs(jacobians).max(axis=0) > 1e-4, data.support)
    assert meets_intersection(data.support)
    assert (jacobians.std(axis=0).max() > 0.01) == (n >= 4)


@given(seeds, st.integers(1, 6), st.integers(0, 20))
def test_a_linear_mixture_is_linear_on_its_support_and_of_full_rank(seed, n, surplus):
    data, jacobians = with_jacobians(partial(datasets.make_linear_mixture, n, n + surplus), seed)
    np.testing.assert_allclose(data.table, data.sources @ jacobians[0].T, atol=1e-5)
    np.testing.assert_array_equal(np.abs(jacobians[0]) > 1e-4, data.support)
    assert np.linalg.cond(jacobians[0]) < 20
    assert meets_intersection(data.support)


@pytest.mark.parametrize("n", range(2, 8))
def test_four_variables_for_each_source_meet_the_rank_overlap_condition(n):
    for n_variables in (None, 4 * n + 1, 7 * n):
        assert meets_rank_overlap(datasets.make_linear_mixture(n, n_variables, n_rows=1).support)
    assert meets_rank_overlap(datasets.make_linear_mixture(n, n, n_rows=1).support) == (n == 2)


def test_linear_noise_has_the_size_asked_for():
    clean, noisy = (datasets.make_linear_mixture(3, noise=s, random_state=0) for s in (0, 0.3))
    assert clean.table.std(axis=0) == pytest.approx(1, rel=0.05)
    assert (noisy.table - clean.table).std(axis=0) == pytest.approx(0.3, rel=0.05)


def test_triangles_have_the_area_and_moments_that_their_sources_imply():
    data = datasets.make_triangles(n_rows=300, random_state=0)
    rotation, width, height, grey = data.sources.T
    np.testing.assert_allclose(data.table.max(axis=1), grey)
    np.testing.assert_allclose(data.table.sum(axis=1), grey * width * height / 2, rtol=0.02)

    line, column = np.divmod(np.arange(1024), 32)
    unturned = (column - 15.5 + 1j * (15.5 - line)) * np.exp(-1j * rotation[:, None])
    weights = data.table / data.table.sum(axis=1, keepdims=True)
    across, along = unturned.real, unturned.imag
    np.testing.assert_allclose((weights * across**2).sum(axis=1), width**2 / 24, rtol=0.08)
    np.testing.assert_allclose((weights * along**2).sum(axis=1), height**2 / 18, rtol=0.08)
    assert np.abs((weights * across * along).sum(axis=1)).max() < 0.3
    assert (weights * along**3).sum(axis=1).min() > 0  # the apex points up


def test_the_shape_of_a_triangle_moves_only_pixels_on_its_edge():
    data = datasets.make_triangles(n_rows=100, random_state=0)
    is_lit = data.table > 0
    on_edge = (is_lit & (data.table < data.sources[:, [3]])).any(axis=0)
    np.testing.assert_array_equal(data.support[:, 3], is_lit.any(axis=0))
    np.testing.assert_array_equal(data.support[:, :3].any(axis=1), on_edge)


@pytest.mark.parametrize("make", EVERY)
def test_a_seed_fixes_the_mixture_whatever_the_rows(make):
    short, long, other = (make(n_rows=n, random_state=s) for n, s in [(5, 1), (9, 1), (5, 2)])
    np.testing.assert_allclose(short.table, long.table[:5], atol=1e-12)
    assert not np.allclose(short.table, other.table)
    assert short.support.shape == (short.table.shape[1], short.sources.shape[1])


@pytest.mark.parametrize("make", EVERY)
def test_a_bad_number_of_rows_is_named(make):
    with pytest.raises(InputError, match="n_rows"):
        make(n_rows=0)


@pytest.mark.parametrize("make", SIZED)
def test_a_bad_number_of_sources_is_named(make):
    with pytest.raises(InputError, match="n_sources"):
        make(2.5)


def test_importing_the_generators_does_not_load_jax():
    script = "import sys, nlica.datasets; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
