"""Training a flow by Adam. Python runs the steps, so Ctrl-C gets through between any two."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from joblib import Parallel, delayed
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.flows.loss import Batch, Flow, flow_loss
from nlica.progress import Progress

INPUT_NOISE = 0.01
WARM_UP_STEPS = 50
FAST_SHARE = 5 / 8  # of the steps; the rest take a tenth of the rate
BATCH_MULTIPLE = 256  # small tables share a batch size, and so one compiled step
LEAST_SETTLED_STEPS = 100
SETTLED_FALL = 0.02  # nats for each variable, between the last two tenths of the steps
DIVERGED_RISE = 1.0  # nats for each variable, above the untrained flow's loss

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
_adam_state = jax.jit(_ADAM.init)


@dataclass(frozen=True)
class Training:
    penalty: str | None
    penalty_weight: float
    learning_rate: float
    batch_size: int
    n_steps: int

    def rate(self, step: int) -> float:
        cut = 1.0 if step < FAST_SHARE * self.n_steps else 0.1
        return self.learning_rate * cut * min((step + 1) / WARM_UP_STEPS, 1.0)


@dataclass(frozen=True, eq=False)
class Trained:
    flow: Flow
    losses: NDArray

    @property
    def final_loss(self) -> float:
        return float(self.losses[-max(len(self.losses) // 10, 1) :].mean())

    @property
    def has_settled(self) -> bool:
        if len(self.losses) < LEAST_SETTLED_STEPS:
            return False
        tenth = len(self.losses) // 10
        return bool(self.losses[-2 * tenth : -tenth].mean() - self.final_loss < SETTLED_FALL)


def train_best(
    starts: list[Flow],
    table: NDArray,
    training: Training,
    n_jobs: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Trained:
    """Train each start on a standardised table, and keep the one whose loss ends lowest."""
    progress.begin("Fitting", training.n_steps * len(starts))
    # As an argument, Dask would keep the rows on one worker, and lose them with it.
    train = partial(_train, table=table.astype(np.float32))
    outcomes = Parallel(n_jobs if len(starts) > 1 else 1, prefer="threads")(
        delayed(train)(start, training, own_rng, progress)
        for start, own_rng in zip(starts, rng.spawn(len(starts)), strict=True)
    )
    survivors = [outcome for outcome in outcomes if outcome is not None]
    if not survivors:
        raise FitError("The fit diverged: try a smaller learning_rate or penalty_weight.")
    return min(survivors, key=lambda trained: trained.final_loss)


def _train(
    flow: Flow, training: Training, rng: np.random.Generator, progress: Progress, table: NDArray
) -> Trained | None:
    """The trained flow, or None if it diverged."""
    weights, fixed = eqx.partition(jax.device_put(flow), eqx.is_inexact_array)
    state, losses = _adam_state(weights), np.empty(training.n_steps)
    batches = _batches(table, training.batch_size, rng)
    for step in range(training.n_steps):
        settings = training.rate(step), training.penalty_weight, training.penalty
        weights, state, losses[step] = _step(weights, fixed, state, next(batches), *settings)
        if not np.isfinite(losses[step]):
            return None
        progress.advance(1)
    trained = Trained(jax.tree.map(np.array, eqx.combine(weights, fixed)), losses)
    return trained if trained.final_loss < losses[0] + DIVERGED_RISE else None


def _batches(table: NDArray, batch_size: int, rng: np.random.Generator) -> Iterator[Batch]:
    n_rows, n_variables = table.shape
    size = min(batch_size, n_rows + -n_rows % BATCH_MULTIPLE)
    queue = np.empty(0, int)
    while True:
        while len(queue) < size:
            queue = np.append(queue, rng.permutation(n_rows))
        rows, queue = queue[:size], queue[size:]
        noise = INPUT_NOISE * rng.standard_normal((n_variables, size), np.float32)
        yield Batch(noise + table[rows].T, np.asarray(rng.gumbel(size=n_variables), np.float32))


@partial(jax.jit, static_argnames="penalty")
def _step(
    weights: Any, fixed: Any, state: Any, batch: Batch, rate: Any, weight: Any, penalty: str | None
) -> tuple[Any, Any, Any]:
    loss, gradient = jax.value_and_grad(
        lambda weights: flow_loss(eqx.combine(weights, fixed), batch, penalty, weight)
    )(weights)
    directions, state = _ADAM.update(gradient, state)
    return jax.tree.map(lambda value, way: value - rate * way, weights, directions), state, loss
