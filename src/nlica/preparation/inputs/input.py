"""One measured cause, and the terms through which it may act."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.interpolate import BSpline, make_interp_spline

UNSEEN = -1  # the code of a level that the fit never saw
MOST_KNOTS = 12
UNEVEN = 5.0  # the ratio of two neighbouring steps between knots
N_GUESSES = 17


@dataclass(frozen=True, eq=False)
class Input:
    """A number, which acts along a natural spline, or a word, which is coded by its level's place.

    Its terms have a mean of 0 in the fitted rows, so that terms of 0 stand for its average effect.

    Attributes:
        column: Its position among the variables.
        levels: A word's, the commonest first. A number has none.
        knots: A number's, from the least fitted value to the greatest. A word has none.
        means: Those of its terms.
        usual: A number's mean, or the code of the commonest level.
    """

    column: int
    levels: list[str | int | float | bool]
    knots: Float[NDArray, " knot"]
    means: Float[NDArray, " own_term"]
    usual: float

    @classmethod
    def of(cls, column: int, levels: list, values: NDArray) -> "Input":
        knots = np.empty(0) if levels else np.unique(values)
        if len(knots) > MOST_KNOTS:  # between quantiles and even steps, so that none lie too close
            quantiles = np.quantile(values, np.linspace(0, 1, MOST_KNOTS))
            knots = (3 * quantiles + np.linspace(knots[0], knots[-1], MOST_KNOTS)) / 4
        uncentred = cls(column, levels, knots, np.zeros(1), 0.0 if levels else float(values.mean()))
        return replace(uncentred, means=uncentred.terms(values).mean(axis=0))

    @property
    def n_plain(self) -> int:
        """Its first terms are a line, or its levels. Any others are bends."""
        return len(self.levels) or 1

    @property
    def n_broad(self) -> int:
        """Through so many of its first terms, it may change what another cause does."""
        return len(self.levels) or min(len(self.means), 2)

    def terms(self, values: NDArray) -> Float[NDArray, "row term"]:
        """A line and ever finer bends, which go on straight past the knots; or one a level."""
        is_known = ~np.isnan(values)
        if self.levels:
            is_known &= values != UNSEEN
            terms = values[:, None] == np.arange(len(self.levels))
        elif len(self.knots) < 2:
            terms = np.zeros((len(values), 1))
        else:
            places = self._places(values)
            within = places.clip(-1, 1)
            terms = self._spline(within) + self._spline(within, 1) * (places - within)[:, None]
        return np.where(is_known[:, None], terms - self.means, 0)

    def broad_terms(self, values: NDArray) -> Float[NDArray, "row term"]:
        return self.terms(values)[:, : self.n_broad]

    def within_range(self, values: NDArray) -> Float[NDArray, " row"]:
        return values if self.levels else values.clip(self.knots[0], self.knots[-1])

    def excess(self, values: NDArray) -> Float[NDArray, " row"]:
        """How far past the fitted range each value lies, in halves of it; 1 for an unseen level."""
        if self.levels:
            return 1.0 * (values == UNSEEN)
        if len(self.knots) < 2:
            return 1.0 * (abs(values - self.usual) > 0)
        return np.fmax(abs(self._places(values)) - 1, 0)

    def guesses(self) -> NDArray:
        """Where to start looking for a missing value."""
        if self.levels:
            return np.arange(len(self.levels), dtype=float)
        return np.unique(np.linspace(self.knots[0], self.knots[-1], N_GUESSES))

    def drawn(self, n_rows: int, rng: np.random.Generator) -> Float[NDArray, " row"]:
        """Values much like the fitted ones."""
        if self.levels:
            return rng.choice(self.guesses(), n_rows, p=self.means / self.means.sum())
        return np.interp(rng.random(n_rows), np.linspace(0, 1, len(self.knots)), self.knots)

    def rarity(self, values: NDArray) -> Float[NDArray, " row"]:
        """Roughly `−log p`, which settles a missing value that the variables do not."""
        if self.levels:
            return -np.log(self.means[values.astype(int)] + 1e-9)
        return 8 * ((values - self.usual) / (np.ptp(self.knots) or 1)) ** 2

    def _places(self, values: NDArray) -> NDArray:
        low, high = self.knots[[0, -1]] / 2
        with np.errstate(over="ignore"):
            return ((values - (high + low)) / (high - low)).clip(-1e6, 1e6)

    @cached_property
    def _spline(self) -> BSpline:
        """Straight between very uneven knots, such as doses, where a cubic would overshoot."""
        places, orders = self._places(self.knots), np.arange(2, len(self.knots))
        angles = np.linspace(0, np.pi, len(places))[:, None]
        bends = np.cos(orders[1:] * angles)
        heights = np.c_[places, places**2, bends] if len(orders) else places[:, None]
        steps = np.diff(places)
        if (np.r_[steps[1:], steps[:-1]] > UNEVEN * np.r_[steps[:-1], steps[1:]]).any():
            return make_interp_spline(places, heights, 1)
        return make_interp_spline(places, heights, bc_type="natural")
