"""Tables of very many variables, such as images: search on some of them, then add the rest."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, everything, finished
from nlica.search.effort import Effort
from nlica.search.regression import regressed_model
from nlica.stats.samples import standardised

VARIABLES_PER_SOURCE = 4
CLIP = 3.0  # a variable that is nearly always constant then counts for little
NOISE_VARIANCE = 0.3  # as if each were measured this badly, so that its like are chosen too


def representatives(sample: Sample, n_sources: int | None, most: int) -> NDArray:
    """The variables to search on. In turn, the one that says most about what is still unknown."""
    count = max(most, VARIABLES_PER_SOURCE * (n_sources or 0))
    if sample.n_variables <= count or sample.known is not None:
        return np.arange(sample.n_variables)
    unknown = np.cov(np.clip(standardised(sample.filled), -CLIP, CLIP).T)
    is_chosen = np.zeros(sample.n_variables, bool)
    for _ in range(count):
        variances = np.diag(unknown)
        gains = ((unknown**2).sum(axis=0) - variances**2) / (variances + NOISE_VARIANCE)
        best = np.where(is_chosen, -np.inf, gains).argmax()
        unknown -= np.outer(unknown[best], unknown[best] / (variances[best] + NOISE_VARIANCE))
        is_chosen[best] = True
    return np.flatnonzero(is_chosen)


def widened(narrow: Candidate, split: Split, chosen: NDArray, effort: Effort) -> Candidate:
    """The models of all the variables, with the sources that the `chosen` ones give."""

    def widen(model: LatentModel, share: float, effort: Effort) -> LatentModel:
        count = model.n_sources
        latents = map_estimate(model, split.train.table[:, chosen])[:, :count]
        allowed = np.ones((split.sample.n_variables, count))
        prior = model.prior.permuted(np.eye(model.n_latents, count))
        return regressed_model(split.train, latents, prior, allowed, share, effort)

    tasks = [partial(widen, narrow.model, 1 / 2)]
    tasks += [partial(widen, refit, 1 / 12) for refit in narrow.refits]
    model, *refits = effort.in_parallel("Adding the other variables", 1 / 4, tasks)
    wide = finished(model, split, everything(model), None, effort.settings.objective)
    return replace(narrow, scored=wide.scored, posterior=wide.posterior, refits=refits)
