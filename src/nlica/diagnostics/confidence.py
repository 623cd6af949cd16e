"""The chance that a source has a rank correlation of 0.85 or more with a true cause.

It is the product of two chances, and of a factor for a source with a fault:

    pattern = σ(base − Σ weight × doubt + min over the other sources of Σ weight × contrast)
    precise = σ((limit − standard error) / width)

A doubt concerns the source alone. A contrast is how it differs from another, and the least counts,
since one rival is enough for a blend. Each lies between 0 and 1, and no weight is negative.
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
from nlica.stats.samples import some_of, standardised

RELIABLE = 0.8
MOST_ROWS, MOST_REGRESSORS = 2048, 4
LEAST_SIGNAL = 1 / 3  # of a variable's variance, for a source to count as all of it
INFORMATION = 0.025  # nats that two sources share, with which evidence counts for 1 / e


class Signs(NamedTuple):
    """What the confidence is computed from, with the doubts and contrasts by name."""

    doubts: dict[str, Float[NDArray, " source"]]
    contrasts: dict[str, Float[NDArray, "source other"]]
    standard_errors: Float[NDArray, " source"]
    has_fault: NDArray

    @classmethod
    def of(cls, facts: Facts, separation: Separation, has_fault: NDArray) -> "Signs":
        influence = facts.influence.astype(float)
        sizes = np.linalg.norm(influence, axis=0).clip(1e-9)
        directions = influence / sizes
        shares = influence**2 / (influence**2).sum(axis=1, keepdims=True).clip(LEAST_SIGNAL)
        sources = some_of(facts.posterior.latents, MOST_ROWS)
        strength = np.tanh(abs(np.log(sizes / sizes[:, None])))
        bends = np.sqrt(facts.jacobians.var(axis=0).sum(axis=0)) / sizes
        is_apart = np.any(list(separation.values()), axis=0)
        # Where nothing holds the rotation, it may have made the difference in what two drive.
        held = np.max(np.broadcast_arrays(is_apart, strength, bends, bends[:, None]), axis=0)
        contrasts = {
            "variables": held * np.sqrt(1 - (directions.T @ directions).clip(max=1)),
            "strength": strength,
            "curvature": np.tile(bends[:, None], len(sizes)),
            "evidence": is_apart * np.exp(-facts.information.clip(0) / INFORMATION),
        }
        # A source that is set apart from every other, and independent, needs no variable to itself.
        proven = np.maximum(contrasts["evidence"], np.eye(len(sizes))).min(axis=1)
        unexplained = (np.nan_to_num(facts.residuals) ** 2).mean(axis=0)
        doubts = {
            "instability": np.sqrt(1 - facts.stability.typical.clip(0, 1) ** 2),
            "minority": (1 - shares.max(axis=0)) * (1 - proven),
            "dependence": _dependence(sources, sizes),
            "misfit": np.sqrt(unexplained @ directions**2).clip(max=1),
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
        is_itself = np.eye(len(doubt))  # a lone source has every contrast in full
        contrast = sum(
            weight * np.maximum(signs.contrasts[name], is_itself)
            for name, weight in self.contrasts.items()
        )
        return expit(self.base - doubt + np.min(contrast, axis=1)) * self.fault**signs.has_fault

    def costs(self, signs: Signs) -> dict[str, Float[NDArray, " source"]]:
        return {name: weight * signs.doubts[name] for name, weight in self.doubts.items()}

    def precise(self, standard_errors: NDArray) -> Float[NDArray, " source"]:
        return expit((self.limit - standard_errors) / self.width)


WEIGHTS = Weights(
    base=0.36,
    doubts={"instability": 0.67, "minority": 2.92, "dependence": 1.6, "misfit": 1.37},
    contrasts={"variables": 2.7, "strength": 0.62, "curvature": 2.41, "evidence": 0.65},
    limit=0.49,
    width=0.02,
    fault=0.5,
)


def _dependence(sources: NDArray, sizes: NDArray) -> NDArray:
    """Each one's adjusted correlation with a polynomial in the ranks of the stronger ones.

    What a fit leaves of a strong cause's curve comes back as a weak source that follows from it.
    """
    ranks, order = standardised(rankdata(sources, axis=0)), np.argsort(-sizes)
    explained = np.zeros(len(sizes))
    for place, source in enumerate(order[1:], 1):
        stronger, own = ranks[:, order[: min(place, MOST_REGRESSORS)]], ranks[:, source]
        first, second = np.triu_indices(stronger.shape[1])
        products = stronger[:, first] * stronger[:, second]
        terms = np.c_[np.ones(len(own)), stronger, products, stronger**3]
        left = own - terms @ np.linalg.lstsq(terms, own)[0]
        explained[source] = 1 - left @ left / max(len(own) - terms.shape[1], 1)
    return np.sqrt(explained.clip(0))
