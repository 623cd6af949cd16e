"""Tables of very many variables, such as images: search on some of them, then add the rest."""

import numpy as np
from numpy.typing import NDArray

from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.regression import mixing_of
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
    mixing: Mixing, sample: Sample, chosen: NDArray, share: float, effort: Effort
) -> Mixing:
    """A mixing of all the variables, with the sources that the `chosen` ones give."""
    sources = mixing.sources(sample.table[:, chosen])
    allowed = np.ones((sample.n_variables, mixing.n_sources))
    return mixing_of(sample, sources, mixing.prior, allowed, share, effort)
