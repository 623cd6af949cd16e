"""What the inputs do to the variables. It is learned once, and then serves for new rows too."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.preparation.inputs.factors import Factors
from nlica.preparation.inputs.input import Input
from nlica.preparation.inputs.terms import scaling_terms_of, terms_of

BLOCK_CELLS = 250_000
SUSPECT = 8.0  # halves of the fitted range, past which a value may be wild
SLIGHT = 0.3  # of the noise, an effect that chance may give
N_ZOOMS = 5  # each makes a missing number three times as precise


@dataclass(frozen=True, eq=False)
class Inputs:
    """`x = corrected + terms(inputs) @ weights + what the inputs change in the sources' effects`.

    Rows hold every variable, (row, variable), and the inputs' own columns are never corrected.

    Attributes:
        each: The inputs.
        weights: In the variables' own units. The constant's are the corrected variables' means.
        reach: Past these bounds, a corrected value is wild, and says nothing of a missing input.
        effects: The standard deviation of what each input does to each variable, in its own unit.
        bends: That of the part which is no straight line.
        explained: The share of each variable's variance that each input explains.
        support: Whether that is noticeable, and beyond chance.
    """

    each: list[Input]
    weights: Float[NDArray, "term variable"]
    factors: Factors
    reach: Float[NDArray, "2 variable"]
    effects: Float[NDArray, "variable cause"]
    bends: Float[NDArray, "variable cause"]
    explained: Float[NDArray, "variable cause"]
    support: Bool[NDArray, "variable cause"]

    @cached_property
    def columns(self) -> list[int]:
        return [x.column for x in self.each]

    def corrected(self, rows: NDArray) -> NDArray:
        """The variables as at the average inputs, and the likeliest value for a missing input."""
        return _in_blocks(self._corrected, rows)

    def restored(self, corrected: NDArray, without: Collection[int] = ()) -> NDArray:
        """The variables at the rows' own inputs, but for those in the columns `without`."""

        def restore(rows: NDArray) -> NDArray:
            given = rows.copy()
            given[:, list(without)] = np.nan
            if self.factors.does_vary:
                errors, terms = rows - self.weights[0], scaling_terms_of(self.each, given)
                rows = rows + (self.factors.restored(terms, errors, self._is_wild(errors)) - errors)
            return rows + self.added(given)

        return _in_blocks(restore, corrected)

    def log_determinants(self, corrected: NDArray) -> Float[NDArray, " row"]:
        """What the correction adds to a row's log-density, by stretching it."""

        def of(rows: NDArray) -> NDArray:
            return self.factors.log_determinants(scaling_terms_of(self.each, rows), rows)

        return _in_blocks(of, corrected) if self.factors.does_vary else np.zeros(len(corrected))

    def excess(self, rows: NDArray) -> Float[NDArray, "row cause"]:
        """How far each input lies past its fitted range, in halves of it; 1 for an unseen level."""
        return np.transpose([x.excess(rows[:, x.column]) for x in self.each])

    def doubts(self, rows: NDArray) -> Float[NDArray, "row variable"]:
        """How wrong each correction may be, where the inputs are such as the fit never saw.

        A curve may go on bending as it did, a line may begin to, and a new level may be extreme.
        An effect that was taken for chance may be real.
        """
        excess, is_word = self.excess(rows), np.array([bool(x.levels) for x in self.each])
        by_bend = (4 * excess + 10 * excess**2) * ~is_word
        by_effect = np.where(is_word, 4 * excess, excess * (1 + excess) / 6)
        bends, effects = np.maximum([self.bends.T, self.effects.T] - SLIGHT * self.factors.noise, 0)
        by_chance = 2 * excess * ~is_word @ (effects * ~self.support.T)
        return by_bend @ bends + by_effect @ effects + by_chance

    def added(self, rows: NDArray) -> Float[NDArray, "row variable"]:
        """What the rows' inputs add to each variable, on average over the sources.

        Past its range, an input goes on moving only the variables that it drives.
        """
        added, within = terms_of(self.each, rows)[:, 1:] @ self.weights[1:], rows.copy()
        for x in self.each:
            within[:, x.column] = x.within_range(rows[:, x.column])
        is_past = abs(rows - within)[:, self.columns] > 0
        if len(past := np.flatnonzero(is_past.any(axis=1))):
            held = terms_of(self.each, within[past])[:, 1:] @ self.weights[1:]
            added[past] = np.where(is_past[past] @ self.support.T, added[past], held)
        return added

    def _corrected(self, rows: NDArray) -> NDArray:
        rows = rows.copy()
        for x in self.each:
            if len(far := np.flatnonzero(x.excess(rows[:, x.column]) > SUSPECT)):
                rows[far[~self._is_borne_out(rows[far], x)], x.column] = np.nan
        is_missing = np.isnan(rows[:, self.columns])
        # Each is first sought with the other missing ones at their average, and then once more.
        for least in (1, 2):
            for missing, is_gap in zip(self.each, is_missing.T, strict=True):
                if (is_sought := is_gap & (is_missing.sum(axis=1) >= least)).any():
                    rows[is_sought, missing.column] = self._likeliest(rows[is_sought], missing)
        corrected = rows - self.added(rows)
        if self.factors.does_vary:
            errors, terms = corrected - self.weights[0], scaling_terms_of(self.each, rows)
            corrected += self.factors.corrected(terms, errors, self._is_wild(errors)) - errors
        return corrected

    def _is_wild(self, errors: NDArray) -> NDArray:
        return (errors < self.reach[0]) | (errors > self.reach[1])

    def _is_borne_out(self, rows: NDArray, suspect: Input) -> NDArray:
        """Whether the variables went along with it, as they do not with a mistyped 9999."""
        usual = np.where(np.arange(rows.shape[1]) == suspect.column, np.nan, rows)
        given, average = (
            np.log1p(abs(rows - self.added(x) - self.weights[0]) / self.factors.noise)
            for x in (rows, usual)
        )
        return np.nansum(given - average, axis=1) <= 0

    def _likeliest(self, rows: NDArray, missing: Input) -> NDArray:
        rows, swing = rows.copy(), SUSPECT * self.effects.sum(axis=1)
        is_wild = abs(rows - self.weights[0]) > abs(self.reach).max(axis=0) + swing

        def energy(values: NDArray) -> NDArray:
            rows[:, missing.column] = values
            errors = np.where(is_wild, np.nan, rows - self.added(rows) - self.weights[0])
            errors[:, self.columns] = np.nan
            terms = scaling_terms_of(self.each, rows)
            return self.factors.energies(terms, errors) + missing.rarity(values)

        def best_of(guesses: NDArray) -> NDArray:
            return guesses[np.argmin(list(map(energy, guesses)), axis=0), np.arange(len(rows))]

        guesses = missing.guesses()
        best = best_of(np.repeat(guesses[:, None], len(rows), axis=1))
        if not missing.levels and len(guesses) > 1:
            for step in (guesses[1] - guesses[0]) / 3.0 ** np.arange(1, N_ZOOMS + 1):
                best = best_of((best + step * np.c_[-2:3]).clip(guesses[0], guesses[-1]))
        return best


def share_left(inputs: Inputs | None) -> Float[NDArray, "variable 1"] | float:
    """Of each variable's variance, for the sources and the noise."""
    return 1.0 if inputs is None else 1 - inputs.explained.sum(axis=1, keepdims=True)


def _in_blocks(function: Callable[[NDArray], NDArray], rows: NDArray) -> NDArray:
    size = max(BLOCK_CELLS // rows.shape[1], 1)
    return np.concatenate([function(rows[k : k + size]) for k in range(0, len(rows), size)])
