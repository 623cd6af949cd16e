"""The last rotation of a nonlinear model. Its refits are turned by the same rule."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.jacobian.oblique import influence_in
from nlica.jacobian.rotation import second_moments
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import best_candidate
from nlica.search.orientation import principal_axes
from nlica.search.proposals import Proposal, context_basis, in_basis
from nlica.search.run import Run
from nlica.search.settings import Settings
from nlica.stats.context import Context
from nlica.stats.samples import total_correlation

# The basis for a run, from some rows' latent variables and their context.
Turn = Callable[[Run, NDArray, Context], NDArray]


def turned(run: Run, split: Split, settings: Settings) -> tuple[Run, Turn | None]:
    """By the context if that scores better, or to the principal axes if no evidence holds."""
    choices: list[tuple[Run, Turn | None]] = [(run, None)]
    if split.sample.context.is_evidence:
        turns = [partial(_by_context, is_cautious=is_cautious) for is_cautious in (True, False)]
        choices += [(_turned(run, turn), turn) for turn in turns]
        candidates = [one.candidate(split) for one, _ in choices]
        choices = [choices[candidates.index(best_candidate(candidates, run.objective))]]
    return (_turned(run, _to_axes), _to_axes) if _is_open(choices[0][0], settings) else choices[0]


def turned_alike(refit: Run, rows: Sample, turn: Turn) -> Run:
    """By these rows, of which it trained on some."""
    proposal = _proposal(refit, turn, map_estimate(refit.model, rows.table, None, 1), rows.context)
    return replace(refit, model=proposal.model, latents=proposal.transformed(refit.latents))


def _is_open(run: Run, settings: Settings) -> bool:
    """Shape and context assume independent sources, and luck alone spares an entry of each."""
    context, n_latents = run.sample.context, run.model.n_latents
    if run.known is not None or n_latents < 2:
        return False
    n_gaps = np.isnan(run.sample.table).sum(axis=1)  # what they hide is estimated on a line
    fullest = context.within_conditions(run.latents)[n_gaps <= np.median(n_gaps)]
    if total_correlation(fullest) < settings.most_total_correlation:
        return False
    moments = second_moments(run.model.sampled_jacobians(run.latents))
    entries, at_axes = (
        run.objective.entries(influence_in(moments, basis))
        for basis in (np.eye(n_latents), _to_axes(run, run.latents, context))
    )
    return bool(at_axes - entries < n_latents)


def _to_axes(run: Run, latents: NDArray, context: Context) -> NDArray:
    stacked = run.model.sampled_jacobians(latents).reshape(-1, run.model.n_latents).astype(float)
    return principal_axes(latents.astype(float), stacked, context)


def _by_context(run: Run, latents: NDArray, context: Context, *, is_cautious: bool) -> NDArray:
    variances = np.minimum(run.variances, 1)
    return context_basis(latents, variances, context, run.known, is_cautious=is_cautious)


def _turned(run: Run, turn: Turn) -> Run:
    proposal = _proposal(run, turn, run.latents, run.sample.context)
    return run.with_model(proposal.model, proposal.transformed(run.latents))


def _proposal(run: Run, turn: Turn, latents: NDArray, context: Context) -> Proposal:
    latents = latents.astype(float)
    return in_basis(run.model, latents, np.minimum(run.variances, 1), turn(run, latents, context))
