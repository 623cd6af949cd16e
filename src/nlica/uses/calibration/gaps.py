"""What a row's gaps add to the uncertainty of a quantity.

The regression `f` was fitted to whole rows, so its variance covers their noise. Let `J` be the
mixing's Jacobian and `W` the noise's precisions, with subscripts `o` for the observed cells and `m`
for the missing. For standard normal sources, the posterior covariances are

    Σ = (I + JₒᵀWₒJₒ)⁻¹ with the gaps,  Σ₀ = (I + JᵀWJ)⁻¹ without.

The missing cells would differ from their predictions by `δ ~ N(0, JₘΣJₘᵀ + Wₘ⁻¹)`, and move the
sources by `Σ₀JₘᵀWₘδ`. To first order, `f` would move by `a·δ`, where

    a = ∂f/∂xₘ + WₘJₘΣ₀ ∂f/∂s,  with variance  aᵀJₘΣJₘᵀa + aᵀWₘ⁻¹a.

A model that is wrong for its table predicts cells worse than that. So each element of `a` is scaled
by how much worse its variable was predicted, when cells of the reference rows were hidden.

A slope says little over a long way. So along each eigenvector of `Σ − Σ₀` that the gaps leave open,
three-point Gauss-Hermite quadrature takes its place.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.stats.products import times
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.views import predictors_of, ranks_of

OPEN = 0.05  # a variance
STEP = 0.1  # over which a rank's slope is taken
HIDDEN_ROWS, HIDDEN_SHARE = 512, 0.25


class Gaps(NamedTuple):
    """Rows with gaps. `rows` has the model's predictions in them."""

    rows: Float[NDArray, "row variable"]
    sources: Float[NDArray, "row source"]
    is_gap: Bool[NDArray, "row variable"]
    jacobians: Float[NDArray, "row variable source"]
    noise: Float[NDArray, "row variable"]  # standard deviations

    def beside(self, covariates: NDArray) -> "Gaps":
        """With further columns, which have no gaps and no source."""
        more = (0, 0), (0, covariates.shape[1])
        jacobians, noise = np.pad(self.jacobians, (*more, (0, 0))), np.pad(self.noise, more, "edge")
        rows, is_gap = np.c_[self.rows, covariates], np.pad(self.is_gap, more)
        return Gaps(rows, self.sources, is_gap, jacobians, noise)


def with_hidden_cells(rows: NDArray) -> tuple[NDArray, NDArray]:
    """Draws of the rows, and the same with more gaps."""
    rng = np.random.default_rng(0)
    drawn = rng.choice(rows, HIDDEN_ROWS)
    return drawn, np.where(rng.random(drawn.shape) < HIDDEN_SHARE, np.nan, drawn)


def gap_factors(gaps: Gaps, truth: NDArray) -> Float[NDArray, " variable"]:
    """The root mean square of `δ` over its standard deviation, if above 1."""
    scaled = gaps.jacobians / gaps.noise[:, :, None]
    observed = scaled * ~gaps.is_gap[:, :, None]
    covariances = np.linalg.inv(np.eye(scaled.shape[2]) + observed.mT @ observed)
    variances = (1 + (scaled @ covariances * scaled).sum(axis=2)) * gaps.noise**2
    is_hidden = gaps.is_gap & ~np.isnan(truth)
    ratios = np.where(is_hidden, (truth - gaps.rows) ** 2 / variances, 0)
    return np.sqrt(np.maximum(ratios.sum(axis=0) / np.maximum(is_hidden.sum(axis=0), 1), 1))


def with_gaps(
    quantities: list[Quantity], moments: Float[NDArray, "2 row quantity"], gaps: Gaps
) -> Float[NDArray, "2 row quantity"]:
    """The means and the variances, from those of the rows as they were filled."""
    shifts, variances = _effects(quantities, gaps)
    means = moments[0] + shifts
    # Gaps that add more than the quantity's whole variance show the predictions in them to be too
    # rough for the regression. The references' mean is then the better guess.
    centres, wholes = np.transpose([(q.mean, q.spread**2 + q.error**2) for q in quantities])
    retreats = (centres - means) * (1 - wholes / np.maximum(variances, wholes))
    return np.array([means + retreats, moments[1] + np.maximum(variances, retreats**2)])


def _effects(quantities: list[Quantity], gaps: Gaps) -> Float[NDArray, "2 row quantity"]:
    """What the gaps add to each row's mean, and to its variance."""
    scaled = gaps.jacobians / gaps.noise[:, :, None]
    missing = scaled * gaps.is_gap[:, :, None]
    precision = np.eye(scaled.shape[2]) + scaled.mT @ scaled
    whole, partial = np.linalg.inv(precision), np.linalg.inv(precision - missing.mT @ missing)
    rows = np.flatnonzero(np.einsum("rii->r", partial - whole) > OPEN)
    variances, axes = np.linalg.eigh(partial[rows] - whole[rows])
    places, numbers = np.nonzero(variances > OPEN)
    moves = axes[places, :, numbers] * np.sqrt(variances[places, numbers, None])
    effects = np.zeros((2, len(scaled), len(quantities)))
    for place, quantity in enumerate(quantities):
        by_row, by_source = _gradients(quantity, gaps)
        by_noise = by_row * gaps.noise + np.einsum("rvi,ri->rv", missing, times(whole, by_source))
        by_noise[:, : len(quantity.gap_factors)] *= quantity.gap_factors
        through = np.einsum("rvi,rv->ri", missing, by_noise)
        effects[1, :, place] = (through * times(partial, through)).sum(1) + (by_noise**2).sum(1)
        shifts, changes = _quadrature(quantity, gaps, rows[places], moves, by_row, by_source)
        np.add.at(effects[:, :, place].T, rows[places], np.c_[shifts, changes])
    return effects


def _gradients(quantity: Quantity, gaps: Gaps) -> tuple[NDArray, NDArray]:
    """Of the quantity, with respect to the missing cells and to the sources."""
    quantiles, n_variables = quantity.quantiles, gaps.rows.shape[1]
    gradients = quantity.surrogate.gradients(predictors_of(gaps.rows, gaps.sources, quantiles))
    by_value, by_rank = np.split(gradients[:, n_variables:], 2, axis=1)
    rise = ranks_of(gaps.sources + STEP, quantiles) - ranks_of(gaps.sources - STEP, quantiles)
    return gradients[:, :n_variables] * gaps.is_gap, by_value + by_rank * rise / (2 * STEP)


def _quadrature(
    quantity: Quantity,
    gaps: Gaps,
    rows: NDArray,
    moves: NDArray,
    by_row: NDArray,
    by_source: NDArray,
) -> tuple[NDArray, NDArray]:
    """The change of the mean and of the variance, for each move of one standard deviation."""
    cells = times(gaps.jacobians[rows], moves) * gaps.is_gap[rows]
    (below, low), (here, usual), (above, high) = (
        quantity.surrogate(
            predictors_of(
                gaps.rows[rows] + t * cells, gaps.sources[rows] + t * moves, quantity.quantiles
            )
        )
        for t in (-np.sqrt(3), 0, np.sqrt(3))
    )
    tangent = (by_row[rows] * cells).sum(axis=1) + (by_source[rows] * moves).sum(axis=1)
    shift = (above + below - 2 * here) / 6
    spread = (above - below) ** 2 / 12 + 2 * shift**2 + (low + high - 2 * usual) / 6
    return shift, spread - tangent**2
