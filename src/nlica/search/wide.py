"""Tables of very many variables, such as images: search on averages of those that move alike.

Such variables follow the same sources, so their average has their sparse pattern, and less noise.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.inference.posterior import map_estimate
from nlica.model.encoder import Encoder
from nlica.model.latent import LatentModel
from nlica.preparation.low_rank import RANK, leading_axes
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate, everything, finished
from nlica.search.effort import Effort
from nlica.search.regression import regressed_readings
from nlica.stats.samples import intrinsic_dimension, some_of, standardised

AVERAGES_PER_SOURCE = (4, 12)  # the fewest, and as many as are of use
LEAST_AVERAGES = 48
CLIP = 3.0  # a variable that is nearly always constant then counts for little
NOISE_VARIANCE = 0.3  # as if each were measured this badly, so that a crowd gets several averages
GROUPED_ROWS = 4096
FAINT = 0.005  # a share of the variance, below which shared noise is left to each variable's own


@dataclass(frozen=True, eq=False)
class Averages:
    """Each variable has a weight in one of them. They are standardised, as the variables are."""

    weights: Float[NDArray, "variable average"]

    @classmethod
    def of(cls, sample: Sample, n_sources: int | None, most: int) -> "Averages | None":
        """Each joins the centre whose loadings are most like its own. None for few variables."""
        most = max(most, AVERAGES_PER_SOURCE[0] * (n_sources or 0))
        if sample.n_variables <= most or sample.known is not None:
            return None
        rows = standardised(some_of(sample.filled, GROUPED_ROWS)).clip(-CLIP, CLIP)
        rows -= rows.mean(axis=0)
        values, axes = leading_axes(rows, max(RANK, 2 * (n_sources or 0)))
        loadings = axes * np.sqrt(np.maximum(values - values[-1], 0))
        # A spiky variable says little in most rows, and a network follows it badly.
        kurtosis = (rows**4).mean(axis=0) / np.maximum(rows.var(axis=0) ** 2, 1e-12)
        loadings /= np.maximum(kurtosis / 3, 1)[:, None]
        dimension = n_sources or intrinsic_dimension(rows @ axes)
        count = min(max(int(AVERAGES_PER_SOURCE[1] * dimension), LEAST_AVERAGES), most)
        centres = loadings[_centres(loadings, count)]
        likeness = loadings @ centres.T / (np.linalg.norm(centres, axis=1) + 1e-12)
        is_member = abs(likeness).argmax(axis=1)[:, None] == np.arange(count)
        weights = (likeness * abs(likeness) * is_member).astype(np.float32)
        weights = weights[:, weights.any(axis=0)]
        return cls(weights / np.maximum((sample.filled @ weights).std(axis=0), 1e-12))

    def __call__(self, table: NDArray) -> NDArray:
        """An average is a gap if any of its variables is."""
        is_gap = np.isnan(table).astype(np.float32) @ abs(self.weights) > 0
        return np.where(is_gap, np.nan, np.nan_to_num(table) @ self.weights)

    def sample(self, sample: Sample) -> Sample:
        """A censored cell counts as its bound, which a curve can follow, and a gap as its guess."""
        is_seen = (~np.isnan(sample.table)).astype(np.float32) @ abs(self.weights) > 0
        table = np.where(is_seen, sample.filled @ self.weights, np.nan)
        floors = np.sqrt(sample.noise_floors**2 @ self.weights**2)
        return Sample(table, floors, context=sample.context)

    def encoder(self, narrow: Encoder) -> Encoder:
        """One that takes the variables, from one that takes their averages."""
        weights = self.weights.T
        return replace(narrow, slopes=narrow.slopes @ weights, first=narrow.first @ weights)


def _centres(loadings: NDArray, count: int) -> NDArray:
    """In turn, the variable that says most about what is still unknown of all the others."""
    gram, unknown = loadings.T @ loadings, loadings.copy()
    is_chosen = np.zeros(len(loadings), bool)
    for _ in range(count):
        variances = (unknown * loadings).sum(axis=1)
        gains = ((unknown @ gram * unknown).sum(axis=1) - variances**2) / (
            variances + NOISE_VARIANCE
        )
        best = np.where(is_chosen, -np.inf, gains).argmax()
        unknown -= np.outer(
            unknown @ loadings[best], unknown[best] / (variances[best] + NOISE_VARIANCE)
        )
        is_chosen[best] = True
    return np.flatnonzero(is_chosen)


def widened(
    best: Candidate, narrow: Split, split: Split, averages: Averages, effort: Effort
) -> Candidate:
    """The models of all the variables, with the latent variables that their `averages` give."""
    latents = best.posterior.latents
    is_kept = (best.model.influence(latents) ** 2).mean(axis=0) > FAINT
    is_kept[: best.model.n_sources] = True

    def widen(model: LatentModel, share: float, effort: Effort) -> LatentModel:
        if model is best.model:
            kept, found = np.eye(model.n_latents)[:, is_kept], latents[~split.is_held_out]
        else:
            kept = np.eye(model.n_latents, model.n_sources)
            found = map_estimate(model, narrow.train.table, None, 1)
        model, found = model.rotated(kept), found @ kept
        decoder, noise = regressed_readings(split.train, found, share, effort)
        return LatentModel(decoder, model.prior, noise, averages.encoder(model.encoder))

    tasks = [partial(widen, best.model, 1 / 2)]
    tasks += [partial(widen, refit, 1 / 16) for refit in best.refits]
    model, *refits = effort.in_parallel("Fitting each variable", 1 / 6, tasks)
    objective, n_sources = effort.settings.objective, best.model.n_sources
    wide = finished(model, split, everything(model), n_sources, objective, latents[:, is_kept])
    return replace(best, scored=wide.scored, posterior=wide.posterior, refits=refits)
