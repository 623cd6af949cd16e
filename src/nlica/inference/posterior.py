"""Each row's posterior and likelihood. Tables are standardised, (row, variable), with NaN gaps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.inference.amounts import at_least_zero
from nlica.inference.restarts import RESTARTS, find_modes, search_of
from nlica.model.flow import finite_differences
from nlica.model.latent import LatentModel
from nlica.model.noise import Residuals
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes
from nlica.stats.context import Context

OPEN = 0.2  # a posterior variance
FARTHEST_ERROR = 10.0  # standard deviations of the noise


class Posterior(NamedTuple):
    """A mode for each row. Twice its `surprise` is about χ², with a degree for each cell."""

    latents: Float[NDArray, "row latent"]
    variances: Float[NDArray, "row latent"]
    predicted: Float[NDArray, "row variable"]
    surprise: Float[NDArray, " row"]
    log_likelihood: Float[NDArray, " row"]

    def leading(self, count: int) -> "Posterior":
        """That of the first latent variables, such as the sources."""
        return self._replace(latents=self.latents[:, :count], variances=self.variances[:, :count])


def infer(
    model: LatentModel, table: NDArray, hint: NDArray | None = None, restarts: int = RESTARTS
) -> Posterior:
    """Of each row alone, from the encoder's guess or from a `hint` of its latent variables."""
    prior = model.prior
    start = None if hint is None else prior.whitened(model.coordinates(hint))
    found = _in_coordinates(model.whitened(), table.astype(np.float32), start, restarts, prior.root)
    found = found._replace(latents=prior.coloured(found.latents))
    if model.prior.amounts:
        latents = at_least_zero(model, table, found.latents)
        return found._replace(latents=latents, predicted=model.predict(latents))
    if (flow := model.prior.flow) is None:
        return found
    slopes = finite_differences(flow, found.latents)
    correction = model.prior.log_prob(found.latents) - _shaped(model).log_prob(found.latents)
    return found._replace(
        latents=flow(found.latents),
        variances=np.minimum(np.einsum("rij,rj->ri", slopes**2, found.variances), 1),
        log_likelihood=found.log_likelihood + correction,
    )


def map_estimate(
    model: LatentModel, table: NDArray, hint: NDArray | None = None, restarts: int = RESTARTS
) -> Float[NDArray, "row latent"]:
    """The latent variables of `infer`, without the cost of their variances."""
    if model.prior.correlation is not None:
        start = None if hint is None else model.prior.whitened(model.coordinates(hint))
        return model.prior.coloured(map_estimate(model.whitened(), table, start, restarts))
    table = table.astype(np.float32)
    coordinates, is_plain = search_of(model).closed_form(table)
    if len(rows := np.flatnonzero(~is_plain)):
        start = None if hint is None else model.coordinates(hint[rows])
        is_open = not model.prior.shapes.is_gaussian.all() and np.isnan(table).any()
        find = _in_coordinates if is_open else find_modes
        coordinates[rows] = find(model, table[rows], start, restarts).latents
    if model.prior.amounts:
        return at_least_zero(model, table, coordinates)
    return model.prior.flow(coordinates) if model.prior.flow else coordinates


def log_likelihood_given(
    context: Context, model: LatentModel, table: NDArray, posterior: Posterior
) -> Float[NDArray, " row"]:
    """Each row's `log p(x | the rows before it, its condition)`.

    A row splits into its latent variables and its errors, and the context changes the density of
    each. The posterior of a row alone stands in for both.
    """
    total = posterior.log_likelihood.astype(float)
    if model.prior.dynamics:
        coordinates = model.coordinates(posterior.latents)
        total += model.prior.log_prob(coordinates, context) - model.prior.log_prob(coordinates)
    if model.noise.dynamics:
        errors = scaled_errors(model, table, posterior.predicted)
        total += model.noise.dynamics.log_ratio(errors, context, Shapes.normal(table.shape[1]))
    return total


def scaled_errors(model: LatentModel, table: NDArray, predicted: NDArray) -> NDArray:
    """Each cell's error in standard deviations of its noise; 0 for a gap."""
    scales = model.noise(predicted.T)
    errors = Residuals(model.noise, table.T, predicted.T, scales).errors / scales
    return errors.T.clip(-FARTHEST_ERROR, FARTHEST_ERROR)


def _in_coordinates(
    model: LatentModel,
    table: NDArray,
    hint: NDArray | None,
    restarts: int,
    root: NDArray | None = None,
) -> Posterior:
    """Where gaps leave a source open, one peak of its shape would be a confident guess.

    Such a row is read with Gaussian sources. The variances are those of `root @ latents`.
    """
    search, is_shaped = search_of(model, root), ~model.prior.shapes.is_gaussian
    coordinates, predicted, surprise, _ = find_modes(model, table, hint, restarts)
    variances, log_likelihood = search.laplace(table, coordinates)
    exact, is_plain = search.closed_form(table)
    coordinates[is_plain] = exact[is_plain]
    best = Posterior(coordinates, variances, predicted, surprise, log_likelihood)
    if is_shaped.any() and len(rows := np.flatnonzero(np.isnan(table).any(axis=1))):
        gaussian = replace(model, prior=Prior.normal(model.n_latents))
        other = _in_coordinates(gaussian, table[rows], None, restarts, root)
        is_open = (other.variances[:, is_shaped] > OPEN).any(axis=1)
        for kept, new in zip(best, other, strict=True):
            kept[rows[is_open]] = new[is_open]
    return best


def _shaped(model: LatentModel) -> Prior:
    """The prior under which the modes were found."""
    return Prior(model.prior.shapes)
