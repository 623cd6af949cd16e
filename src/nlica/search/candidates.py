"""The last steps of any model: its sources in order, its dynamics, and its score."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import Posterior, infer, scaled_errors
from nlica.inference.restarts import RESTARTS
from nlica.model.dynamics import Dynamics
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Split
from nlica.selection.objective import Objective, Scored
from nlica.selection.sources import with_sources_first


@dataclass(frozen=True, eq=False)
class Candidate:
    """A finished model, and what is needed to judge it.

    Attributes:
        posterior: That of all the sample's rows.
        losses: The training loss on the way to it, which took `n_steps`.
        n_factors: Those that a linear model's factor analysis was asked for.
        judged: The model that was chosen, if this one has since seen the held-out rows too.
        refits: Other fits, each trained on `refit_share` of the rows that this one was.
        by_count: The held-out log-likelihood with each number of latent variables that was tried.
    """

    scored: Scored
    posterior: Posterior
    losses: tuple[float, ...] = ()
    n_steps: int = 0
    has_converged: bool = True
    n_factors: int = 0
    judged: LatentModel | None = None
    refits: list[LatentModel] = field(default_factory=list)
    refit_share: float = 1 / 2
    by_count: dict[int, float] = field(default_factory=dict)

    @property
    def model(self) -> LatentModel:
        return self.scored.model


def finished(
    model: LatentModel,
    split: Split,
    is_apart: NDArray,
    n_sources: int | None,
    objective: Objective,
    hint: NDArray | None = None,
) -> Candidate:
    """What `is_apart` marks is a source, however weak. A `hint` is of all the rows."""
    sample = split.sample
    posterior = infer(model, sample.table, hint, RESTARTS * (hint is None))
    model, permutation = with_sources_first(
        model,
        sample.table,
        posterior.latents,
        is_apart,
        n_sources,
        keeps_order=sample.known is not None,
    )
    posterior = posterior._replace(
        latents=posterior.latents @ permutation, variances=posterior.variances @ abs(permutation)
    )
    if sample.context.is_evidence:
        errors = scaled_errors(model, sample.table, posterior.predicted)
        model = with_dynamics(model, split, posterior.latents, errors)
    return Candidate(objective.evaluate_given_context(model, split, posterior), posterior)


def with_dynamics(
    model: LatentModel, split: Split, latents: NDArray, errors: NDArray
) -> LatentModel:
    """Those of the sample's latent variables and scaled errors, from its training rows."""
    of_latents, of_errors = (
        Dynamics.learned(values, split.sample.context, ~split.is_held_out)
        for values in (model.prior.whitened(latents), errors)
    )
    prior = replace(model.prior, dynamics=of_latents)
    return replace(model, prior=prior, noise=replace(model.noise, dynamics=of_errors))


def best_candidate(candidates: list[Candidate], objective: Objective) -> Candidate:
    best = objective.best(candidate.scored for candidate in candidates)
    return next(candidate for candidate in candidates if candidate.scored is best)


def everything(model: LatentModel) -> NDArray:
    return np.ones(model.n_latents, bool)
