import numpy as np
import pytest

import nlica
from nlica.metrics import mcc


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
