"""Training a flow whose outputs their own pasts and conditions predict best.

A plain network that is trained on this likelihood folds. A coupling flow cannot.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array
from numpy.typing import NDArray

from nlica.model.compiled import compiled
from nlica.model.coupling import CouplingFlow
from nlica.search.chunks import adam_state, adam_step, chunks, to_numpy
from nlica.search.effort import Effort
from nlica.stats.context import LEAST_SCALE, Context

BLOCKS, HIDDEN_UNITS = 10, 24
FIRST_FREEDOM = 8.0
N_LAGS = 2  # each costs a pass through the flow


class Forecast(NamedTuple):
    """`s = means[group] + coefficients · past + exp(log_scales[group]) · e`, with Student's `e`."""

    means: Any
    log_scales: Any
    coefficients: Any
    log_freedom: Any


def fit_flow(sources: NDArray, context: Context, effort: Effort) -> CouplingFlow:
    """A flow that starts out by only reordering the sources."""
    n_sources = sources.shape[1]
    flow = CouplingFlow.random(
        n_sources, HIDDEN_UNITS, BLOCKS, effort.rng, preserves_volume=False, is_smooth=True
    )
    forecast = _first_forecast(flow(sources.T)[0].T, context)
    weights, shuffles = eqx.partition(flow, eqx.is_inexact_array)
    trained, state = (weights, forecast), adam_state((weights, forecast))
    chains = np.c_[np.arange(len(sources)), context.earlier[:, :N_LAGS]]
    for rows, _, rate in chunks(len(sources), 1, effort.settings.flow_rates, effort):
        values = sources[chains[rows]].transpose(0, 3, 2, 1).astype(np.float32)
        data = values, context.groups[rows]
        trained, state = jax.block_until_ready(_train_chunk(trained, state, shuffles, data, rate))
    return eqx.combine(to_numpy(trained[0]), shuffles)


def _first_forecast(sources: NDArray, context: Context) -> Forecast:
    past = context.past(sources.T).T[:, :N_LAGS]
    coefficients = np.zeros(past.shape[1:])
    coefficients[:1] = (past * sources[:, None]).mean(axis=0)[:1]
    errors = sources - (past * coefficients).sum(axis=1)
    centred = context.centred(errors.T, np.ones(len(sources))).T
    means, scales = np.ones((2, sources.shape[1], context.groups.max() + 1), np.float32)
    means[:, context.groups] = (errors - centred).T
    scales[:, context.groups] = [
        context.scales(column**2, np.isfinite(column)) for column in centred.T
    ]
    return Forecast(
        means,
        np.log(scales),
        coefficients.T.astype(np.float32),
        np.full((len(means), 1), np.log(FIRST_FREEDOM), np.float32),
    )


def _loss(trained: Any, shuffles: Any, values: Array, groups: Array) -> Array:
    """`values` is (source, lag, row), with the row itself at lag 0."""
    flow, forecast = eqx.combine(trained[0], shuffles), trained[1]
    sources, log_volumes = flow(values.reshape(len(values), -1))
    sources = sources.reshape(values.shape)
    past = (forecast.coefficients[:, :, None] * sources[:, 1:]).sum(axis=1) * (groups % 2)
    errors = sources[:, 0] - past - forecast.means[:, groups]
    squares = errors**2 + LEAST_SCALE**2 * sources[:, 0].var(axis=1, keepdims=True)
    log_scales, half = forecast.log_scales[:, groups], jnp.exp(forecast.log_freedom) / 2
    cells = (half + 1 / 2) * jnp.log1p(squares * jnp.exp(-2 * log_scales) / (2 * half))
    cells += log_scales + gammaln(half) - gammaln(half + 1 / 2) + forecast.log_freedom / 2
    return cells.sum(axis=0).mean() - log_volumes[: len(groups)].mean()


@compiled
def _train_chunk(trained: Any, state: Any, shuffles: Any, data: Any, rate: float) -> Any:
    def step(carry: tuple[Any, Any], batch: tuple[Array, Array]) -> tuple[Any, None]:
        trained, state = carry
        return adam_step(trained, jax.grad(_loss)(trained, shuffles, *batch), state, rate), None

    return jax.lax.scan(step, (trained, state), data)[0]
