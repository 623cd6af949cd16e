"""The number of latent variables that act nonlinearly: fit too many, and prune them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.errors import FitError
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.initialisers import Initialiser, from_factor_analysis, overcomplete
from nlica.search.run import Run
from nlica.search.starts import START_SHARE
from nlica.search.training import DIVERGED
from nlica.selection.objective import Scored
from nlica.stats.samples import intrinsic_dimension

FULL = 0.7  # of the variables, from which a local dimension suggests a square mixing
BARELY_USED, OUT_OF_USE = 0.8, 0.9  # posterior variances


class Pruned(NamedTuple):
    """A run with its spare latent variables switched off, and the score of the others."""

    part: int
    run: Run
    scored: Scored


def count_by_pruning(
    parts: list[Sample], held_out: Sample, n_factors: int, effort: Effort
) -> tuple[int, list[Pruned]]:
    """The best count, and all that were tried. A linear model needs `n_factors`."""
    most = min(held_out.n_variables, effort.settings.most_latents)
    dimension = intrinsic_dimension(parts[0].completed)
    width = int(1.4 * dimension) + 2
    # Noise inflates the local dimension. Factor analysis cannot count past half the variables.
    if 3 * n_factors < held_out.n_variables:
        width = min(width, n_factors + 3)
    # An autoencoder lets go of sources that it has no variables to spare for.
    is_full = dimension > FULL * held_out.n_variables
    ways = [overcomplete, from_factor_analysis if is_full else overcomplete]
    tried: list[Pruned] = []
    while True:
        width = most if width + 2 >= most else width
        tasks = [
            partial(_pruned, way, parts[part], held_out, width) for part, way in enumerate(ways)
        ]
        found = effort.in_parallel("Counting the sources", START_SHARE, tasks)
        tried += [Pruned(part, *pair) for part, pairs in enumerate(found) for pair in pairs]
        if not tried:
            raise FitError(DIVERGED)
        scores = np.array([one.scored.score for one in tried])
        counts = np.array([one.scored.model.n_latents for one in tried])
        variances = np.array([one.run.variances[one.scored.model.n_latents - 1] for one in tried])
        count = measured_count(counts, scores, variances, effort.settings.tied_counts)
        if count < width or width == most:
            return count, tried
        width += max(width // 2, 2)


def measured_count(counts: NDArray, scores: NDArray, variances: NDArray, tie: float) -> int:
    """The best count, or a greater one that ties and whose last latent variable every run measures.

    Near the best count, the scores differ by less than the luck of training. The last one's
    posterior variance, in `variances`, is far steadier. A true source that is too weak to be
    measured can come back as a linear factor of the errors.
    """
    is_measured = (variances < BARELY_USED) | (counts == counts.min())
    best = np.where(is_measured, scores, -np.inf).argmax()
    is_tied = (scores >= scores[best] - tie) & ~np.isin(counts, counts[~is_measured])
    return int(counts[is_tied].max(initial=counts[best]))


def _pruned(
    initialise: Initialiser,
    sample: Sample,
    held_out: Sample,
    width: int,
    effort: Effort,
) -> list[tuple[Run, Scored]]:
    tried: list[tuple[Run, Scored]] = []
    try:
        run = initialise(sample, held_out, width, effort).surest_first()
        for count in range(width, 0, -1):
            if count == width or run.variances[count] < OUT_OF_USE:
                run = run.trained(effort.settings.prune, effort, count)
                run = run.sparsest(effort).surest_first()
            tried.append((run, run.objective.of_leading(run.scored, count)))
            scores = np.array([scored.score for _, scored in tried])
            is_past = scores.argmax() < len(scores) - 2
            if is_past and scores.max() - scores[-1] > effort.settings.true_loss:
                break
    except FitError:
        pass  # the counts so far still stand, beside the other part's
    return tried
