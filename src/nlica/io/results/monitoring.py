"""What a monitor's answers on a file of any length add up to: episodes, and a sample to draw."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.io.results.episodes import Culprit, Episode, Moment, foremost
from nlica.preparation.block_clock import BlockClock
from nlica.uses.monitoring.monitor import Watched

MOST_EPISODES = 1000
EXCESS, CLUSTER = 3, 50  # chance may give so many times its share of alarms, and so many more
DRAWN_AT_RANDOM, DRAWN_FROM_EPISODES, OPENING_ROWS = 2000, 500, 10


class Block(NamedTuple):
    """Some rows of a file, their numbers in it from 1, and their times if it has a clock."""

    rows: pd.DataFrame
    numbers: NDArray
    times: NDArray | None

    def ordered(self, order: slice) -> "Block":
        times = None if self.times is None else self.times[order]
        return Block(self.rows.iloc[order], self.numbers[order], times)


class Log:
    """It takes the rows oldest first, and the same memory for any number of them.

    Attributes:
        n_unjudged: The rows without a reading that could be used.
        isolated: The blames of the alarms outside the episodes.
        ends: The oldest row and the newest.
    """

    def __init__(self, variables: list[str], false_alarms: float) -> None:
        self.false_alarms = false_alarms
        self._columns = {name: place for place, name in enumerate(variables)}
        self.clock: BlockClock | None = None
        self.n_rows = self.n_unjudged = self.n_alarms = self.n_episodes = 0
        self.n_rows_in_episodes = 0
        self.isolated: Counter[str] = Counter()
        self.ends: list[Moment] = []
        self._episodes: list[Episode] = []
        self._rng = np.random.default_rng(0)
        self._drawn: pd.DataFrame | None = None

    def add(self, block: Block, watched: Watched) -> None:
        is_alarm, numbers = (watched.alarms[name].to_numpy() for name in ("alarm", "episode"))
        self.n_rows += len(numbers)
        self.n_unjudged += int(watched.alarms["surprise"].isna().sum())
        self.n_alarms += int(is_alarm.sum())
        self.isolated.update(watched.alarms["blame"][is_alarm & (numbers == 0)])
        self.n_rows_in_episodes += int(np.count_nonzero(numbers))
        first, last = _moments(block, np.array([0, -1]))
        self.ends = [self.ends[0] if self.ends else first, last]
        self._draw(block, watched, self._follow_episodes(block, watched))

    @property
    def episodes(self) -> list[Episode]:
        return foremost(self._episodes, MOST_EPISODES)

    @property
    def has_excess(self) -> bool:
        """Whether the alarms outside the episodes are far too many to be called chance."""
        expected = self.false_alarms * (self.n_rows - self.n_rows_in_episodes)
        return self.isolated.total() > EXCESS * expected + CLUSTER

    @property
    def status(self) -> str:
        if self.n_episodes or self.has_excess:
            return "abnormal"
        return "incomplete" if self.n_unjudged else "healthy"

    @property
    def is_in_seconds(self) -> bool:
        return self.clock is not None and self.clock.is_in_seconds

    @property
    def drawn(self) -> pd.DataFrame:
        """Some rows in order: `row`, `surprise`, `blame`, `episode`, `variables` and `sources`."""
        assert self._drawn is not None
        return self._drawn.iloc[np.argsort(self._drawn["row"].to_numpy()[:, 0])]

    def _follow_episodes(self, block: Block, watched: Watched) -> NDArray:
        """Returns how many rows of its episode came before each row; infinity outside one."""
        ages = np.full(len(block.rows), np.inf)
        places = np.flatnonzero(watched.alarms["episode"])
        alarms = watched.alarms.iloc[places].assign(place=places, size=watched.sizes[places])
        table = block.rows.to_numpy()

        def reading(place: int, name: str) -> float:
            return table[place, self._columns[name]]

        for moment, row in zip(_moments(block, places), alarms.itertuples(), strict=True):
            if row.episode > self.n_episodes:
                self.n_episodes = row.episode
                self._episodes.append(Episode(row.episode, moment, moment))
            episode = self._episodes[-1]
            ages[row.place] = abs(moment.row - episode.first.row)
            if row.alarm:
                episode.add_alarm(
                    moment, row.blame, row.kind, row.size, partial(reading, row.place)
                )
        self._episodes = self.episodes
        for episode in self._episodes:
            episode.is_open = bool(episode.number == watched.alarms["episode"].iloc[-1])
        return ages

    def _draw(self, block: Block, watched: Watched, ages: NDArray) -> None:
        """Rows at random, and each episode's first, so that a short one is seen in a long log."""
        is_judged = watched.alarms["surprise"].notna().to_numpy()
        parts = {
            "lots": np.c_[self._rng.random(len(ages)), ages],
            "row": block.numbers,
            **{name: watched.alarms[name].to_numpy() for name in ("surprise", "blame", "episode")},
            "variables": block.rows.to_numpy(),
            "sources": np.where(is_judged[:, None], watched.sources, np.nan),
        }
        new = pd.concat({key: pd.DataFrame(part) for key, part in parts.items()}, axis=1)
        both = pd.concat([self._drawn, new.set_axis(block.rows.index)])
        lots, ages = both["lots"].to_numpy().T
        opening = np.lexsort((lots, ages))[: min(DRAWN_FROM_EPISODES, (ages < OPENING_ROWS).sum())]
        self._drawn = both.iloc[np.union1d(np.argsort(lots)[:DRAWN_AT_RANDOM], opening)]
        if isinstance(self._drawn.index, pd.MultiIndex):  # which remembers every label
            self._drawn.index = self._drawn.index.remove_unused_levels()


