"""Clearly curved mixtures on any square support: the SS setting of Zheng, Ng and Zhang (2022)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nlica.datasets.mixture import Mixture
from nlica.datasets.networks import CALIBRATION_ROWS, Network, monotone_network
from nlica.datasets.settings import Seed, random_scales, require_count
from nlica.datasets.sparse import SHORTEST_CYCLE
from nlica.errors import InputError
from nlica.identifiability.matching import match_variables
from nlica.identifiability.numerical import check_span
from nlica.identifiability.pattern import as_pattern
from nlica.identifiability.support import check_support

CONTRACTION = 0.95
CLEAR_SPAN = 1 / 3  # the weakest direction of a curve's gradients, as a share of the strongest
LEAST_SPREAD = 0.55  # of a curve whose steepest slope is 1
CURVE_UNITS = 2
_EVERYWHERE = np.linspace(-12, 12, 1201)[:, None]  # beyond, every unit is level


def make_structured_mixture(
    n_sources: int,
    *,
    support: ArrayLike | None = None,
    n_rows: int = 10_000,
    random_state: Seed = None,
) -> Mixture:
    """Simulate `xᵢ = gᵢ(sᵢ + Σⱼ cᵢⱼ(sⱼ))` over the other parents j, with random tanh networks.

    Each `gᵢ` is monotone. The curves `cᵢⱼ` may fold, and are as steep as leaves their sum a
    contraction, so the mixing is invertible. They bend enough to pass `check_span` clearly.

    Args:
        n_sources: The number of variables, and of Gaussian sources with variances from U[0.5, 3].
        support: Which source drives which variable, (variable, source). By default it is a cycle
            and, beyond five sources, random further links that keep the intersection condition.
        n_rows: The number of rows.
        random_state: A seed or a generator. A seed gives one mixing, whatever the rows.
    """
    require_count("n_sources", n_sources, minimum=1)
    require_count("n_rows", n_rows, minimum=1)
    rng = np.random.default_rng(random_state)
    drives = random_support(n_sources, rng) if support is None else _checked(support, n_sources)
    mixing = StructuredMixing.random(drives, rng)
    scales = random_scales(n_sources, rng)
    standard_sources = rng.normal(size=(n_rows, n_sources))
    return Mixture(mixing(standard_sources), standard_sources * scales, drives)


@dataclass(frozen=True)
class StructuredMixing:
    """`matched` is each variable's own source; `curves` are keyed by variable and other parent."""

    matched: NDArray
    curves: dict[tuple[int, int], Network]
    bends: list[Network]

    @classmethod
    def random(cls, support: NDArray, rng: np.random.Generator) -> "StructuredMixing":
        variables = match_variables(support)
        links = support[variables] & ~np.eye(len(support), dtype=bool)
        # Slopes below 1 / (spectral radius) make a contraction in some weighted maximum norm.
        steepest = CONTRACTION / max(np.abs(np.linalg.eigvals(links)).max(), 1)
        curves = {
            (int(variables[source]), int(parent)): _random_curve(steepest, rng)
            for source, parent in np.argwhere(links)
        }
        return cls(
            np.argsort(variables), curves, [monotone_network(np.ones(1), rng) for _ in links]
        )

    def __call__(self, sources: NDArray) -> NDArray:
        sums = sources[:, self.matched]
        for (variable, parent), curve in self.curves.items():
            sums[:, variable] += curve(sources[:, [parent]])
        return np.column_stack([bend(sums[:, [i]]) for i, bend in enumerate(self.bends)])


def random_support(n_sources: int, rng: np.random.Generator) -> NDArray:
    """A cycle, with one more link for every two sources beyond four, and its rows shuffled."""
    support = np.eye(n_sources, dtype=bool)
    if n_sources >= SHORTEST_CYCLE:
        support |= np.roll(support, 1, axis=1)
    while support.sum() < 2 * n_sources + n_sources // 2 - 2 and n_sources > 5:
        wider = support.copy()
        wider[rng.choice(np.flatnonzero(support.sum(axis=1) == 2)), rng.integers(n_sources)] = True
        support = wider if check_support(wider).intersection else support
    return rng.permutation(support)


def _checked(support: ArrayLike, n_sources: int) -> NDArray:
    drives = as_pattern(support).drives
    if drives.shape != (n_sources, n_sources):
        raise InputError(f"support must be {n_sources} by {n_sources}, not {drives.shape}.")
    if not (full_rank := check_support(drives).full_rank):
        raise InputError(full_rank.explanation)
    return drives


def _random_curve(steepest: float, rng: np.random.Generator) -> Network:
    """A curve that matters to its variable, and is far from a line."""
    sample = rng.normal(size=(CALIBRATION_ROWS, 1))
    while True:
        weights = rng.uniform(0.5, 1, (1, CURVE_UNITS))
        curve = Network(np.zeros(1), weights, *rng.normal(size=(2, CURVE_UNITS)))
        gain = steepest / np.abs(curve.gradients(_EVERYWHERE)).max()
        values, slopes = gain * curve(sample), curve.gradients(sample)
        gradients = np.hstack([np.ones_like(slopes), slopes])[:, None]
        if values.std() > LEAST_SPREAD * steepest and check_span(gradients, tolerance=CLEAR_SPAN):
            return replace(curve, readout=gain * curve.readout)
