"""A model's inputs, as the plots and the report show them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray

from nlica.estimators.bands import Band, input_bands
from nlica.preparation.inputs.input import Input
from nlica.preparation.inputs.record import Inputs

CURVE_POINTS = 25
ONE_WAY = 0.8  # of a curve's whole travel, up and down


@dataclass(frozen=True, eq=False)
class Measured:
    """The input at this `place` among those of a fitted `model`."""

    model: Any
    place: int

    @property
    def input(self) -> Input:
        return self._inputs.each[self.place]

    @property
    def name(self) -> str:
        return self.model.variable_names_[self.input.column]

    @property
    def levels(self) -> list:
        return self.input.levels

    @property
    def explained(self) -> Float[NDArray, " variable"]:
        return self._inputs.explained[:, self.place]

    @property
    def support(self) -> Bool[NDArray, " variable"]:
        return self._inputs.support[:, self.place]

    @property
    def effects(self) -> Float[NDArray, " variable"]:
        """The standard deviation of what it does to each variable, in that one's unit."""
        return self._inputs.effects[:, self.place]

    @property
    def ranked(self) -> NDArray:
        """The variables that are no inputs, the best explained first."""
        order = np.argsort(-self.explained, kind="stable")
        return order[~np.isin(order, self._inputs.columns)]

    @property
    def drives(self) -> NDArray:
        return self.ranked[self.support[self.ranked]]

    @cached_property
    def bands(self) -> list[Band]:
        """Where in a spectrum it shows most. Other tables have none."""
        return input_bands(self.model)[self.place]

    @cached_property
    def directions(self) -> NDArray:
        """For each variable, "rises", "falls" or "mixed" with a number, or "shifts" with a word.

        It is "scales" where the input does little but change how other causes act.
        """
        curves = self.curves(self.sweep(len(self.levels)))
        rises, travel = curves[-1] - curves[0], abs(np.diff(curves, axis=0)).sum(axis=0)
        is_one_way = abs(rises) > ONE_WAY * travel
        cases = np.ptp(curves, axis=0) < self.effects, bool(self.levels), ~is_one_way, rises > 0
        return np.select(cases, ["scales", "shifts", "mixed", "rises"], "falls")

    def sweep(self, most_levels: int) -> NDArray:
        """Even steps across its fitted range, or the codes of its commonest levels, by name."""
        if not self.levels:
            return np.linspace(self.input.knots[0], self.input.knots[-1], CURVE_POINTS)
        levels = self.levels[:most_levels]
        keys = [(isinstance(level, str), level) for level in levels]
        return np.array(sorted(range(len(levels)), key=keys.__getitem__), float)

    def curves(self, values: NDArray) -> Float[NDArray, "value variable"]:
        """Each variable's change from its mean, with every other cause at its average."""
        return self.at(values, np.tile(self._inputs.weights[0], (len(values), 1)))

    def at(self, value: NDArray | float, readings: NDArray) -> Float[NDArray, "row variable"]:
        """The same for these corrected rows, had the input been at that value."""
        inputs, column = self._inputs, self.input.column
        rows = np.where(np.isnan(readings), inputs.weights[0], readings)
        rows[:, column] = value
        return inputs.restored(rows, set(inputs.columns) - {column}) - inputs.weights[0]

    @property
    def _inputs(self) -> Inputs:
        return self.model.model_.inputs


def measured_of(model: Any) -> list[Measured]:
    """Any estimator's, although only the sparse ones take inputs."""
    return [Measured(model, place) for place in range(len(getattr(model, "input_names_", [])))]
