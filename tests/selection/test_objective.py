"""The choice between models, and the promise that the saved one is the one that was chosen."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

import nlica
from nlica.estimators.prepared import prepare
from nlica.estimators.sources import Wanted
from nlica.inference.posterior import infer
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.search.starts import best_start
from nlica.selection.objective import Objective, Scored

LINE = LatentModel.linear(np.ones((6, 1)), np.full(6, 0.1))
CURVE = replace(LINE, decoder=LINE.decoder.with_hidden_units(np.random.default_rng(0)))


@pytest.mark.parametrize(("odd_noise", "is_clear"), [(0.1, True), (0.35, False)])
def test_a_curve_whose_win_hangs_on_which_blocks_were_held_out_loses(odd_noise, is_clear):
    rng, objective = np.random.default_rng(0), Objective()
    noise = np.repeat([0.1] * 11 + [odd_noise], 50)[:, None] * rng.normal(size=(600, 6))
    rows = Sample((rng.normal(size=(600, 1)) + noise).astype(np.float32), np.zeros(6))
    bold, plain = (
        objective.evaluate(LatentModel.linear(np.ones((6, 1)), np.full(6, level)), rows)
        for level in (0.1, 0.18)
    )
    assert objective.best([plain, bold]) is bold
    curved = replace(bold, model=CURVE)
    assert (objective.best([curved, plain]) is curved) == is_clear


@pytest.mark.parametrize(("error", "is_kept"), [(0.05, True), (1.5, False)])
def test_a_curve_must_pay_for_sources_that_a_refit_does_not_find(error, is_kept):
    rng, objective = np.random.default_rng(0), Objective()
    latents = rng.normal(size=(600, 1))
    line, curve = Scored(LINE, latents, np.zeros(600), 0), Scored(CURVE, latents, np.ones(600), 0)
    curve = objective.given_refits(curve, [-latents + rng.normal(0, error, (600, 1))])
    assert (objective.best([line, curve]) is curve) == is_kept


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("has_conditions", [False, True])
def test_the_saved_model_gives_the_likelihood_that_chose_it(is_ordered, has_conditions, tmp_path):
    rng, runs = np.random.default_rng(0), np.arange(2400) // 400
    shocks = rng.laplace(size=(3, 2400)) * rng.uniform(0.4, 2, (3, 6))[:, runs] ** has_conditions
    paces = np.array([0.3, 0.7, 0.9]) * is_ordered
    sources = np.transpose([lfilter([1], [1, -a], x) for a, x in zip(paces, shocks, strict=True)])
    table = sources @ rng.normal(size=(3, 9)) + rng.normal(0, 0.2, (2400, 9))
    labels = runs if has_conditions else None
    nlica.save(nlica.LinearSparseICA(random_state=0).fit(table, conditions=labels), tmp_path / "m")
    saved = nlica.load(tmp_path / "m")
    model, chosen_by = saved.model_.latent_model, saved.diagnostics_.held_out_fit["linear"]

    given = {"ordered": "auto", "clock": None, "conditions": labels, "most_rows": 10_000}
    split = prepare(table, saved.variable_names_, Wanted(None), **given).split
    scored = Objective().evaluate_given_context(model, split, infer(model, split.sample.table))
    assert scored.log_likelihood == pytest.approx(chosen_by, abs=1e-3)
    gain = chosen_by - Objective().evaluate(model, split.held_out).log_likelihood
    assert (gain > 0.1) == (is_ordered or has_conditions)


@pytest.mark.parametrize(("lead", "chosen"), [(0.5, 1), (5.0, 0)])
def test_a_start_that_no_other_agrees_with_must_fit_far_better(lead, chosen):
    rng = np.random.default_rng(0)
    agreed, model = rng.normal(size=(200, 2)), LatentModel.linear(np.eye(4, 2), np.ones(4))
    starts = [(agreed @ [[1, 1], [1, -1]], lead), (agreed, 0.0), (agreed[:, ::-1], -0.1)]
    runs = [
        SimpleNamespace(objective=Objective(), scored=Scored(model, latents, np.full(200, gain), 0))
        for latents, gain in starts
    ]
    assert best_start(runs) is runs[chosen]
