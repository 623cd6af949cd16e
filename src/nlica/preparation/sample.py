"""Standardised rows, and the ways to divide them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.preparation.gaps import fill_gaps
from nlica.stats.context import NO_CONTEXT, Context
from nlica.stats.samples import normal_scores

LEAST_ROWS = 10
BLOCKS = 96


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to train on, in the table's order.

    Attributes:
        table: Standardised values, with NaN for a gap.
        noise_floors: The least noise that each variable may be given.
        known: What the user knows of the support: 1, 0, or NaN for unknown.
        context: Each row's place and condition. By default they say nothing.
    """

    table: Float[NDArray, "row variable"]
    noise_floors: Float[NDArray, " variable"]
    known: Float[NDArray, "variable source"] | None = None
    context: Context = NO_CONTEXT

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_variables(self) -> int:
        return self.table.shape[1]

    @property
    def filled(self) -> NDArray:
        """The table with a linear guess in each gap."""
        return self._completion[0]

    @property
    def covariance(self) -> NDArray:
        return self._completion[1]

    @cached_property
    def _completion(self) -> tuple[NDArray, NDArray]:
        return fill_gaps(self.table)

    def known_for(self, n_sources: int) -> NDArray | None:
        """What the user knows, which applies once a fit's spare sources are gone."""
        return self.known if self.known is not None and self.known.shape[1] == n_sources else None

    def split(self, share: float, rng: np.random.Generator) -> tuple["Sample", "Sample"]:
        """That share of the rows, from all along the table, and the rest.

        Whole blocks go to either side, because neighbouring rows are often nearly copies.
        """
        n_blocks = min(BLOCKS, len(self))
        stretches = np.array_split(np.arange(n_blocks), max(round(share * n_blocks), 1))
        chosen = [rng.choice(stretch) for stretch in stretches]
        is_chosen = np.isin(np.arange(len(self)) * n_blocks // len(self), chosen)
        return self._rows(is_chosen), self._rows(~is_chosen)

    def halves(self, count: int, rng: np.random.Generator) -> list["Sample"]:
        """So many halves of the rows. Each pair in turn shares none."""
        return [half for _ in range(0, count, 2) for half in self.split(1 / 2, rng)][:count]

    def at_most(self, n_rows: int, rng: np.random.Generator) -> "Sample":
        if len(self) <= n_rows:
            return self
        return self._rows(np.sort(rng.choice(len(self), n_rows, replace=False)))

    def of_variables(self, chosen: NDArray) -> "Sample":
        known = None if self.known is None else self.known[chosen]
        return Sample(self.table[:, chosen], self.noise_floors[chosen], known, self.context)

    def joined(self, other: "Sample") -> tuple["Sample", NDArray]:
        """The rows of both in the table's order, and which of them are this one's."""
        ticks = np.r_[self.context.ticks, other.context.ticks]
        labels, order = np.r_[self.context.labels, other.context.labels], np.argsort(ticks)
        context = replace(self.context, ticks=ticks, labels=labels)
        both = replace(self, table=np.vstack([self.table, other.table]), context=context)
        return both._rows(order), order < len(self)

    def straightened(self) -> "Sample":
        """Each variable as normal scores, which undoes a sensor's own monotone curve."""
        return replace(self, table=normal_scores(self.table).astype(np.float32))

    def _rows(self, chosen: NDArray) -> "Sample":
        return replace(self, table=self.table[chosen], context=self.context[chosen])
