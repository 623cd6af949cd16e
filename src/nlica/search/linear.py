"""The best linear mixing: factor analysis, then the jumps."""

from dataclasses import replace

import numpy as np

from nlica.jacobian.guided import guided_rotation
from nlica.jacobian.rotation import second_moments
from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.factors import constrained_factors, factor_analysis
from nlica.search.jumps import proposals
from nlica.search.score import Scored, best_of


def fit_linear(sample: Sample, held_out: Sample, n_sources: int, effort: Effort) -> Scored:
    factors = factor_analysis(sample, n_sources, effort.n_steps)
    if (known := sample.known) is not None:
        turn = guided_rotation(second_moments(factors.loadings[None]), known, effort.rng)
        factors = factors._replace(loadings=factors.loadings @ turn)
        factors = constrained_factors(sample, factors, known != 0, effort.n_steps)
    mixing = Mixing.linear(factors.loadings, factors.level)
    sources = mixing.encoder(sample.filled.T).T
    doubts = np.maximum(1 - np.diag(mixing.encoder.slopes @ mixing.decoder.slopes), 1e-9)
    jumps = proposals(mixing, sources, doubts, known, effort)
    best = best_of(Scored.on(held_out, jump.mixing) for jump in jumps)
    effort.progress.advance(0)
    return replace(best, n_steps=factors.n_iterations)


def with_growing_noise(line: Scored, sample: Sample, held_out: Sample) -> Scored:
    """That fit, with a noise that follows the size of its errors."""
    mixing = line.mixing
    fitted = mixing.decoder(mixing.encoder(sample.filled.T))
    sizes = np.abs(sample.filled.T - fitted)
    growth = (sizes * fitted).mean(axis=1) / (sizes.mean(axis=1) * fitted.var(axis=1) + 1e-9)
    log_level = mixing.noise.log_level - np.log1p(growth**2 * fitted.var(axis=1)) / 2
    noise = replace(mixing.noise, log_level=log_level, growth=growth, least=sample.noise_floors)
    grown = Scored.on(held_out, replace(mixing, noise=noise))
    return replace(grown, n_steps=line.n_steps)
