"""A fitted model that answers questions in its table's own units."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike, NDArray

from nlica.inference.posterior import Posterior, infer, map_estimate
from nlica.inference.state_space import StateSpace
from nlica.model.latent import LatentModel
from nlica.model.prior import Amounts
from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.preparation.inputs.record import Inputs
from nlica.preparation.reading import corrected
from nlica.preparation.sampling import Sampling
from nlica.uses.baseline import Baseline
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.views import drawn_sources
from nlica.uses.excuses import excused
from nlica.uses.misfit import log_likelihoods, misfits
from nlica.uses.monitoring.charts import Charts
from nlica.uses.monitoring.runs import Runs
from nlica.uses.offsets import offsets_of
from nlica.uses.surprise import Surprise, contributions_of, surprise_of

BLOCK_ROWS = 4096  # bounds the memory of the hidden units


@dataclass(frozen=True, eq=False)
class TableModel:
    """What a sparse estimator has learned of `x = f(s) + noise`, and holds as its `model_`.

    It takes arrays, (row, variable), with the columns in their fitted order, and checks nothing.
    `read` turns a table into the readings that the other methods take:

    ```py
    readings = ica.model_.read(ica.check_table(table))
    posterior = ica.model_.posterior(readings).leading(ica.n_components_)
    posterior.latents, posterior.variances  # of the sources, (row, source)
    ```

    Attributes:
        cells: The rules by which a cell is a gap, a bound or an angle.
        columns: How the variables are standardised, and which of them are fitted.
        sampling: When the fitted rows were logged.
        latent_model: The decoder, the prior and the noise of those standardised variables. Its
            latent variables are the sources, followed by any noise that the variables share.
        baseline: What healthy rows look like.
        charts: How their moving averages behave.
        runs: For how long a variable was missing or unchanged in them.
        quantities: Those that were calibrated.
        inputs: What the measured causes do, if there are any. All the rest is a model of the
            variables as at the average inputs.
    """

    cells: Cells
    columns: Columns
    sampling: Sampling
    latent_model: LatentModel
    baseline: Baseline
    charts: Charts
    runs: Runs
    quantities: list[Quantity] = field(default_factory=list)
    inputs: Inputs | None = None

    @property
    def n_sources(self) -> int:
        return self.latent_model.n_sources

    @property
    def state_space(self) -> StateSpace | None:
        """The model in time, with Kalman's `filter` and `smooth` of standardised rows; or None."""
        return StateSpace.of(self.latent_model)

    def read(self, table: ArrayLike, before: ArrayLike | None = None) -> NDArray:
        """The readings: NaN for a code or a stale value, and the bound for a censored one.

        They are corrected for any inputs, of which a missing one is inferred.

        Args:
            table: The rows.
            before: The rows that came just before them, since which a value may have been held.
        """
        table = np.asarray(table, float)
        if before is None or not self.cells.patience.any():
            return self.corrected(self.cells.read(table))
        joined = np.vstack([np.asarray(before, float), table])
        return self.corrected(self.cells.read(joined)[len(joined) - len(table) :])

    def corrected(self, logged: NDArray) -> NDArray:
        """The readings, from what the `cells` make of a table."""
        return corrected(logged, self.cells, self.inputs)

    def restored(self, readings: NDArray, without: Collection[int] = ()) -> NDArray:
        """The reverse, but for the inputs in the columns `without`."""
        return readings if self.inputs is None else self.inputs.restored(readings, without)

    def excused(self, readings: NDArray) -> NDArray:
        """The readings that alarms judge: without what an input past its range may explain."""
        if self.inputs is None or not (doubts := self.inputs.doubts(readings)).any():
            return readings
        judged, rows = readings.copy(), doubts.any(axis=1)
        judged[rows] = excused(readings[rows], doubts[rows], self.columns, self.latent_model)
        return judged

    def posterior(self, readings: NDArray) -> Posterior:
        """Each row's posterior by Laplace's approximation, from that row alone.

        Returns:
            The mode, `latents`, and the `variances`, both (row, latent). Its `predicted` values
            and `log_likelihood` are those of the standardised variables.
        """
        return infer(self.latent_model, self.columns.standardise(readings))

    def map_estimate(self, readings: NDArray) -> Float[NDArray, "row latent"]:
        """The posterior's mode, without the cost of its variances."""
        return map_estimate(self.latent_model, self.columns.standardise(readings))

    @property
    def amounts(self) -> Amounts:
        """The sources' zeros and units, which are 0 and 1 unless they are parts that add up."""
        plain = Amounts(np.zeros(self.n_sources), np.ones(self.n_sources))
        return self.latent_model.prior.amounts or plain

    def sources(self, latents: NDArray) -> Float[NDArray, "row source"]:
        """The leading latent variables or, for parts that add up, their amounts."""
        if (amounts := self.latent_model.prior.amounts) is None:
            return latents[:, : self.n_sources]
        return np.maximum(latents - amounts.zero, 0) * amounts.unit

    def predict(self, sources: NDArray) -> Float[NDArray, "row variable"]:
        """The variables that these sources give, without noise, at the usual inputs."""
        expected = self.columns.centre + self._effects(self._latents(sources))
        return self.cells.written(self.restored(expected))

    def jacobians(self, sources: NDArray) -> Float[NDArray, "row variable source"]:
        """`∂x/∂s` at these sources."""
        slopes = [self.latent_model.jacobians(block) for block in _blocks(self._latents(sources))]
        return self.columns.gains @ np.concatenate(slopes) / self.amounts.unit

    def mean_slopes(self) -> Float[NDArray, "variable source"]:
        """The mean of `∂x/∂s` over the sources' fitted distributions."""
        jacobians = self.latent_model.sampled_jacobians(self._usual_latents())
        return (
            self.columns.gains @ jacobians[:, :, : self.n_sources].mean(axis=0) / self.amounts.unit
        )

    def noise_variances(self) -> Float[NDArray, " variable"]:
        """All that the sources leave of each variable: its own noise, and what it shares."""
        model, latents, gains = self.latent_model, self._usual_latents(), self.columns.gains
        shared = gains @ model.sampled_jacobians(latents)[:, :, self.n_sources :]
        squares = (model.noise_scales(model.predict(latents)) ** 2).mean(axis=0)
        return gains**2 @ squares + (shared**2).sum(axis=2).mean(axis=0)

    def log_likelihoods(self, readings: NDArray, posterior: Posterior) -> Float[NDArray, " row"]:
        """Each row's `log p(x)`, with its outlying cells and any broken relations."""
        stretch = 0.0 if self.inputs is None else self.inputs.log_determinants(readings)
        return log_likelihoods(readings, posterior, self.columns, self.latent_model) + stretch

    def misfits(self, readings: NDArray, posterior: Posterior) -> Float[NDArray, " row"]:
        """About 1 for a row like those in training."""
        return misfits(readings, posterior, self.columns, self.latent_model)

    def surprise(self, readings: NDArray, latents: NDArray, age: NDArray | float = 0.0) -> Surprise:
        """How far each row lies from healthy ones, and what would explain the most of that.

        An `age`, (row, 1), counts lengths of the fitted log, over which it may have drifted.
        """
        scales = self.baseline.scales(latents, age)
        return surprise_of(readings, latents, self.columns, self.latent_model, scales)

    def contributions(self, readings: NDArray, latents: NDArray) -> Float[NDArray, "row variable"]:
        """Each variable's part in each row's surprise."""
        scales = self.baseline.scales(latents)
        return contributions_of(readings, latents, self.columns, self.latent_model, scales)

    def offsets(self, readings: NDArray) -> Float[NDArray, " variable"]:
        """How far each variable's level has shifted since the fit; 0 if within its noise."""
        return offsets_of(readings, self.columns, self.latent_model)

    def without_sources(
        self, table: NDArray, readings: NDArray, latents: NDArray, positions: list[int]
    ) -> Float[NDArray, "row variable"]:
        """The table with the sources at these positions at 0. Gaps and outlying cells stay.

        Positions past the sources' are those of inputs, which are left with their average effect.
        """
        sources, at_rest = [k for k in positions if k < self.n_sources], latents.copy()
        at_rest[:, sources] = self.amounts.zero[sources]
        left = self._effects(at_rest)
        change, expected = left - self._effects(latents), self.columns.centre + left
        if self.inputs:
            causes = [self.inputs.columns[k - self.n_sources] for k in {*positions} - {*sources}]
            change = self.restored(readings + change, causes) - self.restored(readings)
            expected[:, self.inputs.columns] = readings[:, self.inputs.columns]
            expected = self.restored(expected, causes)
        changed = table + change
        # A censored cell has no residual to keep: only the model says how far past it lay.
        for marks, bounds, side in zip(self.cells.marks, self.cells.bounds, (-1, 1), strict=True):
            is_past = side * (expected - np.where(np.isnan(bounds), marks, bounds)) > 0
            np.copyto(changed, np.where(is_past, marks, expected), where=table == marks)
        is_gap = np.isnan(readings) & (table != self.cells.marks[:, None]).all(axis=0)
        is_kept = is_gap | self.columns.is_outlying_cell(readings)
        return np.where(is_kept, table, self.cells.written(changed))

    def _latents(self, sources: NDArray) -> NDArray:
        return sources / self.amounts.unit + self.amounts.zero

    def _usual_latents(self) -> NDArray:
        return drawn_sources(self.baseline.quantiles, np.random.default_rng(0))

    def _effects(self, latents: NDArray) -> NDArray:
        predicted = [self.latent_model.predict(block.astype(float)) for block in _blocks(latents)]
        return np.vstack(predicted) @ self.columns.gains.T


def _blocks(rows: NDArray) -> Iterator[NDArray]:
    return (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
