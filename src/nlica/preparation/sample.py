"""Standardised rows, and the ways to divide them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.preparation.gaps import fill_gaps, fill_wide_gaps
from nlica.preparation.low_rank import WIDE
from nlica.stats.context import NO_CONTEXT, Context
from nlica.stats.samples import normal_scores

LEAST_ROWS = 10
BLOCKS = 96


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to train on, in the table's order.

    Attributes:
        table: Standardised values, with NaN for a gap, and its bound for a censored cell.
        noise_floors: The least noise that each variable may be given.
        known: What the user knows of the support: 1, 0, or NaN for unknown.
        context: Each row's place and condition. By default they say nothing.
        bounds: Those of each variable, or NaN. None if no cell is censored.
        scales: Each variable's standard deviation in its own unit. None if they are all alike.
        excess: How far past its bound each censored cell may plausibly lie; 0 for the others.
    """

    table: Float[NDArray, "row variable"]
    noise_floors: Float[NDArray, " variable"]
    known: Float[NDArray, "variable source"] | None = None
    context: Context = NO_CONTEXT
    bounds: Float[NDArray, "2 variable"] | None = None
    excess: Float[NDArray, "row variable"] | None = None
    scales: Float[NDArray, " variable"] | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: NDArray) -> "Sample":
        excess = None if self.excess is None else self.excess[rows]
        return replace(self, table=self.table[rows], context=self.context[rows], excess=excess)

    @property
    def n_variables(self) -> int:
        return self.table.shape[1]

    @property
    def is_wide(self) -> bool:
        return self.n_variables > WIDE

    @property
    def units(self) -> NDArray:
        """The standard deviations against the largest, for variables that share one unit."""
        return np.ones(self.n_variables) if self.scales is None else self.scales / self.scales.max()

    @property
    def is_censored(self) -> NDArray:
        return np.zeros(self.table.shape, bool) if self.excess is None else self.excess != 0

    @property
    def filled(self) -> NDArray:
        """The table with a linear guess in each gap."""
        return self.completed if self.excess is None else self.completed - self.excess

    @property
    def completed(self) -> NDArray:
        """The same, with a plausible value in each censored cell too."""
        return self._completion[0]

    @property
    def covariance(self) -> NDArray:
        """A wide table's is costly, and leaves out how uncertain its gaps are."""
        covariance = self._completion[1]
        return self.covariance_times(np.eye(self.n_variables)) if covariance is None else covariance

    @cached_property
    def variances(self) -> NDArray:
        if (covariance := self._completion[1]) is not None:
            return np.diag(covariance)
        return np.mean((self.completed - self.mean) ** 2, axis=0, dtype=float)

    def covariance_times(self, matrix: NDArray) -> NDArray:
        if (covariance := self._completion[1]) is not None:
            return covariance @ matrix
        centred = (self.completed - self.mean).astype(float)
        return centred.T @ (centred @ matrix) / len(self)

    @cached_property
    def mean(self) -> NDArray:
        """That of the completed table. Only censored cells move it from 0."""
        zeros = np.zeros(self.n_variables, np.float32)
        return zeros if self.excess is None else self.excess.mean(axis=0)

    @cached_property
    def _completion(self) -> tuple[NDArray, NDArray | None]:
        table = self.table if self.excess is None else self.table + self.excess - self.mean
        centred, covariance = (fill_wide_gaps(table), None) if self.is_wide else fill_gaps(table)
        return centred + self.mean, covariance

    def known_for(self, n_sources: int) -> NDArray | None:
        """What the user knows, which applies once a fit's spare sources are gone."""
        return self.known if self.known is not None and self.known.shape[1] == n_sources else None

    def in_blocks(self, share: float, rng: np.random.Generator) -> NDArray:
        """Marks that share of the rows, from all along the table.

        It takes whole blocks, because neighbouring rows are often nearly copies.
        """
        n_blocks = min(BLOCKS, len(self))
        stretches = np.array_split(np.arange(n_blocks), max(round(share * n_blocks), 1))
        chosen = [rng.choice(stretch) for stretch in stretches]
        return np.isin(np.arange(len(self)) * n_blocks // len(self), chosen)

    def split(self, share: float, rng: np.random.Generator) -> tuple["Sample", "Sample"]:
        """That share of the rows, and the rest."""
        is_chosen = self.in_blocks(share, rng)
        return self[is_chosen], self[~is_chosen]

    def halves(self, count: int, rng: np.random.Generator) -> list["Sample"]:
        """So many halves of the rows. Each pair in turn shares none."""
        return [half for _ in range(0, count, 2) for half in self.split(1 / 2, rng)][:count]

    def at_most(self, n_rows: int, rng: np.random.Generator) -> "Sample":
        if len(self) <= n_rows:
            return self
        return self[np.sort(rng.choice(len(self), n_rows, replace=False))]

    def of_variables(self, chosen: NDArray) -> "Sample":
        known = None if self.known is None else self.known[chosen]
        bounds, excess = (None if x is None else x[:, chosen] for x in (self.bounds, self.excess))
        floors, scales = self.noise_floors[chosen], self.units[chosen]
        return Sample(self.table[:, chosen], floors, known, self.context, bounds, excess, scales)

    def as_normal_scores(self) -> "Sample":
        """Each variable as normal scores, which undoes a sensor's own monotone curve."""
        table = self.table if self.excess is None else self.table + self.excess
        return Sample(
            normal_scores(table).astype(np.float32), self.noise_floors, self.known, self.context
        )


@dataclass(frozen=True, eq=False)
class Split:
    """A sample, of which some blocks are held out to judge what is trained on the others."""

    N_HELD_OUT_BLOCKS: ClassVar[int] = BLOCKS // 8

    sample: Sample
    is_held_out: NDArray

    @classmethod
    def of(cls, sample: Sample) -> "Split":
        """The same rows whatever the seed, so that every fit of a table has one judge."""
        share = cls.N_HELD_OUT_BLOCKS / BLOCKS
        return cls(sample, sample.in_blocks(share, np.random.default_rng(0)))

    @cached_property
    def train(self) -> Sample:
        return self.sample[~self.is_held_out]

    @cached_property
    def held_out(self) -> Sample:
        return self.sample[self.is_held_out]
