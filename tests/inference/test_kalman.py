"""The filter and the smoother, against conditioning one joint Gaussian of all the cells."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from nlica.inference import state_space
from nlica.inference.state_space import StateSpace
from nlica.model.dynamics import Dynamics
from nlica.model.latent import LatentModel
from nlica.model.processes import TIME_SCALES, Processes, variances_by_time_scale
from nlica.stats.context import Context

ROWS, VARIABLES = 30, 4


@pytest.fixture(params=range(3))
def case(request):
    """A model, a log with gaps, uneven steps and a break, and the covariances that it implies."""
    rng = np.random.default_rng(request.param)
    model = LatentModel.linear(rng.normal(size=(VARIABLES, 2)), rng.uniform(0.5, 1, VARIABLES))
    variances = rng.random((2 + VARIABLES, 1 + len(TIME_SCALES)))
    variances *= rng.random(variances.shape) < 0.3
    variances[:2, 2], variances[2:, 0], variances[4:, 1:] = 0.5, 0.4, 0
    in_state = variances[:4].copy()
    in_state[2:, 0] = 0
    space = StateSpace(model, Processes.of(in_state), variances[2:], np.arange(2))

    elapsed = rng.choice([0.25, 1, 1, 7], ROWS)
    times, elapsed[17] = np.cumsum(elapsed) + 1e9 * (np.arange(ROWS) >= 17), np.inf
    decays = np.exp(-abs(times - times[:, None])[..., None] / TIME_SCALES)
    kernels = np.dstack([np.eye(ROWS), decays]) @ variances.T
    mixing = np.c_[model.decoder.slopes, np.diag(np.exp(model.noise.log_level))].astype(float)
    of_cells = np.einsum("tuc,ic,jc->tiuj", kernels, mixing, mixing).reshape(ROWS * VARIABLES, -1)
    with_latents = np.einsum("tuc,jc->tcuj", kernels, mixing)[:, :2].reshape(ROWS * 2, -1)
    table = rng.uniform(-1, 1, (ROWS, VARIABLES))  # within the noise's Gaussian part
    table[rng.random(table.shape) < 0.2] = table[5:8] = np.nan
    return space, table, elapsed, of_cells, with_latents


def conditional_mean(cross, of_cells, cells):
    seen = np.flatnonzero(~np.isnan(cells))
    return cross[:, seen] @ np.linalg.solve(of_cells[np.ix_(seen, seen)], cells[seen])


@pytest.mark.parametrize("block_cells", [1, 2000, 10**6])
def test_the_smoother_gives_the_conditional_means_in_blocks_of_any_size(
    case, block_cells, monkeypatch
):
    monkeypatch.setattr(state_space, "BLOCK_CELLS", block_cells)
    space, table, elapsed, of_cells, with_latents = case
    latents = conditional_mean(with_latents, of_cells, table.ravel())
    np.testing.assert_allclose(space.smooth(table, elapsed).ravel(), latents, atol=1e-5)
    cells, is_gap = conditional_mean(of_cells, of_cells, table.ravel()), np.isnan(table)
    np.testing.assert_allclose(space.fill(table, elapsed)[is_gap], cells[is_gap.ravel()], atol=1e-5)


def test_the_filter_forecasts_from_earlier_rows_alone_whole_or_in_pieces(case):
    space, table, elapsed, of_cells, _ = case
    innovations, variances = np.empty((2, *table.shape))
    for row in range(ROWS):
        own, seen = VARIABLES * row + np.arange(VARIABLES), np.flatnonzero(~np.isnan(table[:row]))
        cross = of_cells[np.ix_(seen, own)]
        gain = np.linalg.solve(of_cells[np.ix_(seen, seen)], cross).T
        innovations[row] = table[row] - gain @ table.ravel()[seen]
        variances[row] = of_cells[own, own] - np.diag(gain @ cross)
    for ends in ([ROWS], [1, 6, 17, ROWS]):
        state = None
        for rows in map(slice, [0, *ends], ends):
            found, spread, state = space.filter(table[rows], elapsed[rows], state)
            np.testing.assert_allclose(found, innovations[rows], atol=1e-5)
            np.testing.assert_allclose(spread, variances[rows], rtol=1e-5)


@pytest.mark.parametrize("memory", [0.0, 0.7, 0.95])
def test_the_state_space_form_undoes_the_shrinkage_of_noisy_estimates(memory):
    rng, rows = np.random.default_rng(0), 40_000
    source = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows))
    estimates = (source + rng.normal(size=rows))[:, None] / 2
    context, is_training = Context(np.arange(rows), np.zeros(rows, int), True), np.ones(rows, bool)
    dynamics = Dynamics.learned(estimates, context, is_training)
    white = Dynamics.learned(rng.normal(size=(rows, 1)), context, is_training)
    np.testing.assert_allclose(variances_by_time_scale(white)[0, 0], 1, atol=0.05)
    model = LatentModel.linear(np.ones((1, 1)), np.ones(1))
    prior, noise = replace(model.prior, dynamics=dynamics), replace(model.noise, dynamics=white)
    processes = StateSpace.of(replace(model, prior=prior, noise=noise)).processes
    lags = np.array([1e-9, 1, 3, 10, 30])
    covariances = processes.transitions(lags)[0] @ (processes.variances * (processes.columns == 0))
    np.testing.assert_allclose(covariances[1:], memory ** lags[1:], atol=0.1)
    assert processes.variances[processes.columns == 0].sum() == pytest.approx(1, abs=0.1)
