"""The search for each row's sources, against a general minimiser."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from nlica.model.linear_modes import LinearLandscape
from nlica.model.mixing import Mixing
from nlica.model.modes import Modes, modes_at
from nlica.model.prior import Prior
from nlica.model.tries import towards


def problem(kind, n_rows):
    rng = np.random.default_rng(0)
    n_variables = 24 if kind == "roomy" else 9
    mixing = Mixing.linear(rng.normal(size=(n_variables, 3)), np.full(n_variables, 0.05))
    sources = rng.normal(size=(n_rows, 3))
    if kind in ("curved", "roomy"):
        bent = mixing.decoder.with_hidden_units(rng)
        mixing = replace(mixing, decoder=replace(bent, readout=5 * bent.readout))
    if kind == "shaped":
        mixing = replace(mixing, prior=Prior.learned(rng.laplace(size=(5000, 3)), np.full(3, 0.1)))
    table = mixing.variables(sources) + rng.normal(0, 0.05, (n_rows, n_variables))
    table[::5, 2], table[1::5, 4] = np.nan, table[1::5, 4] + 1.5
    return mixing, table, sources


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_each_row_reaches_the_least_energy(kind):
    mixing, table, truth = problem(kind, 10)
    parts = mixing.decoder, mixing.noise, mixing.prior

    def energy(sources, row):
        return modes_at(sources[:, None], *parts, row[:, None]).energy[0]

    least = [minimize(energy, start, (row,)).x for row, start in zip(table, truth, strict=True)]
    np.testing.assert_allclose(mixing.sources(table), least, atol=3e-3)


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_a_row_ignores_the_others(kind):
    mixing, table, _ = problem(kind, 3000)
    alone = [mixing.infer(row[None]).sources[0] for row in table[-7:]]
    np.testing.assert_allclose(mixing.sources(table)[-7:], alone, atol=1e-3)


def test_plain_rows_of_a_linear_mixing_need_no_search(monkeypatch):
    mixing, table, _ = problem("linear", 100)
    monkeypatch.delattr(LinearLandscape, "descend")
    weighted = mixing.decoder.slopes.T / 0.05**2
    exact = np.linalg.solve(weighted @ mixing.decoder.slopes + np.eye(3), weighted @ table[2::5].T)
    np.testing.assert_allclose(mixing.sources(table[2::5]), exact.T, atol=1e-3)


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_a_sharp_shape_lessens_the_error_however_small_that_is(noise):
    rng = np.random.default_rng(0)
    truth = rng.choice([-1.0, 1.0], (2000, 1))
    line = Mixing.linear(np.ones((2, 1)), np.full(2, noise))
    mixing = replace(line, prior=Prior.learned(truth, np.full(1, noise**2 / 2)))
    table = truth + rng.normal(0, noise, (2000, 2))
    assert (mixing.sources(table) - truth).std() < 0.6 * (line.sources(table) - truth).std()


@pytest.mark.parametrize("kind", ["linear", "shaped", "curved", "roomy"])
def test_the_sources_are_the_same_with_their_variances(kind):
    mixing, table, _ = problem(kind, 100)
    np.testing.assert_allclose(mixing.sources(table), mixing.infer(table).sources, atol=1e-5)


def test_a_retry_moves_only_the_sources_of_the_variables_that_misfit():
    mixing = Mixing.linear(np.repeat(np.eye(3), 2, axis=0), np.full(6, 0.1))
    parts, table = (mixing.decoder, mixing.noise, mixing.prior), np.array([[0, 0, 1, 1, 0, 0.0]])
    found = Modes(*(own.T for own in modes_at(np.zeros((3, 1)), *parts, table.T)))
    start = towards(np.full((1, 3), 2.0), found, table, LinearLandscape(*parts))
    np.testing.assert_allclose(start, [[0, 2, 0]], atol=1e-3)
