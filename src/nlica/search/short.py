"""Tables so short that one held-out eighth can neither choose a count nor be spared."""

from dataclasses import dataclass

import numpy as np

from nlica.preparation.sample import BLOCKS, Sample, Split
from nlica.search.factors import QUICK, best_count, factor_analysis, gaussian_log_likelihood

SHORT_ROWS = 300


@dataclass(frozen=True, eq=False)
class Whole(Split):
    """For a last fit, which trains on the held-out rows too."""

    @property
    def train(self) -> Sample:
        return self.sample


def is_short(split: Split) -> bool:
    return len(split.sample) <= SHORT_ROWS


def cross_validated_count(sample: Sample, start: int, least: int, most: int, weight: float) -> int:
    """That of the Gaussian factors, if each costs that `weight`. Every row is held out once."""
    n_folds = BLOCKS // Split.N_HELD_OUT_BLOCKS
    blocks = np.arange(len(sample)) * min(BLOCKS, len(sample)) // len(sample)
    folds = [Split(sample, blocks % n_folds == fold) for fold in range(n_folds)]

    def score(count: int) -> float:
        total = sum(
            len(fold.held_out)
            * gaussian_log_likelihood(factor_analysis(fold.train, count, QUICK), fold.held_out)
            for fold in folds
        )
        return total / len(sample) - weight * count

    return best_count(score, start, least, max(min(most, len(folds[0].train) - 1), start))
