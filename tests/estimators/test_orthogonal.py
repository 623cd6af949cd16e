import jax
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning

from nlica import FitError, InputError, OrthogonalICA, datasets
from nlica.metrics import mcc
from nlica.moebius.fit import loss_and_gradient
from nlica.moebius.transformation import Moebius


def inverted_in_a_sphere(variances, seed=0, n_rows=5000):
    """A Möbius map in its textbook form, which shares no code with the estimator."""
    rng, n = np.random.default_rng(seed), len(variances)
    sources = rng.normal(size=(n_rows, n)) * np.sqrt(variances)
    offsets = sources - 2 * np.sqrt(sum(variances)) * stats.ortho_group.rvs(n, random_state=rng)[0]
    inverted = offsets / (offsets**2).sum(axis=1, keepdims=True)
    return inverted @ stats.ortho_group.rvs(n, random_state=rng), sources


@pytest.fixture(scope="module")
def table():
    return inverted_in_a_sphere([0.5, 1, 2, 4])[0]


@pytest.fixture(scope="module")
def model(table):
    return OrthogonalICA(random_state=0).fit(table)


def test_the_map_agrees_with_automatic_differentiation():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=3) / 5, stats.ortho_group.rvs(3, random_state=rng), rng.normal(size=3)
    moebius, sources = Moebius(*parts), rng.normal(size=(20, 3))
    with jax.enable_x64():
        jacobians = np.asarray(jax.jit(jax.vmap(jax.jacfwd(moebius)))(sources))
        log_determinants = jax.jit(moebius.log_determinant)(sources)
    np.testing.assert_allclose(moebius.jacobian(sources), jacobians, atol=1e-9)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(jacobians).logabsdet)
    np.testing.assert_allclose(moebius.inverse(moebius(sources)), sources)


def test_the_gradient_is_that_of_the_loss():
    points, curvature = np.random.default_rng(0).normal(size=(50, 3)), np.array([0.1, -0.2, 0.05])
    expected = approx_fprime(curvature, lambda at: loss_and_gradient(at, points)[0])
    np.testing.assert_allclose(loss_and_gradient(curvature, points)[1], expected, atol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 6])
def test_sources_are_recovered_on_new_rows(n):
    table, sources = inverted_in_a_sphere(np.geomspace(0.5, 3, n), seed=n, n_rows=12_000)
    model = OrthogonalICA(random_state=0).fit(table[2000:])
    assert mcc(sources[:2000], model.transform(table[:2000]), method="pearson") > 0.99
    assert model.dependence_ < 0.03


def test_a_mixture_laid_in_a_wider_noisy_table_is_recovered():
    data, rng = datasets.make_moebius_mixture(3, random_state=0), np.random.default_rng(0)
    wide = data.table @ stats.ortho_group.rvs(7, random_state=rng)[:3]
    wide += rng.normal(scale=0.02, size=wide.shape)
    model = OrthogonalICA(3, random_state=0).fit(wide)
    assert mcc(data.sources, model.transform(wide)) > 0.99
    assert (model.inverse_transform(model.transform(wide)) - wide).std() < 0.02


def test_jacobian_influence_and_likelihood_follow_from_the_inverse(model, table):
    sources = model.transform(table)
    np.testing.assert_allclose(model.inverse_transform(sources), table, atol=1e-10)
    moved = [model.inverse_transform(sources + 1e-7 * step) - table for step in np.eye(4)]
    jacobians = np.stack(moved, axis=-1) / 1e-7
    np.testing.assert_allclose(model.mixing_jacobian(sources), jacobians, atol=1e-6)
    influence = np.sqrt((jacobians**2).mean(axis=0)) / table.std(axis=0)[:, None]
    np.testing.assert_allclose(model.influence_, influence, rtol=1e-4)
    assert (np.diff((influence**2).sum(axis=0)) < 0).all()
    expected = stats.norm.logpdf(sources).sum(axis=1) - np.linalg.slogdet(jacobians).logabsdet
    np.testing.assert_allclose(model.score_samples(table), expected, atol=1e-4)


def test_the_density_with_fewer_sources_integrates_to_one():
    table = np.random.default_rng(0).normal(size=(500, 2)) @ [[2, 1], [0, 1]]
    grid = np.mgrid[-15:15:0.2, -15:15:0.2].reshape(2, -1).T
    density = np.exp(OrthogonalICA(1).fit(table).score_samples(grid))
    assert density.sum() * 0.2**2 == pytest.approx(1, abs=1e-4)


def test_sources_ignore_the_seed_the_common_unit_and_the_order_of_columns(model, table):
    changed = 1e6 + 1e3 * table[:, ::-1]
    other = OrthogonalICA(n_jobs=2, random_state=1).fit(changed)
    np.testing.assert_allclose(other.transform(changed), model.transform(table), atol=1e-3)


def test_close_variances_are_named():
    with pytest.warns(UserWarning, match="behind s2 and s3 are too close"):
        OrthogonalICA(random_state=0).fit(inverted_in_a_sphere([4, 1, 1, 0.3])[0])


def test_columns_in_different_units_are_far_from_the_assumption():
    table = datasets.make_moebius_mixture(3, random_state=0).table * [1, 3, 9]
    with pytest.warns(UserWarning, match="not a Möbius map"):
        assert OrthogonalICA(random_state=0).fit(table).dependence_ > 0.1


@pytest.mark.filterwarnings("ignore:The sources still depend")
def test_too_few_steps_get_a_warning(table):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        OrthogonalICA(max_iter=1, n_init=1).fit(table)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("spoil", [np.sign, lambda x: x * (x[:, :1] > 1), stats.norm.cdf])
@pytest.mark.parametrize("on_a_sphere", [False, True])
def test_degenerate_tables_give_finite_results(spoil, on_a_sphere):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    table = spoil(2 * rows / np.linalg.norm(rows, axis=1, keepdims=True) if on_a_sphere else rows)
    model = OrthogonalICA(random_state=0).fit(table)
    np.testing.assert_allclose(model.inverse_transform(model.transform(table)), table, atol=1e-4)
    assert np.isfinite([model.score(table), model.dependence_, *model.influence_.flat]).all()


def test_a_table_of_too_low_a_rank_is_refused(table):
    with pytest.raises(InputError, match="only 4 directions"):
        OrthogonalICA().fit(np.c_[table, table.sum(axis=1)])


def test_a_row_that_overflows_is_named(model, table):
    with pytest.raises(FitError, match="Row 2 "):
        model.transform([table[0], [1e200] * 4])
