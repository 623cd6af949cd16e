from unittest.mock import Mock, patch

import numpy as np
import pytest

import nlica
from nlica.metrics import mcc
from nlica.preparation.sample import Sample
from nlica.search import nonlinear
from nlica.search.factors import Factors, best_count, with_private_factors
from nlica.search.residual_factors import Grown
from nlica.search.settings import Settings


@pytest.mark.parametrize("seed", range(3))
def test_a_source_that_stands_out_of_the_noise_counts_however_strong_the_others(seed):
    rng = np.random.default_rng(seed)
    sources = rng.uniform(-1.7, 1.7, (3000, 2))
    mixing = [rng.uniform(50, 100, 10), rng.choice([-2, 2], 10)]
    table = sources @ mixing + rng.normal(size=(3000, 10))
    model = nlica.SparseICA(random_state=seed).fit(table)
    assert model.n_components_ == 2
    assert mcc(sources, model.transform(table)) > 0.95


def test_shapes_count_more_sources_than_the_covariance_can():
    rng = np.random.default_rng(0)
    sources = rng.exponential(size=(3000, 4))
    table = sources @ rng.normal(size=(4, 4))
    model = nlica.LinearSparseICA(random_state=0).fit(table)
    assert model.n_components_ == 4
    assert mcc(sources, model.transform(table)) > 0.98


@pytest.mark.parametrize("start", [0, 5, 40])
@pytest.mark.parametrize("peak", [0, 1, 7, 23, 64])
def test_the_search_for_a_count_skips_none_and_goes_back(start, peak):
    assert best_count(lambda count: -abs(count - peak), start, 0, 64) == peak


def test_seven_sources_are_counted_as_seven():
    table = nlica.datasets.make_linear_mixture(7, 21, n_rows=2000, noise=0.1, random_state=0).table
    assert nlica.LinearSparseICA(random_state=0).fit(table).n_components_ == 7


@pytest.mark.parametrize("seed", range(3))
def test_a_cause_that_one_variable_alone_measures_is_a_source(seed):
    rng = np.random.default_rng(seed)
    sources = np.c_[rng.normal(size=(2000, 2)), rng.uniform(-1.7, 1.7, 2000)]
    shared = sources[:, :2] @ np.kron(np.eye(2), rng.uniform(1, 2, 4))
    table = np.c_[shared, sources[:, 2]] + rng.normal(0, 0.1, (2000, 9))
    model = nlica.LinearSparseICA(random_state=0).fit(table)
    assert model.n_components_ == 3
    assert mcc(sources, model.transform(table)) > 0.98
    table[:, -1] = rng.normal(size=2000)  # mere noise
    assert nlica.LinearSparseICA(random_state=0).fit(table).n_components_ == 2


def test_private_factors_leave_the_covariance_as_it_was():
    level = np.array([0.1, 0.1, 0.12, 0.9, 0.2, 0.7])
    before = Factors(np.sqrt(1 - level**2)[:, None], level, 1)
    sample = Sample(np.random.default_rng(0).uniform(-1.7, 1.7, (500, 6)), np.full(6, 0.01))
    after = with_private_factors(before, sample, 6)
    assert after.loadings.shape == (6, 3)
    np.testing.assert_allclose(
        *(one.loadings @ one.loadings.T + np.diag(one.level**2) for one in (before, after))
    )


@pytest.mark.parametrize(
    ("is_proven", "loss", "is_kept"), [(True, 0.5, True), (True, 2, False), (False, 0.2, False)]
)
def test_factors_that_held_out_errors_chose_stay_unless_they_clearly_lose(is_proven, loss, is_kept):
    alone, grown = Mock(known=None), Mock(**{"model.n_latents": 3})
    alone.candidate().scored.score, grown.candidate().scored.score = 0, -loss
    with patch.object(nonlinear, "with_residual_factors", return_value=Grown(grown, is_proven)):
        kept = nonlinear._with_shared_noise(alone, [True], None, None, Mock(settings=Settings()))
    assert kept is (grown if is_kept else alone).candidate()
