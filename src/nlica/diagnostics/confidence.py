"""The chance that a source has a rank correlation of 0.85 or more with a true cause.

It is the product of two chances, and of a factor for a source with a fault:

    pattern = σ(base − Σ weight × doubt + min over its rivals of Σ weight × contrast)
    precise = σ((limit − standard error) / width)

A doubt concerns the source alone. A contrast is how it differs from another latent variable, and
the least counts, since one rival is enough for a blend. Each lies between 0 and 1, and no weight is
negative.
`python -m benchmarks.confidence` derives the weights from simulated tables.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import rankdata

from nlica.diagnostics.facts import Facts
from nlica.diagnostics.separation import Separation
from nlica.stats.samples import coarse, some_of, standardised

RELIABLE = 0.75
MOST_ROWS, MOST_REGRESSORS = 2048, 4
LEAST_SIGNAL = 1 / 3  # of a variable's variance, for a source to count as all of it
INFORMATION = 0.025  # nats that two sources share, with which evidence counts for 1 / e


class Signs(NamedTuple):
    """What the confidence is computed from, with the doubts and contrasts by name."""

    doubts: dict[str, Float[NDArray, " source"]]
    contrasts: dict[str, Float[NDArray, "source rival"]]
    standard_errors: Float[NDArray, " source"]
    has_fault: NDArray

    @classmethod
    def of(cls, facts: Facts, separation: Separation, has_fault: NDArray) -> "Signs":
        influence, count = facts.influence.astype(float), facts.model.n_sources
        shares = influence**2 / (influence**2).sum(axis=1, keepdims=True).clip(LEAST_SIGNAL)
        sources = facts.decorrelated(some_of(facts.posterior.latents, MOST_ROWS))
        contrasts = _contrasts(facts, np.any(list(separation.values()), axis=0))
        # A source that is set apart from every other, and independent, needs no variable to itself.
        proven = contrasts["evidence"][:, :count].min(axis=1)
        doubts = {
            "instability": np.sqrt(1 - facts.stability.typical.clip(0, 1) ** 2),
            "minority": (1 - shares.max(axis=0)) * (1 - proven),
            "dependence": _dependence(sources, np.linalg.norm(influence, axis=0)),
        }
        return cls(doubts, contrasts, facts.standard_errors, has_fault)


class Weights(NamedTuple):
    base: float
    doubts: dict[str, float]
    contrasts: dict[str, float]
    limit: float
    width: float
    fault: float

    def confidence(self, signs: Signs) -> Float[NDArray, " source"]:
        return self.pattern(signs) * self.precise(signs.standard_errors)

    def pattern(self, signs: Signs) -> Float[NDArray, " source"]:
        """The confidence if each row gave its sources exactly."""
        doubt = sum(self.costs(signs).values(), np.zeros(len(signs.has_fault)))
        contrast = self.contrast(signs).min(axis=1)
        return expit(self.base - doubt + contrast) * self.fault**signs.has_fault

    def contrast(self, signs: Signs) -> Float[NDArray, "source rival"]:
        return np.sum([w * signs.contrasts[name] for name, w in self.contrasts.items()], axis=0)

    def costs(self, signs: Signs) -> dict[str, Float[NDArray, " source"]]:
        return {name: weight * signs.doubts[name] for name, weight in self.doubts.items()}

    def precise(self, standard_errors: NDArray) -> Float[NDArray, " source"]:
        return expit((self.limit - standard_errors) / self.width)


WEIGHTS = Weights(
    base=0.18,
    doubts={"instability": 0.49, "minority": 2.61, "dependence": 1.55},
    contrasts={"variables": 2.19, "strength": 0.65, "evidence": 1.11},
    limit=0.49,
    width=0.02,
    fault=0.5,
)


def _contrasts(facts: Facts, is_apart: NDArray) -> dict[str, Float[NDArray, "source rival"]]:
    """The rivals are the sources, and then the shared noise. None is its own rival."""
    count, n_shared = facts.model.n_sources, facts.model.n_shared
    influence = np.c_[facts.influence, abs(facts.model.decoder.slopes[:, count:])].astype(float)
    sizes = np.linalg.norm(influence, axis=0).clip(1e-9)
    overlaps = (influence / sizes)[:, :count].T @ (influence / sizes)
    strength = np.tanh(abs(np.log(sizes / sizes[:count, None])))
    bends = np.sqrt(facts.jacobians.var(axis=0).sum(axis=0)) / sizes[:count]
    # Shared noise is not tested, so a source is apart from it as far as from some other source.
    independence = np.exp(-facts.information.clip(0) / INFORMATION)
    is_apart, evidence = (
        np.c_[x, np.tile((x * ~np.eye(count, dtype=bool)).max(axis=1, keepdims=True), n_shared)]
        for x in (is_apart, is_apart * independence)
    )
    # Where nothing holds the rotation, it may have made the difference in what two drive.
    holds = is_apart, strength, bends[:, None], np.pad(bends, (0, n_shared))
    variables = np.max(np.broadcast_arrays(*holds), axis=0) * np.sqrt(1 - overlaps.clip(max=1))
    is_itself = np.eye(*strength.shape)
    return {
        "variables": np.maximum(variables, is_itself),
        "strength": np.maximum(strength, is_itself),
        "evidence": np.maximum(evidence, is_itself),
    }


def _dependence(sources: NDArray, sizes: NDArray) -> NDArray:
    """Each one's adjusted correlation with a polynomial in the ranks of the stronger ones.

    What a fit leaves of a strong cause's curve comes back as a weak source that follows from it.
    """
    ranks, order = standardised(rankdata(coarse(sources), axis=0)), np.argsort(-sizes)
    explained = np.zeros(len(sizes))
    for place, source in enumerate(order[1:], 1):
        stronger, own = ranks[:, order[: min(place, MOST_REGRESSORS)]], ranks[:, source]
        first, second = np.triu_indices(stronger.shape[1])
        products = stronger[:, first] * stronger[:, second]
        terms = np.c_[np.ones(len(own)), stronger, products, stronger**3]
        left = own - terms @ np.linalg.lstsq(terms, own)[0]
        explained[source] = 1 - left @ left / max(len(own) - terms.shape[1], 1)
    return np.sqrt(explained.clip(0))