def summarise_log(
    log: Log, warnings: Sequence[str], reading: Sequence[str], notes: Sequence[str] = ()
) -> dict[str, Any]:
    """The content of `summary.json`."""

    def where(moment: Moment) -> dict[str, Any]:
        return {"row": moment.row, "identifiers": moment.identifiers}

    def blamed(culprit: Culprit) -> dict[str, Any]:
        has_size = culprit.size is not None and isfinite(culprit.size)
        return {
            "blame": culprit.blame,
            "kind": culprit.kind,
            "first": where(culprit.first),
            "last": where(culprit.last),
            "n_alarms": culprit.n_alarms,
            "direction": culprit.direction,
            "size": float(f"{culprit.size:.7g}") if has_size else None,
        }

    def told(episode: Episode) -> dict[str, Any]:
        is_timed = log.is_in_seconds and isfinite(episode.duration)
        return {
            "episode": episode.number,
            "first": where(episode.first),
            "last": where(episode.last),
            "is_open": episode.is_open,
            "seconds": round(episode.duration, 6) if is_timed else None,
            "n_rows": episode.n_rows,
            "n_alarms": episode.n_alarms,
            "culprits": list(map(blamed, episode.culprits)),
        }

    return {
        "nlica_version": version("nlica"),
        "status": log.status,
        "false_alarms": log.false_alarms,
        "n_rows": log.n_rows,
        "n_unjudged": log.n_unjudged,
        "n_alarms": log.n_alarms,
        "n_episodes": log.n_episodes,
        "episodes": list(map(told, log.episodes)),
        "warnings": list(warnings),
        "notes": list(notes),
        "reading": list(reading),
    }


def _moments(block: Block, places: NDArray) -> list[Moment]:
    index = block.rows.index
    times = np.full(len(places), np.nan) if block.times is None else block.times[places]
    levels = range(0 if isinstance(index, pd.RangeIndex) else index.nlevels)
    names = [index.names[k] or "" for k in levels]
    labels = [index[places].get_level_values(k).tolist() for k in levels]
    rows = zip(block.numbers[places].tolist(), times.tolist(), *labels, strict=True)
    return [Moment(row, time, dict(zip(names, texts, strict=True))) for row, time, *texts in rows]
