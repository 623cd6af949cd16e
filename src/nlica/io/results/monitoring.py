"""What the rows of a file of any length add up to: their alarms, and a sample to draw."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import Inferred, names_of
from nlica.uses.alarms import alarms_of

SPELL_ALARMS, MOST_PAUSE = 5, 10  # a spell has so many alarms, none more rows after the last
GROSS = 10.0  # times the limit, at which even a lone alarm is no chance
MOST_SPELLS, MOST_DRAWN, MOST_SIZES = 20, 2000, 1000


class Watched(NamedTuple):
    """Some rows, judged.

    Attributes:
        alarms: Each one's `alarm`, `blame`, and `surprise` as a multiple of the limit.
        sizes: The blamed variable's excess in its own unit, or the blamed source's value.
    """

    alarms: pd.DataFrame
    sources: NDArray
    sizes: NDArray


def watch(model: MixingICA, block: Inferred, *, false_alarms: float) -> Watched:
    rows, latents = block.rows, block.posterior.latents
    surprise, sources = (
        model.model_.surprise(block.readings, latents),
        latents[:, : model.n_components_],
    )
    alarms = alarms_of(model.model_, surprise, names_of(model), false_alarms).set_axis(rows.index)
    alarms["surprise"] = alarms["surprise"].clip(upper=1e30).astype(np.float32)
    sizes = np.c_[surprise.excess, sources][np.arange(len(rows)), surprise.culprit]
    return Watched(alarms, sources, sizes)


@dataclass
class Spell:
    """Alarms that came close together. Rows count from 1, and `began` holds their identifiers."""

    first: int
    last: int
    began: str
    is_clear: bool = False
    blames: Counter[str] = field(default_factory=Counter)

    @property
    def n_alarms(self) -> int:
        return self.blames.total()


class Log:
    """It takes the same memory for any number of rows."""

    def __init__(self, false_alarms: float) -> None:
        self.false_alarms, self.n_rows, self.n_spells = false_alarms, 0, 0
        self.blames: Counter[str] = Counter()
        self.sizes: dict[str, list[float]] = defaultdict(list)
        self.spells: list[Spell] = []
        self._open: Spell | None = None
        self._rng = np.random.default_rng(0)
        self._drawn: pd.DataFrame | None = None

    def add(self, rows: pd.DataFrame, watched: Watched) -> None:
        # Where many false alarms are allowed, they come close together by chance.
        pause = np.clip(0.1 / self.false_alarms, 1, MOST_PAUSE)
        places = np.flatnonzero(watched.alarms["alarm"])
        blames = watched.alarms["blame"].iloc[places].tolist()
        is_gross = watched.alarms["surprise"].to_numpy() > GROSS
        for place, blame in zip(places.tolist(), blames, strict=True):
            number = self.n_rows + place + 1
            if self._open is None or number - self._open.last > pause:
                self._open = Spell(number, number, _identifiers(rows.index, place))
            self._open.last = number
            self._open.blames[blame] += 1
            if not self._open.is_clear and (self._open.n_alarms == SPELL_ALARMS or is_gross[place]):
                self._open.is_clear, self.n_spells = True, self.n_spells + 1
                self.spells += [self._open] * (self.n_spells <= MOST_SPELLS)
            self.blames[blame] += 1
            if self.blames[blame] <= MOST_SIZES:
                self.sizes[blame].append(float(watched.sizes[place]))
        self._draw(rows, watched)
        self.n_rows += len(rows)

    @property
    def n_alarms(self) -> int:
        return self.blames.total()

    @property
    def n_expected(self) -> float:
        return self.false_alarms * self.n_rows

    @property
    def is_abnormal(self) -> bool:
        """Whether there are more alarms than chance explains, with a limit that is itself rough."""
        allowed = min(2 * self.false_alarms, (1 + self.false_alarms) / 2) * self.n_rows
        return bool(self.n_spells or self.n_alarms > allowed + 3 * np.sqrt(allowed))

    @property
    def drawn(self) -> pd.DataFrame:
        """Rows drawn at random, in order: `row`, `surprise`, `blame`, `variables`, `sources`."""
        assert self._drawn is not None
        return self._drawn.iloc[np.argsort(self._drawn["row"].to_numpy()[:, 0])]

    def _draw(self, rows: pd.DataFrame, watched: Watched) -> None:
        parts = {
            "lot": self._rng.random(len(rows)),
            "row": self.n_rows + np.arange(len(rows)),
            "surprise": watched.alarms["surprise"].to_numpy(),
            "blame": watched.alarms["blame"].to_numpy(),
            "variables": rows.to_numpy(),
            "sources": watched.sources,
        }
        new = pd.concat({key: pd.DataFrame(part) for key, part in parts.items()}, axis=1)
        both = pd.concat([self._drawn, new.set_axis(rows.index)])
        self._drawn = both.iloc[np.argsort(both["lot"].to_numpy()[:, 0])[:MOST_DRAWN]]


def _identifiers(index: pd.Index, place: int) -> str:
    if isinstance(index, pd.RangeIndex):
        return ""
    labels = index[place] if isinstance(index, pd.MultiIndex) else [index[place]]
    pairs = zip(index.names, labels, strict=True)
    return ", ".join(f"{name} {label}" for name, label in pairs if label)
