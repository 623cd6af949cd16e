"""From a sample to a `LatentModel` of its parts, with refits and the leeway that is left."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from nlica.inference.posterior import infer
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise
from nlica.model.prior import Amounts
from nlica.preparation.sample import Sample, Split
from nlica.search.candidates import Candidate
from nlica.search.effort import Effort
from nlica.search.parts.resolution import Choice, factors_of, resolve
from nlica.search.parts.subspace import Subspace, subspace_of
from nlica.search.search import Found
from nlica.selection.objective import unrelated_log_likelihoods
from nlica.stats.samples import some_of

MOST_ROWS, MOST_PARTS = 4096, 16
FOLDS = 4
LEAST_SPREAD = 0.05  # of an amount's mean, so that a constant one still has a scale
LEAST_SHARE = 0.01  # of a total of one, without which a part is no member of it


@dataclass(frozen=True, eq=False)
class FoundParts(Found):
    """With what is known of the other resolutions, which fit as well.

    Attributes:
        leeway: For each two parts, the most of the second that another resolution puts into the
            first, as a share of its amount's or its component's spread.
        evidence: That which chose among them, if any did.
        leaves_noise: Whether the parts leave nothing else of the table.
    """

    leeway: Float[NDArray, "part part"]
    evidence: str
    leaves_noise: bool


def find_parts(split: Split, origin: NDArray, space: Subspace, effort: Effort) -> FoundParts:
    """`origin` is where each standardised variable has its true zero."""
    effort.progress.begin("Resolving the parts", None)
    sample, objective = split.sample, effort.settings.objective
    choice = _in_order(space, resolve(space, sample.known, effort.n_starts, effort.rng), sample)
    model = _model(space, choice.faces, sample, origin)

    def refit(is_left_out: NDArray) -> LatentModel:
        rest = sample[~is_left_out]
        space = subspace_of_sample(rest, origin, model.n_latents)
        return _model(space, resolve(space, sample.known, 1, effort.rng).faces, rest, origin)

    # Every row is fitted, since there may be few. Each is held out of one refit, which scores it.
    folds = effort.rng.permutation(len(sample)) % FOLDS == np.arange(FOLDS)[:, None]
    refits = [refit(fold) for fold in folds]
    scores = [objective.evaluate(refits[k], sample[folds[k]]) for k in range(FOLDS)]
    by_kind = {
        "unrelated": float(unrelated_log_likelihoods(sample).mean()),
        "linear": float(np.mean([scored.log_likelihood for scored in scores])),
    }
    posterior = infer(model, sample.table)
    scored = objective.evaluate_given_context(model, split, posterior)
    best = Candidate(scored, posterior, n_steps=1, refits=refits, refit_share=1 - 1 / FOLDS)
    return FoundParts(best, by_kind, _leeway(space, choice), choice.evidence, space.leaves_noise)


def subspace_of_sample(sample: Sample, origin: NDArray, n_parts: int | None) -> Subspace:
    table = sample.table if sample.excess is None else sample.table + sample.excess
    return subspace_of(some_of(table, MOST_ROWS) - origin, n_parts, MOST_PARTS)


def _in_order(space: Subspace, choice: Choice, sample: Sample) -> Choice:
    """The most influential part first, unless the user has named them."""
    if sample.known is not None:
        return choice
    amounts, components = factors_of(space, choice.faces)
    order = np.argsort(-amounts.std(axis=0) * np.linalg.norm(components, axis=0))
    faces, by_rows, by_bands, evidence = choice
    return Choice(faces[:, order], by_rows[:, order], by_bands[:, order], evidence)


def _model(space: Subspace, faces: NDArray, sample: Sample, origin: NDArray) -> LatentModel:
    """Its latent variables are the standardised amounts, and no amount at all gives `origin`."""
    amounts, components = factors_of(space, faces)
    components = np.where(False if sample.known is None else sample.known == 0, 0, components)
    # What clipping takes from a component is missing from every row, so it counts as noise.
    clipped = np.minimum(components, 0) @ np.sqrt((amounts**2).mean(axis=0))
    means = np.average(amounts, axis=0, weights=space.rows.errors**-2).clip(0)
    variances = np.average((amounts - means) ** 2, axis=0, weights=space.rows.errors**-2)
    spreads = np.maximum(np.sqrt(variances), LEAST_SPREAD * means)
    # A new row also meets the error of the components.
    level = np.hypot(space.level * np.sqrt(1 + len(faces) / len(amounts)), clipped)
    level = np.maximum(level, sample.noise_floors)
    model = LatentModel.linear(components.clip(0) * spreads, level)
    zero, unit = -means / spreads, np.ones(len(faces))
    if (total := space.total) is not None:
        weights = np.linalg.solve(faces, total)
        unit = weights * spreads if (weights * means > LEAST_SHARE).all() else unit
    offset = (origin - model.decoder.slopes @ zero).astype(np.float32)
    return replace(
        model,
        decoder=replace(model.decoder, offset=offset),
        prior=replace(model.prior, amounts=Amounts(zero, unit)),
        noise=Noise.constant(level, sample.bounds),
    )


def _leeway(space: Subspace, choice: Choice) -> NDArray:
    leeway = np.zeros(choice.faces.shape)
    for extreme in (choice.by_rows, choice.by_bands):
        blend = np.linalg.solve(choice.faces, extreme)
        pairs = zip(factors_of(space, choice.faces), (blend.T, np.linalg.inv(blend)), strict=True)
        for factor, weights in pairs:
            sizes = abs(weights) * factor.std(axis=0)
            leeway = np.maximum(leeway, normalize(sizes))
    return leeway * ~np.eye(len(leeway), dtype=bool)
