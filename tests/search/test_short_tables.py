"""Tables of 20 to 300 rows."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import nlica
from nlica.metrics import mcc


def linear_table(n_rows, seed, n_variables=30):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(3, n_variables)) * [[1], [0.7], [0.4]]
    return rng.normal(size=(n_rows, 3)) @ mixing + rng.normal(0, 0.3, (n_rows, n_variables))


@pytest.mark.filterwarnings("ignore:.*rows are few")
def test_the_count_of_a_few_rows_is_right():
    models = [nlica.LinearSparseICA(random_state=0).fit(linear_table(30, k)) for k in range(1, 4)]
    assert [model.model_.latent_model.n_latents for model in models] == [3] * 3


@pytest.mark.filterwarnings("ignore:.*rows are few")
def test_every_row_is_fitted_and_new_ones_still_alarm_seldom():
    table = linear_table(2040, 0)
    forwards, backwards = (
        nlica.LinearSparseICA(3, random_state=0).fit(rows) for rows in (table[:40], table[39::-1])
    )
    np.testing.assert_allclose(forwards.noise_variance_, backwards.noise_variance_, rtol=0.01)
    assert forwards.row_diagnostics(table[40:]).alarm.mean() < 0.03


def test_a_curve_is_found_in_300_noisy_rows(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    problem = import_module("benchmarks.problems").PROBLEMS["few-rows"](102)
    model = nlica.SparseICA(4, n_init=2, random_state=0).fit(problem.train)
    assert mcc(problem.truth, model.transform(problem.test)) > 0.9
