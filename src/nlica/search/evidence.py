"""The rows' order and conditions, which settle what sparsity and shape leave open.

They add to a fit's score what they foretell of each source, and of each variable's noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from nlica.model.mixing import Mixing
from nlica.model.prior import Prior
from nlica.model.warped import WarpedMixing
from nlica.preparation.sample import Sample
from nlica.search.effort import Effort
from nlica.search.jumps import blendable, shaped
from nlica.search.plan import PLAN
from nlica.search.score import Scored, best_of
from nlica.search.warping import warp
from nlica.stats.context import LEAST_SPREAD, Context
from nlica.stats.paces import differ_by_condition, differ_in_pace, telling_rotation
from nlica.stats.samples import standardised

DOUBT_ROWS = 256
FARTHEST_ERROR = 10.0  # standard deviations of the noise


def with_context(scored: Scored, train: Sample, held_out: Sample) -> Scored:
    """The best of the fit and its most telling rotations, each scored given the context."""
    if not train.context.is_evidence:
        return scored
    rows, candidates = _Rows.of(scored.mixing, train, held_out), []
    for basis in [None, *_telling_bases(rows, train.known)]:
        own, inverse = scored, np.eye(len(rows.doubts))
        if basis is not None:
            mixing = shaped(scored.mixing, rows.sources[rows.is_fitted], rows.doubts, basis).mixing
            own, inverse = Scored.on(held_out, mixing), np.linalg.inv(basis)
        sources = rows.sources @ inverse.T
        # A source that the variables barely show counts for as little.
        shares = 1 / (1 + inverse**2 @ rows.doubts / (sources.var(axis=0) + 1e-12))
        gain = rows.noise_gain + shares @ (
            rows.fits(sources) - rows.fits(sources, alone=True)
        ).clip(0)
        candidates.append(replace(own, fit=own.fit + gain, score=own.score + gain))
    return replace(best_of(candidates), losses=scored.losses, n_steps=scored.n_steps)


def warped(scored: Scored, train: Sample, held_out: Sample, effort: Effort) -> Scored:
    """A fit that has its context, with a flow between its coordinates and its sources."""
    rows = _Rows.of(scored.mixing, train, held_out)
    basis = _telling_bases(rows, None)[0]
    chart = shaped(scored.mixing, rows.sources[rows.is_fitted], rows.doubts, basis).mixing
    inputs = _Rows.of(chart, train, held_out).sources
    flow = warp(inputs, rows.context, rows.is_fitted, effort)
    outputs, log_volumes = flow(inputs.T)
    gain = rows.fits(outputs.T).sum() + log_volumes[~rows.is_fitted].mean()
    gain += np.linalg.slogdet(np.linalg.lstsq(rows.sources, inputs - inputs.mean(axis=0))[0])[1]
    gain -= np.maximum(rows.fits(rows.sources), rows.fits(rows.sources, alone=True)).sum()
    centre, turn = outputs.mean(axis=1), np.diag(1 / outputs.std(axis=1))
    mixing = WarpedMixing(**vars(chart), flow=flow, centre=centre, turn=turn)
    deep = Scored.priced(mixing, standardised(outputs.T)[~rows.is_fitted], scored.fit + gain)
    score = deep.score - PLAN.warp_price
    return replace(deep, score=score, losses=scored.losses, n_steps=scored.n_steps)


def unrelated_gain(train: Sample, held_out: Sample) -> float:
    """What the context adds if the variables share nothing."""
    if not train.context.is_evidence:
        return 0.0
    both, is_fitted = train.joined(held_out)
    return float(_gaussian_gains(both.filled, both.context, is_fitted).sum())


@dataclass(frozen=True, eq=False)
class _Rows:
    """The training and the held-out rows in their order, so that either can be the other's past.

    Attributes:
        doubts: Each source's posterior variance.
        noise_gain: What the context foretells of the errors. A sensor's own noise may be slow too,
            and must not pass for a source on that account.
    """

    context: Context
    is_fitted: NDArray
    sources: NDArray
    doubts: NDArray
    noise_gain: float

    @classmethod
    def of(cls, mixing: Mixing, train: Sample, held_out: Sample) -> "_Rows":
        both, is_fitted = train.joined(held_out)
        found = mixing.infer(held_out.table[:DOUBT_ROWS] if mixing.is_linear else both.table)
        # A linear encoder is close enough, and far quicker than a search.
        sources = mixing.encoder(both.filled.T).T if mixing.is_linear else found.sources
        fitted = mixing.variables(sources)
        errors = np.nan_to_num(both.table - fitted) / mixing.noise(fitted.T).T
        errors = errors.clip(-FARTHEST_ERROR, FARTHEST_ERROR)
        # Each counts by the share of its noise that the sources have not taken up.
        shares = np.minimum((errors[is_fitted] ** 2).mean(axis=0), 1)
        noise_gain = float(shares @ _gaussian_gains(errors, both.context, is_fitted))
        doubts = np.minimum(found.variances.mean(axis=0, dtype=float), 1)
        return cls(both.context, is_fitted, sources.astype(float), doubts, noise_gain)

    def fits(self, sources: NDArray, *, alone: bool = False) -> NDArray:
        """Each one's held-out log-density, with a learned shape, given the context or alone."""
        scale = sources[self.is_fitted].std(axis=0) + 1e-12
        errors = (sources - sources[self.is_fitted].mean(axis=0)) / scale
        spreads = np.ones_like(errors)
        if not alone:
            errors, spreads = self.context.innovations(errors, self.is_fitted)
            spreads *= np.maximum((errors / spreads)[self.is_fitted].std(axis=0), 1 / 2)
        finest = np.minimum(LEAST_SPREAD / np.median(spreads, axis=0), 1) ** 2
        prior = Prior.learned((errors / spreads)[self.is_fitted], finest)
        errors, spreads = errors[~self.is_fitted], spreads[~self.is_fitted]
        return (prior.log_density((errors / spreads).T).T - np.log(spreads * scale)).mean(axis=0)


