"""Tables of very many variables, such as images: search on some of them, then add the rest."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nlica.model.mixing import influence
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.anchored import anchored_mixing
from nlica.search.separation import Separation
from nlica.stats.samples import standardised

MOST_VARIABLES = 128
VARIABLES_PER_SOURCE = 4
CLIP = 3.0  # a variable that is nearly always constant then counts for little
NOISE_VARIANCE = 0.3  # as if each were measured this badly, so that its like are chosen too


def representatives(sample: Sample, n_sources: int | None) -> NDArray:
    """The variables to search on. In turn, the one that says most about what is still unknown."""
    count = max(MOST_VARIABLES, VARIABLES_PER_SOURCE * (n_sources or 0))
    if sample.n_variables <= count or sample.known is not None:
        return np.arange(sample.n_variables)
    unknown = np.cov(np.clip(standardised(sample.filled), -CLIP, CLIP).T)
    is_chosen = np.zeros(sample.n_variables, bool)
    for _ in range(count):
        own = np.diag(unknown)
        gains = ((unknown**2).sum(axis=0) - own**2) / (own + NOISE_VARIANCE)
        best = np.where(is_chosen, -np.inf, gains).argmax()
        unknown -= np.outer(unknown[best], unknown[best] / (own[best] + NOISE_VARIANCE))
        is_chosen[best] = True
    return np.flatnonzero(is_chosen)


def widened(
    fit: Separation, sample: Sample, n_steps: int, rng: np.random.Generator, progress: Progress
) -> Separation:
    """The same sources, with a mixing of all the variables."""
    allowed = np.ones((sample.n_variables, fit.mixing.n_sources))
    mixing = anchored_mixing(sample, fit.sources, allowed, n_steps, rng, progress)
    return replace(fit, mixing=mixing, influence=influence(mixing.decoder, fit.sources))
