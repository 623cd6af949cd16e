"""The search for each row's sources, against a general minimiser."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from nlica.inference.linear import LinearModeSearch
from nlica.inference.modes import Joint, Modes
from nlica.inference.posterior import infer, map_estimate
from nlica.inference.restarts import towards
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes


def problem(kind, n_rows):
    rng = np.random.default_rng(0)
    n_variables = 24 if kind == "roomy" else 9
    model = LatentModel.linear(rng.normal(size=(n_variables, 3)), np.full(n_variables, 0.05))
    sources = rng.normal(size=(n_rows, 3))
    if kind in ("curved", "roomy"):
        bent = model.decoder.with_hidden_units(rng)
        model = replace(model, decoder=replace(bent, readout=5 * bent.readout))
    if kind == "shaped":
        model = replace(
            model, prior=Prior(Shapes.learned(rng.laplace(size=(5000, 3)), np.full(3, 0.1)))
        )
    table = model.predict(sources) + rng.normal(0, 0.05, (n_rows, n_variables))
    table[::5, 2], table[1::5, 4] = np.nan, table[1::5, 4] + 1.5
    return model, table, sources


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_each_row_reaches_the_least_energy(kind):
    model, table, truth = problem(kind, 10)
    joint = Joint(model.decoder, model.noise, model.prior.shapes)

    def energy(sources, row):
        return joint.modes_at(row[:, None], sources[:, None]).energy[0]

    least = [minimize(energy, start, (row,)).x for row, start in zip(table, truth, strict=True)]
    np.testing.assert_allclose(map_estimate(model, table), least, atol=3e-3)


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_a_row_ignores_the_others(kind):
    model, table, _ = problem(kind, 3000)
    alone = [infer(model, row[None]).latents[0] for row in table[-7:]]
    np.testing.assert_allclose(map_estimate(model, table)[-7:], alone, atol=1e-3)


def test_plain_rows_of_a_linear_mixing_need_no_search(monkeypatch):
    model, table, _ = problem("linear", 100)
    monkeypatch.delattr(LinearModeSearch, "descend")
    weighted = model.decoder.slopes.T / 0.05**2
    exact = np.linalg.solve(weighted @ model.decoder.slopes + np.eye(3), weighted @ table[2::5].T)
    np.testing.assert_allclose(map_estimate(model, table[2::5]), exact.T, atol=1e-3)


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_a_sharp_shape_lessens_the_error_however_small_that_is(noise):
    rng = np.random.default_rng(0)
    truth = rng.choice([-1.0, 1.0], (2000, 1))
    line = LatentModel.linear(np.ones((2, 1)), np.full(2, noise))
    model = replace(line, prior=Prior(Shapes.learned(truth, np.full(1, noise**2 / 2))))
    table = truth + rng.normal(0, noise, (2000, 2))
    assert (map_estimate(model, table) - truth).std() < 0.6 * (
        map_estimate(line, table) - truth
    ).std()


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_the_sources_are_the_same_with_their_variances(kind):
    model, table, _ = problem(kind, 100)
    np.testing.assert_allclose(map_estimate(model, table), infer(model, table).latents, atol=1e-5)


def test_a_restart_moves_only_the_sources_of_the_variables_that_misfit():
    model = LatentModel.linear(np.repeat(np.eye(3), 2, axis=0), np.full(6, 0.1))
    joint = Joint(model.decoder, model.noise, model.prior.shapes)
    table = np.array([[0, 0, 1, 1, 0, 0.0]])
    found = Modes(*(array.T for array in joint.modes_at(table.T, np.zeros((3, 1)))))
    start = towards(np.full((1, 3), 2.0), found, table, joint)
    np.testing.assert_allclose(start, [[0, 2, 0]], atol=1e-3)
