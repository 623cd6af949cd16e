"""An episode's alarms, summed up: when, how long, what is blamed and how."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isfinite, isnan
from typing import NamedTuple

from nlica.uses.monitoring.monitor import EVERY_VARIABLE, MISSING, STUCK

SUSTAINED = 10  # alarms in turn with one blame, which are no stray ones
MAJOR = 0.25  # of an episode's alarms
ONE_WAY = 0.9  # of a culprit's sizes


class Moment(NamedTuple):
    """A row, counted from 1 in the file's order. Its time is NaN without a clock."""

    row: int
    time: float
    identifiers: dict[str, str]


@dataclass
class Culprit:
    """The alarms of an episode that blame one thing in one way.

    Attributes:
        first: Its first alarm, and `last` its last. Stray ones do not count once it is sustained.
            A stuck or missing variable lasts until its reading changes, whatever else is blamed.
        total: The sum of the absolute sizes, which a stuck or missing variable lacks.
        above: The part of that sum that is from positive ones.
    """

    blame: str
    kind: str
    first: Moment
    last: Moment
    is_sustained: bool = False
    n_alarms: int = 0
    n_sizes: int = 0
    above: float = 0
    total: float = 0
    most: float = 0

    def add(self, moment: Moment, size: float, run_start: Moment, run_length: int) -> None:
        self.n_alarms += 1
        if run_length >= SUSTAINED and not self.is_sustained:
            self.first, self.is_sustained = run_start, True
        if run_length >= SUSTAINED or not self.is_sustained:
            self.last = moment
        if isfinite(size):
            self.n_sizes += 1
            self.above += max(size, 0)
            self.total += abs(size)
            self.most = max(self.most, abs(size))

    @property
    def size(self) -> float | None:
        return self.total / self.n_sizes if self.total else None

    @property
    def direction(self) -> str | None:
        if not self.total:
            return None
        above = self.above / self.total
        return "above" if above > ONE_WAY else "below" if above < 1 - ONE_WAY else "above and below"


@dataclass
class Episode:
    """It takes its alarms oldest first.

    Attributes:
        last: Its last alarm. The quiet rows that show it to be over are no part of its length.
        is_open: Whether it was not yet over at the log's newest row.
    """

    number: int
    first: Moment
    last: Moment
    is_open: bool = True
    n_alarms: int = 0
    _culprits: dict[tuple[str, str], Culprit] = field(default_factory=dict)
    _run: tuple[Culprit, Moment, int] | None = None
    _dead: dict[str, tuple[Culprit, float]] = field(default_factory=dict)

    def add_alarm(
        self, moment: Moment, blame: str, kind: str, size: float, reading_of: Callable[[str], float]
    ) -> None:
        for name, (dead, before) in list(self._dead.items()):
            if (now := reading_of(name)) == before or (isnan(now) and isnan(before)):
                dead.last = moment
            else:
                del self._dead[name]
        if (culprit := self._culprits.get((blame, kind))) is None:
            culprit = self._culprits[blame, kind] = Culprit(blame, kind, moment, moment)
        start, length = self._run[1:] if self._run and self._run[0] is culprit else (moment, 0)
        self._run, self.last = (culprit, start, length + 1), moment
        self.n_alarms += 1
        culprit.add(moment, size, start, length + 1)
        if kind in (MISSING, STUCK) and blame != EVERY_VARIABLE:
            self._dead[blame] = culprit, reading_of(blame)

    @property
    def n_rows(self) -> int:
        return abs(self.last.row - self.first.row) + 1

    @property
    def duration(self) -> float:
        """In the clock's unit, with a step for the last row too. NaN if it cannot be told."""
        span = self.last.time - self.first.time
        return span * self.n_rows / (self.n_rows - 1) if span > 0 else float("nan")

    @property
    def culprits(self) -> list[Culprit]:
        """Those that matter, as they began: the most blamed, and any that is sustained or major."""
        every = self._culprits.values()
        least = min(MAJOR * self.n_alarms, max((each.n_alarms for each in every), default=0))
        chosen = [each for each in every if each.is_sustained or each.n_alarms >= least]
        return sorted(chosen, key=lambda each: abs(each.first.row - self.first.row))


def foremost(episodes: list[Episode], count: int) -> list[Episode]:
    """The newest, and those with the most alarms, oldest first."""
    largest = sorted(episodes[:-1], key=lambda episode: -episode.n_alarms)[: count - 1]
    return sorted(largest + episodes[-1:], key=lambda episode: episode.number)
