"""Training a flow by Adam. Python runs the steps, so Ctrl-C gets through between any two."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from joblib import Parallel, delayed
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.flows.checkpoint import Checkpoint
from nlica.flows.loss import SPARSITY_PENALTIES, WIDE, Batch, flow_loss
from nlica.flows.rotation_proposal import rotated
from nlica.flows.tables import TableFlow
from nlica.flows.unmixing import Flow
from nlica.model.compiled import compiled
from nlica.progress import Progress

INPUT_NOISE = 0.01
WARM_UP_STEPS = 50
# Times are shares of the steps. Sparsity is eased in, or it would freeze the first rough fit.
PROPOSAL_TIMES = 0.25, 0.5
SPARSITY_SHARE = (0.25, 0.4), (0.1, 1.0)
SOFTNESS = (0.25, 0.7), (0.3, 0.1)
RATE = (0.6, 1.0), (1.0, 0.01)
ROUND = 25  # steps between looks at the loss, each of which waits for a GPU
JUDGING_BATCHES = 64
BATCH_MULTIPLE = 256  # small tables share a batch size, and so one compiled step
LEAST_SETTLED_STEPS = 100
SETTLED_FALL = 0.02  # nats for each variable, between the last two tenths of the steps
DIVERGED_RISE = 1.0  # nats for each variable, above the untrained flow's loss

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_adam_state = compiled(_ADAM.init)


class Settings(NamedTuple):
    """Those of one step. `share` is how much of the penalty's weight is in force."""

    rate: float
    weight: float
    share: float
    softness: float


@dataclass(frozen=True)
class Training:
    penalty: str | None
    penalty_weight: float
    learning_rate: float
    batch_size: int
    n_steps: int

    @property
    def seeks_sparsity(self) -> bool:
        return self.penalty in SPARSITY_PENALTIES and self.penalty_weight > 0

    def at(self, step: int) -> Settings:
        rate, share, softness = (
            float(np.interp(step / self.n_steps, *course))
            for course in (RATE, SPARSITY_SHARE, SOFTNESS)
        )
        rate *= self.learning_rate * min((step + 1) / WARM_UP_STEPS, 1.0)
        return Settings(rate, self.penalty_weight, share if self.seeks_sparsity else 1.0, softness)

    def proposes_rotation(self, step: int, flow: Flow) -> bool:
        is_due = any(
            step == int(time * self.n_steps / ROUND) * ROUND > 0 for time in PROPOSAL_TIMES
        )
        is_narrow = isinstance(flow, TableFlow) and len(flow.matrix) <= WIDE
        return is_due and is_narrow and self.seeks_sparsity and self.penalty == "support"

    def batch(self, table: NDArray, seed: int, step: int) -> Batch:
        """It depends on nothing else, so a training that resumes draws the same."""
        rng, (n_rows, n_variables) = np.random.default_rng([seed, step]), table.shape
        size = min(self.batch_size, n_rows + -n_rows % BATCH_MULTIPLE)
        rows = rng.choice(n_rows, size, replace=size > n_rows)
        noise = INPUT_NOISE * rng.standard_normal((n_variables, size), np.float32)
        return Batch(noise + table[rows].T, np.float32(rng.gumbel(size=n_variables)))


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
    checkpoints: Path | None,
) -> Trained:
    """Train each start on a standardised table, and keep the one whose loss ends lowest."""
    progress.begin("Fitting", training.n_steps * len(starts))
    table, seeds = table.astype(np.float32), rng.integers(2**63, size=len(starts)).tolist()
    # As an argument, Dask would keep the rows on one worker, and lose them with it.
    train = partial(_train, table=table)
    paths = [checkpoints and checkpoints / f"start-{k + 1}.npz" for k in range(len(starts))]
    outcomes = Parallel(n_jobs if len(starts) > 1 else 1, prefer="threads")(
        delayed(train)(start, training, seed, progress, path)
        for start, seed, path in zip(starts, seeds, paths, strict=True)
    )
    survivors = [outcome for outcome in outcomes if outcome is not None]
    if not survivors:
        raise FitError("The fit diverged: try a smaller learning_rate or penalty_weight.")
    if len(survivors) == 1:
        return survivors[0]
    return min(survivors, key=lambda trained: _judged(trained.flow, training, table))


def _train(
    flow: Flow, training: Training, seed: int, progress: Progress, path: Path | None, table: NDArray
) -> Trained | None:
    """The trained flow, or None if it diverged."""
    checkpoint = path and Checkpoint(path, (flow, training, seed, np.array(table, order="C")))
    state = flow, _adam_state(eqx.filter(flow, eqx.is_inexact_array)), np.empty(0)
    flow, moments, losses = checkpoint.resumed(state) if checkpoint else state
    flow, moments = jax.device_put((flow, moments))
    progress.advance(len(losses))
    for first in range(len(losses), training.n_steps, ROUND):
        if training.proposes_rotation(first, flow):
            softness, rng = training.at(first).softness, np.random.default_rng([first, seed])
            flow = jax.device_put(rotated(jax.device_get(flow), table, softness, rng))
        latest = []
        for step in range(first, min(first + ROUND, training.n_steps)):
            batch = training.batch(table, seed, step)
            flow, moments, loss = _step(flow, moments, batch, training.at(step), training.penalty)
            latest.append(loss)
            if len(latest) > 2:  # Ctrl-C should not have to wait for a long queue
                latest[-3].block_until_ready()
            progress.advance(1)
        losses = np.append(losses, jax.device_get(latest))
        if not np.isfinite(losses[first:]).all():
            return None
        if checkpoint:
            checkpoint.save((flow, moments, losses), is_last=len(losses) == training.n_steps)
    trained = Trained(jax.tree.map(np.array, flow), losses)
    return trained if trained.final_loss < losses[0] + DIVERGED_RISE else None


def _judged(flow: Flow, training: Training, table: NDArray) -> float:
    """Its loss on batches that all starts share: batches differ by more than good starts do."""
    moments = _adam_state(eqx.filter(flow, eqx.is_inexact_array))
    last = training.at(training.n_steps)
    batches = (training.batch(table, 0, step) for step in range(JUDGING_BATCHES))
    return float(sum(_step(flow, moments, batch, last, training.penalty)[2] for batch in batches))


@partial(compiled, static_argnames="penalty")
def _step(
    flow: Flow, moments: Any, batch: Batch, settings: Settings, penalty: str | None
) -> tuple[Flow, Any, Any]:
    """The flow and Adam's moments after a step, and the loss at the penalty's full weight."""

    def eased(flow: Flow) -> tuple[Any, Any]:
        misfit, cost = flow_loss(flow, batch, penalty, settings.softness)
        cost *= settings.weight
        return misfit + settings.share * cost, misfit + cost

    gradient, loss = eqx.filter_grad(eased, has_aux=True)(flow)
    directions, moments = _ADAM.update(gradient, moments)
    changes = jax.tree.map(lambda way: -settings.rate * way, directions)
    return eqx.apply_updates(flow, changes), moments, loss
