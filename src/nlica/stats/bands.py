"""Labels that are numbers in order, as a spectrum's are, and the bands that they name."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FEWEST_POINTS = 12
LEAST_SHARE = 0.8  # of the labels: a few other columns, such as a temperature, may stand beside
SMOOTH = 0.8  # the correlation of neighbours along a curve
GAP = 5  # times the steps on both sides: a stretch that was cut out
# A minus that follows a letter is a hyphen. A unit may have digits of its own, as "cm-1" has.
LABEL = re.compile(r"(\D*?)((?:(?<![^\s_=(])-)?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Axis:
    """The variables whose labels are rising or falling numbers, with one prefix and one suffix."""

    variables: NDArray  # their places in the table
    positions: NDArray
    numbers: list[str]  # as they were written
    prefix: str
    suffix: str

    @property
    def unit(self) -> str:
        return " ".join(filter(None, (text.strip(" _-.=") for text in (self.prefix, self.suffix))))

    @property
    def only_counts(self) -> bool:
        """As in x1, x2, x3, which may be any columns."""
        return self.positions[0] in {0, 1} and bool((np.diff(self.positions) == 1).all())

    def band(self, first: int, last: int) -> str:
        """The name of the stretch between two points, as in "810–825 nm"."""
        low, high = sorted((first, last), key=self.positions.__getitem__)
        dash = " to " if self.positions[low] < 0 else "\N{EN DASH}"
        numbers = self.numbers[low] + (dash + self.numbers[high] if low != high else "")
        return self.prefix + numbers + self.suffix

    def gaps(self) -> NDArray:
        """The points that follow a stretch that was cut out."""
        steps = np.abs(np.diff(self.positions))
        beside = np.pad(steps, 1)
        return 1 + np.flatnonzero(steps > GAP * np.maximum(beside[:-2], beside[2:]))


def axis_of(names: Sequence[str]) -> Axis | None:
    """None unless most of the labels are numbers in order."""
    parts = {
        place: match.groups()
        for place, name in enumerate(names)
        if (match := LABEL.fullmatch(str(name)))
    }
    if not parts:
        return None
    affixes, count = Counter(part[::2] for part in parts.values()).most_common(1)[0]
    if count < max(FEWEST_POINTS, LEAST_SHARE * len(names)):
        return None
    numbers = {place: part[1] for place, part in parts.items() if part[::2] == affixes}
    positions = np.array([float(number.replace(",", ".")) for number in numbers.values()])
    if not np.isfinite(positions).all() or abs(np.sign(np.diff(positions)).sum()) < count - 1:
        return None
    return Axis(np.array(list(numbers)), positions, list(numbers.values()), *affixes)


def as_bands(
    chosen: Sequence[str], names: Sequence[str], spell: Callable[[str], str] = str
) -> list[str]:
    """The chosen names. Neighbours on an axis become one band, and the longest bands come first."""
    axis, others = axis_of(names), dict.fromkeys(chosen)
    if axis is None or (axis.only_counts and len(others) < FEWEST_POINTS):
        return list(map(spell, others))
    points = np.flatnonzero([names[variable] in others for variable in axis.variables])
    breaks = 1 + np.flatnonzero((np.diff(points) > 1) | np.isin(points[1:], axis.gaps()))
    runs = sorted((run for run in np.split(points, breaks) if len(run) > 1), key=len, reverse=True)
    joined = {names[variable] for run in runs for variable in axis.variables[run]}
    bands = [axis.band(run[0], run[-1]) for run in runs]
    return bands + [spell(name) for name in others if name not in joined]


def off_axis(chosen: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of the chosen names that stand beside a spectrum, or all if there is none."""
    axis = axis_of(names)
    on_axis = set() if axis is None else {names[variable] for variable in axis.variables}
    return [name for name in chosen if name not in on_axis]


def spectral_axis(names: Sequence[str], influence: NDArray) -> Axis | None:
    """The axis, if the sources are curves along it. Labels that only count do not say so."""
    axis = axis_of(names)
    if axis is None or not axis.only_counts:
        return axis
    curves = influence[axis.variables] - influence[axis.variables].mean(axis=0)
    roughness = (np.diff(curves, axis=0) ** 2).sum() / 2
    return axis if roughness < (1 - SMOOTH) * (curves**2).sum() else None
