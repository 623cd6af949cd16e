"""The three ways to a sparse nonlinear mixing, and the polish that the best one gets.

Each spends about `budget` training steps.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.stats import ortho_group

from nlica.jacobian.guided import guided_rotation
from nlica.jacobian.rotation import FINE_SOFTNESS, second_moments, sparse_rotation
from nlica.jacobian.sparsity import SUPPORT_THRESHOLD
from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.progress import Progress
from nlica.search.anchored import anchored_mixing
from nlica.search.factors import factor_analysis, linear_mixing
from nlica.search.laplace import Stage
from nlica.search.starts import Start
from nlica.stats.samples import standardised

FAST = (1.5e-2, 5e-3)
SLOWING = (1e-2, 3e-4)
WIDE_FLOORS = ((0.2, 0.15), (0.15, 0.1), (0.1, 0.1))
NARROW_FLOORS = ((0.15, 0.1), (0.1, 0.04))

Recipe = Callable[[Sample, int, int, np.random.Generator, Progress], Start]


def wide_start(
    sample: Sample, width: int, budget: int, rng: np.random.Generator, progress: Progress
) -> Start:
    """Chart with more sources than are needed, until the spare ones fall out of use."""
    start = Start.from_chart(sample, width, budget // 2, rng, progress)
    start.rotate()
    for floors in WIDE_FLOORS:
        start.train(Stage(budget // 15, FAST, floors), encoder_steps=budget // 15)
        start.rotate()
    return start


def charted_start(
    sample: Sample, n_sources: int, budget: int, rng: np.random.Generator, progress: Progress
) -> Start:
    """For variables to spare: chart with spare sources, then drop those that fell out of use."""
    width = min(n_sources + max(n_sources // 2, 2), sample.n_variables)
    start = wide_start(sample, width, budget, rng, progress)
    start.keep(n_sources)
    start.rotate()
    steps = budget // 15
    for floors in NARROW_FLOORS:
        start.train(Stage(steps, FAST, floors), encoder_steps=steps)
        start.rotate()
    start.train(Stage(budget // 10, SLOWING, (0.04, 0.02), (0.1, 0.03)), encoder_steps=steps)
    return start


def direct_start(
    sample: Sample, n_sources: int, budget: int, rng: np.random.Generator, progress: Progress
) -> Start:
    """For a square table, which leaves nothing to chart: bend a linear mixing by degrees."""
    loadings, noise, _ = factor_analysis(sample, n_sources)
    turn = ortho_group.rvs(n_sources, random_state=rng) if n_sources > 1 else np.eye(1)
    softness = (1.0,) if rng.random() < 0.5 else (0.3, 0.1, 0.03)
    moments = second_moments((loadings @ turn)[None])
    turn = turn @ sparse_rotation(moments, rng, n_starts=2, softness=softness)
    if sample.known is not None:
        turn = guided_rotation(second_moments(loadings[None]), sample.known, rng)
    guess = linear_mixing(loadings @ turn, noise).encoder(sample.filled.T).T
    start = Start.from_guess(sample, guess, rng, progress)
    for rung in pairwise(np.geomspace(0.3, 0.1, 5)):
        start.train(Stage(budget // 5, FAST, (0.05, 0.05), rung), encoder_steps=budget // 60)
        start.rotate()
    start.train(Stage(budget // 6, SLOWING, (0.05, 0.02), (0.1, 0.03)), encoder_steps=budget // 15)
    return start


def straightened_start(
    sample: Sample, n_sources: int, budget: int, rng: np.random.Generator, progress: Progress
) -> Start:
    """For sensors that mostly rise or fall: straighten each, and look for exact zeros.

    The other ways would bend such a mixing towards entries that are small only by luck.
    """
    straight = sample.straightened()
    loadings, noise, _ = factor_analysis(straight, n_sources)
    moments = second_moments(loadings[None])
    if sample.known is None:
        loadings = loadings @ sparse_rotation(moments, rng, softness=FINE_SOFTNESS)
    else:
        loadings = loadings @ guided_rotation(moments, sample.known, rng)
    guess = standardised(linear_mixing(loadings, noise).encoder(straight.filled.T).T)
    allowed = np.abs(loadings) > SUPPORT_THRESHOLD / 2
    mixing = anchored_mixing(sample, guess, allowed, budget // 6, rng, progress)
    start = Start(sample, mixing, guess.astype(np.float32), rng, progress)
    start.train(Stage(budget // 5, FAST, (0.12, 0.04), (0.02, 0.02)), budget // 15)
    start.train(Stage(budget // 4, SLOWING, (0.04, 0.02), (0.02, 0.02)), budget // 15)
    return start


def polish(
    mixing: Mixing, sample: Sample, budget: int, rng: np.random.Generator, progress: Progress
) -> Start:
    """Train on, with rows that the starts have not seen."""
    start = Start(sample, mixing, mixing.infer(sample.table).sources, rng, progress)
    start.train(Stage(budget // 3, (5e-3, 1e-4), (0.02, 0.02), (0.05, 0.03)), budget // 4)
    return start
