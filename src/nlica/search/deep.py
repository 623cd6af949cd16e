"""A model with a flow in its prior, for a mixing that is dense and deep."""

from dataclasses import replace
from functools import partial

import numpy as np

from nlica.inference.posterior import infer, map_estimate
from nlica.model.flow import Flow
from nlica.model.latent import LatentModel
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, best_candidate, everything, finished
from nlica.search.effort import Effort
from nlica.search.factors import factor_analysis
from nlica.search.flow import fit_flow
from nlica.search.linear import model_of
from nlica.search.proposals import context_basis, in_basis
from nlica.search.shares import halves
from nlica.search.starts import is_square


def best_deep(
    linear: Candidate,
    nonlinear: Candidate,
    holder: Candidate,
    split: Split,
    n_sources: int | None,
    effort: Effort,
) -> Candidate:
    """One of the two with a flow, if the context can tell flows apart and it beats the `holder`.

    A square table needs no surface, so the linear one serves. With any variable to spare, a flow
    that knows only the order bends to the steps' own quirks, which held-out rows share.
    """
    context, objective = split.sample.context, effort.settings.objective
    n_variables, fewest = (
        split.sample.n_variables,
        min(x.model.n_latents for x in (linear, nonlinear)),
    )
    base = linear if is_square(n_variables, fewest, effort.settings) else nonlinear
    is_full = fewest == n_variables
    is_told = context.labels.any() or (is_full and context.is_ordered)
    if not is_told or split.sample.known is not None or base.model.n_latents < 2:
        return holder
    tasks = [partial(_with_flow, base.model, split.train)]
    (model,) = effort.in_parallel("Trying a deep mixing", 1, tasks)
    is_apart = everything(model) & (base.model.n_shared == 0)  # a flow blends in any shared noise
    deep = finished(model, split, is_apart, n_sources, objective)
    if best_candidate([holder, deep], objective) is holder:
        return holder

    # Each refit has a decoder of its own, or their agreement would prove little.
    parts = halves(split.train, 2)
    if base.model.is_linear:
        bases = [model_of(factor_analysis(half, model.n_latents), half) for half in parts]
    else:
        bases = base.refits
    tasks = [partial(_with_flow, *pair) for pair in zip(bases, parts, strict=False)]
    refits = effort.in_parallel("Fitting halves of the rows", 1, tasks)
    latents = [map_estimate(refit, split.held_out.table) for refit in refits]
    scored = objective.given_refits(deep.scored, latents)
    deep = replace(base, scored=scored, posterior=deep.posterior, refits=refits, refit_share=1 / 2)
    return best_candidate([holder, deep], objective)


def _with_flow(model: LatentModel, sample: Sample, effort: Effort) -> LatentModel:
    found = infer(model, sample.table, None, 1)
    latents, variances = found.latents.astype(float), np.minimum(found.variances.mean(axis=0), 1)
    basis = context_basis(latents, variances, sample.context, None, is_cautious=False)
    proposal = in_basis(model, latents, variances, basis)
    coordinates = proposal.transformed(latents)
    coupling = fit_flow(coordinates, sample.context, effort)
    outputs = coupling(coordinates.T)[0].T
    shapes = Shapes.learned(outputs, np.zeros(model.n_latents))
    flow = Flow(coupling, outputs.mean(axis=0), np.diag(1 / outputs.std(axis=0)), shapes)
    return replace(proposal.model, prior=Prior(proposal.model.prior.shapes, flow))
