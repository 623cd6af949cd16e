"""The sparsest linear mixing: factor analysis, then a rotation (Theorem 2)."""

import numpy as np

from nlica.fitting.factors import factor_analysis, linear_mixing
from nlica.fitting.mixing import Mixing
from nlica.fitting.sample import Sample
from nlica.jacobian.rotation import second_moments, sparse_rotation

ROTATION_STARTS = 6


def sparse_linear_mixing(sample: Sample, n_sources: int, rng: np.random.Generator) -> Mixing:
    loadings, noise = factor_analysis(sample, n_sources)
    rotation = sparse_rotation(second_moments(loadings[None]), rng, n_starts=ROTATION_STARTS)
    return linear_mixing(loadings @ rotation, noise)
