"""`FlowICA`."""

import warnings
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from nlica.errors import InputError
from nlica.estimators.base import BaseICA, require_count, require_finite
from nlica.flows.construction import Kind, untrained_flow
from nlica.flows.images import SIDE_MULTIPLE, ImageFlow
from nlica.flows.loss import DEFAULT_WEIGHTS
from nlica.flows.training import Training, train_best
from nlica.flows.unmixing import Flow, strongest_sources
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.preparation.units import Units
from nlica.progress import track_progress

_ANGLE_PENALTIES = ("conformal", "orthogonal")


class FlowICA(BaseICA):
    """The estimator of Zheng, Ng and Zhang 2022: a coupling flow with a Jacobian penalty.

    It fits `x = f(s)`, without noise, by maximum likelihood. The sources are independent
    Gaussians with learned variances, and are returned standardised.

    Args:
        n_components: The number of sources; None for as many as there are variables. With fewer,
            the flow's coordinates that move the data most are kept.
        flow: "gin" preserves volume: it has no bends, and its couplings are purely additive on two
            variables. "glow" is unconstrained.
        penalty: "support" for a mixing Jacobian whose support meets Theorem 1; "l1", "mcp" or
            "scad" for one that is sparse in each row; "orthogonal" for one with orthogonal
            columns; "conformal" for the paper's equation 8; or None.
        penalty_weight: The penalty's weight against a row's `−log p(x)`; None for a default.
        n_blocks: The number of coupling blocks. For tables the paper takes 24, with
            `learning_rate=0.01` and `batch_size=1000`.
        learning_rate: Adam's rate. It falls to nothing over the last 40% of the steps.
        batch_size: The number of rows in a step.
        image_shape: (height, width), both multiples of 4, if each row is a flattened grey image.
            The flow is then the convolutional GIN, for which the paper takes `n_blocks=10`,
            `learning_rate=3e-4` and `batch_size=100`. Ten blocks are 4 and 4 convolutional ones,
            then 2 dense.
        max_iter: The number of training steps of each start.
        n_init: The number of starts. The one whose loss ends lowest, on the same batches, is kept.
        n_jobs: How many starts run at once, as in joblib. It does not change the result.
        verbose: Whether to draw a progress bar on standard error.
        random_state: A seed, or a NumPy generator.

    Attributes:
        n_components_: The number of sources, which come most influential first.
        influence_: The RMS of each entry of the mixing Jacobian, (variable, source), with the
            variables standardised. An image's pixels share one scale.
        support_: Whether each source drives each variable: an influence above 0.1.
        loss_curve_: Each step's penalised `−log p(x)`, over the number of variables.
        n_iter_: The number of steps taken.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        flow: Kind = "gin",
        penalty: str | None = None,
        penalty_weight: float | None = None,
        n_blocks: int = 8,
        learning_rate: float = 0.01,
        batch_size: int = 256,
        image_shape: tuple[int, int] | None = None,
        max_iter: int = 1500,
        n_init: int = 1,
        n_jobs: int | None = -1,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.flow = flow
        self.penalty = penalty
        self.penalty_weight = penalty_weight
        self.n_blocks = n_blocks
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.image_shape = image_shape
        self.max_iter = max_iter
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: None = None, *, checkpoint: str | PathLike | None = None
    ) -> Self:
        """Learn the mixing behind a table. If that fails, an earlier fit stays.

        Args:
            X: The table, (row, variable).
            y: Ignored.
            checkpoint: A folder in which the training is saved every minute. With the same table,
                settings and seed, a later call goes on from there, to the same result.
        """
        if checkpoint is not None and not isinstance(self.random_state, Integral):
            raise InputError("A checkpoint can be resumed only if random_state is a whole number.")
        with self._all_or_nothing():
            folder = None if checkpoint is None else Path(checkpoint)
            self._fit(self._check_training_table(X), folder)
        return self

    def _fit(self, table: NDArray, checkpoints: Path | None = None) -> None:
        n_sources = self._check_n_components(table.shape[1])
        training, rng = self._training(), self._generator()
        starts = [self._untrained(table.shape[1], rng) for _ in range(self.n_init)]
        units, spread = self._units_and_spread(table)
        if self.image_shape is None:
            self._warn_of_few_rows(len(table))
        rows = units.standardise(table)
        with track_progress(self.verbose) as progress:
            trained = train_best(starts, rows, training, self.n_jobs, rng, progress, checkpoints)
        if not trained.has_settled:
            message = f"The fit had not settled after max_iter={self.max_iter} steps: allow more."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        unmixing, influence = strongest_sources(trained.flow, rows, spread, n_sources, rng)
        self._units, self._unmixing = units, unmixing
        self.influence_, self.support_ = influence, influence > SUPPORT_THRESHOLD
        self.loss_curve_, self.n_iter_ = trained.losses, len(trained.losses)
        self.n_components_ = n_sources

    def transform(self, X: ArrayLike) -> NDArray:
        """Each row's sources, (row, source)."""
        rows = self._standardised(X)
        return require_finite(self._unmixing.sources(rows), "the flow")

    def inverse_transform(self, X: ArrayLike) -> NDArray:
        """The variables that these sources give, with any dropped coordinate at its mean."""
        sources = self._check_sources(X)
        standardised = require_finite(self._unmixing.variables(sources), "the flow")
        return self._as_variables(self._units.restore(standardised), X)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Each row's exact log-likelihood under the whole flow, in the variables' own units."""
        rows = self._standardised(X)
        with np.errstate(over="ignore"):
            standardised = require_finite(self._unmixing.log_likelihood(rows), "a likelihood")
        return standardised - np.log(self._units.scale).sum()

    def mixing_jacobian(self, sources: ArrayLike) -> NDArray:
        """`∂x/∂s` at these sources, (row, variable, source), in the variables' own units."""
        values = self._check_sources(sources)
        jacobian = require_finite(self._unmixing.jacobian(values), "a Jacobian")
        return jacobian * self._units.scale[:, None]

    def _standardised(self, X: ArrayLike) -> NDArray:
        # Not clipped, as for training: a flow must stay invertible however far out a row is.
        return (self.check_table(X) - self._units.centre) / self._units.scale

    def _training(self) -> Training:
        if self.penalty not in (None, *DEFAULT_WEIGHTS):
            names = ", ".join(map(repr, DEFAULT_WEIGHTS))
            raise InputError(f"penalty must be None or one of {names}, not {self.penalty!r}.")
        weight = self.penalty_weight
        if weight is None:
            weight = DEFAULT_WEIGHTS[self.penalty] if self.penalty else 0.0
        if not (_is_finite_number(weight) and weight >= 0):
            raise InputError(f"penalty_weight must be a number of at least 0, not {weight!r}.")
        rate = self.learning_rate
        if not (_is_finite_number(rate) and rate > 0):
            raise InputError(f"learning_rate must be a number above 0, not {rate!r}.")
        require_count("batch_size", self.batch_size)
        if self.batch_size < 2:
            raise InputError("batch_size must be at least 2, for a batch to have a variance.")
        counts = int(self.batch_size), int(self.max_iter)
        return Training(self.penalty, float(weight), float(rate), *counts)

    def _untrained(self, n_variables: int, rng: np.random.Generator) -> Flow:
        require_count("n_blocks", self.n_blocks)
        if self.image_shape is None:
            return untrained_flow(self.flow, n_variables, rng, self.n_blocks)
        if self.flow != "gin":
            raise InputError(f"With an image_shape, flow must be 'gin', not {self.flow!r}.")
        _check_image_shape(self.image_shape, n_variables)
        return ImageFlow.random(self.image_shape, self.n_blocks, rng)

    def _units_and_spread(self, table: NDArray) -> tuple[Units, NDArray]:
        """The units to train in; and in them, each variable's unit of influence."""
        ones = np.ones(table.shape[1])
        if self.image_shape is not None:
            if not np.ptp(table, axis=0).any():
                raise InputError("All the images are the same.")
            return Units(table.mean(axis=0), ones * table.var(axis=0).mean() ** 0.5), ones
        units = Units.of(table, self.variable_names_)
        if self.penalty not in _ANGLE_PENALTIES:
            return units, ones
        common = np.mean(units.scale**2) ** 0.5  # a scale for each column would change the angles
        return Units(units.centre, ones * common), units.scale / common


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < np.inf


def _check_image_shape(shape: Any, n_variables: int) -> None:
    is_pair = isinstance(shape, tuple | list) and len(shape) == 2
    if not is_pair or not all(
        isinstance(side, Integral) and int(side) > 0 and not side % SIDE_MULTIPLE for side in shape
    ):
        raise InputError(f"image_shape must be two multiples of {SIDE_MULTIPLE}, not {shape!r}.")
    if shape[0] * shape[1] != n_variables:
        raise InputError(f"image_shape={shape!r} does not fit a table of {n_variables} variables.")
