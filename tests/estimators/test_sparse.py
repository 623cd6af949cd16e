from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.decomposition import FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

import nlica
from nlica.estimators.prepared import prepare
from nlica.estimators.sources import Wanted
from nlica.experiments.floors import floor_scores
from nlica.metrics import match_sources, mcc, support_scores
from nlica.search.run import Run
from nlica.search.settings import Settings

quick = partial(nlica.SparseICA, max_iter=2000, n_init=2, random_state=0)


@pytest.fixture(scope="module")
def data():
    return nlica.datasets.make_sparse_mixture(4, 12, n_rows=3000, noise=0.05, random_state=0)


@pytest.fixture(scope="module")
def model(data):
    return quick(4, n_jobs=1).fit(data.table)


def test_it_recovers_sources_and_support_where_linear_methods_cannot(data, model):
    found = model.transform(data.table)
    assert max(floor_scores(data.table, data.table, data.sources, seed=0).values()) < 0.92
    assert mcc(data.sources, found) > 0.98
    matching = match_sources(data.sources, found)
    assert support_scores(data.support, model.support_, matching=matching).f1 > 0.95
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_it_recovers_a_square_noiseless_mixture():
    sources = np.random.default_rng(0).normal(size=(4000, 4))
    table = sources + 0.7 * np.sin(1.3 * np.roll(sources, 1, axis=1) + np.arange(4))
    assert mcc(sources, table) < 0.93
    assert mcc(sources, quick(4, max_iter=4000).fit_transform(table)) > 0.98


def test_without_sparsity_it_fits_as_well_but_recovers_less(data, model, monkeypatch):
    free = Settings(entry_weights=(0.0, 0.0), autoencoder_entry_weight=0.0)
    monkeypatch.setattr(nlica.SparseICA, "_settings", free)
    for rotation in ("sparsest", "at_best_proposal"):
        monkeypatch.setattr(Run, rotation, lambda run, _: run)
    dense = quick(4, n_init=1).fit(data.table)
    error = dense.inverse_transform(dense.transform(data.table)) - data.table
    assert error.std() < 0.15
    assert mcc(data.sources, dense.transform(data.table)) < 0.88


def test_the_seed_decides_and_units_offsets_threads_and_jaxs_precision_do_not(data, model):
    scales, offsets = np.geomspace(1e-13, 1e6, 12), np.linspace(-1e6, 1e6, 12)
    table = (data.table + offsets) * scales
    with jax.enable_x64(True):
        other = quick(4, n_jobs=2).fit(table)
    np.testing.assert_allclose(other.transform(table), model.transform(data.table), atol=0.02)
    np.testing.assert_allclose(other.influence_, model.influence_, atol=0.01)
    expected = model.score(data.table) - np.log(scales).sum()
    assert other.score(table) == pytest.approx(expected, abs=0.05)


def test_a_row_gets_the_same_sources_in_any_batch(data, model):
    np.testing.assert_array_equal(
        model.transform(data.table[300:307]), model.transform(data.table)[300:307]
    )


def test_the_mixing_jacobian_is_the_slope_of_inverse_transform(model):
    sources = np.random.default_rng(0).normal(size=(5, 4))
    slopes = [
        (model.inverse_transform(sources + step) - model.inverse_transform(sources - step)) / 2e-5
        for step in 1e-5 * np.eye(4)
    ]
    np.testing.assert_allclose(model.mixing_jacobian(sources), np.stack(slopes, 2), atol=1e-6)


def test_on_linear_data_the_score_is_that_of_factor_analysis():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(150, 2)) @ rng.normal(size=(2, 7)) + rng.normal(0, 0.5, (150, 7))
    peer = FactorAnalysis(2, tol=1e-8, svd_method="lapack", max_iter=10_000).fit(table)
    exact = multivariate_normal(peer.mean_, peer.get_covariance()).logpdf(table)
    assert quick(2).fit(table).score(table) == pytest.approx(exact.mean(), abs=0.02)


def test_too_few_steps_get_a_warning(data):
    with pytest.warns(ConvergenceWarning, match="max_iter=300"):
        quick(4, max_iter=300, n_init=1).fit(data.table)


def test_the_model_that_is_returned_is_the_one_that_was_judged(data, model):
    given = {"ordered": "auto", "clock": None, "conditions": None, "most_rows": 10_000}
    held_out = prepare(data.table, model.variable_names_, Wanted(4), **given).split.held_out
    judged = Settings().objective.evaluate(model.model_.latent_model, held_out).log_likelihood
    assert judged == pytest.approx(model.diagnostics_.held_out_fit["nonlinear"], abs=0.02)


def test_a_diverging_fit_is_an_error(data, monkeypatch):
    wild = [replace(stage, rates=(np.inf, np.inf)) for stage in Settings().spare]
    monkeypatch.setattr(nlica.SparseICA, "_settings", Settings(spare=wild))
    with pytest.raises(nlica.FitError, match="diverged"), np.errstate(all="ignore"):
        quick(4, max_iter=50).fit(data.table)


def test_a_polish_that_diverges_leaves_the_start(data, monkeypatch):
    wild = replace(Settings().polish, rates=(np.inf, np.inf))
    monkeypatch.setattr(nlica.SparseICA, "_settings", Settings(polish=wild))
    with np.errstate(all="ignore"):
        found = quick(4, n_init=1).fit_transform(data.table)
    assert mcc(data.sources, found) > 0.95