def _gaussian_gains(values: NDArray, context: Context, is_fitted: NDArray) -> NDArray:
    scores = standardised(values)
    errors, spreads = (own[~is_fitted] for own in context.innovations(scores, is_fitted))
    sizes = np.sqrt(((errors**2 + LEAST_SPREAD**2) / spreads**2).mean(axis=0))
    plain = np.sqrt((scores[~is_fitted] ** 2).mean(axis=0) + LEAST_SPREAD**2)
    return np.maximum(np.log(plain / sizes) - np.log(spreads).mean(axis=0), 0)


def _telling_bases(rows: _Rows, known: NDArray | None) -> NDArray:
    """Two bases of sources that are uncorrelated within each condition.

    Without that bond, a slow source could join any other at next to no cost. In the second, those
    that the context does not clearly tell apart stay near to what sparsity and shape made of them.
    """
    within = rows.context.centred(rows.sources.T, rows.is_fitted.astype(float)).T
    free, kept = bases = np.tile(np.eye(len(rows.doubts)), (2, 1, 1))
    for group in blendable(known, len(free)):
        values, axes = np.linalg.eigh(np.atleast_2d(np.cov(within[:, group].T)))
        root = axes * np.sqrt(np.maximum(values, 1e-6)) @ axes.T
        white = within[:, group] @ np.linalg.inv(root)
        turn = telling_rotation(white, rows.context, rows.is_fitted)
        turn = turn[:, linear_sum_assignment(-np.abs(turn))[1]]
        free[np.ix_(group, group)] = root @ turn
        evidence = white @ turn, rows.doubts[group] @ turn**2, rows.context
        is_apart = differ_in_pace(*evidence) | differ_by_condition(*evidence)
        count, labels = connected_components(~is_apart, directed=False)
        for alike in (np.flatnonzero(labels == label) for label in range(count)):
            turn[:, alike] = turn[:, alike] @ polar(turn[np.ix_(alike, alike)])[0].T
        kept[np.ix_(group, group)] = root @ turn
    return bases
