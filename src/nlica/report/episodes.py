"""A monitored log in an operator's words, which the terminal and the page share."""

from itertools import pairwise
from math import isfinite

from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import names_of
from nlica.io.results.episodes import Culprit, Episode, Moment, foremost
from nlica.io.results.monitoring import Log
from nlica.uses.monitoring.monitor import DISAGREES

MOST_CULPRITS = 6  # of one episode
UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


class Story:
    def __init__(self, log: Log, model: MixingICA) -> None:
        self.log, self.variables = log, model.variable_names_
        self.inputs = model.input_names_
        self.sources = list(names_of(model).culprits[len(self.variables) :])

    @property
    def headline(self) -> list[str]:
        """The answer, and then what qualifies it."""
        log = self.log
        rows, sentences = _counted(log.n_rows, "row"), []
        if log.n_episodes:
            sentences += [f"Found {_counted(log.n_episodes, 'episode')} in {rows}.", self._present]
        if log.has_excess:
            ((blame, _),) = log.isolated.most_common(1)
            sentences += ["More rows alarm outside any episode than chance explains."]
            sentences += [f"They most often blame {blame}."]
        if log.n_unjudged:
            unjudged = _counted(log.n_unjudged, "row")
            sentences += [f"{unjudged} had no usable reading, and could not be judged."]
        if not log.n_episodes:
            sentences = [
                *(sentences or ["The rows look healthy."]),
                f"There is no episode in {rows}.",
            ]
        return sentences

    @property
    def _present(self) -> str:
        count = self.log.n_episodes
        if self.log.episodes[-1].is_open:
            return "It is still open." if count == 1 else f"Episode {count:,} is still open."
        return "It is over." if count == 1 else "All are over."

    @property
    def chance(self) -> str:
        log, n_alarms = self.log, self.log.isolated.total()
        if not (n_calm := log.n_rows - log.n_rows_in_episodes):
            return f"Alarms: {log.n_alarms:,} of {_counted(log.n_rows, 'row')}."
        return (
            f"Alarms{' outside the episodes' if log.n_episodes else ''}: {n_alarms:,} of "
            f"{_counted(n_calm, 'row')} ({n_alarms / n_calm:.1%}). "
            f"Chance alone gives up to about {100 * log.false_alarms:g}%."
        )

    def episodes(self, most: int) -> list[Episode]:
        return foremost(self.log.episodes, most)

    def culprits(self, episode: Episode) -> list[Culprit]:
        every = episode.culprits
        largest = sorted(every, key=lambda culprit: -culprit.n_alarms)[:MOST_CULPRITS]
        return [culprit for culprit in every if culprit in largest]

    def when(self, moment: Moment) -> str:
        """A lone date speaks for itself, and other identifiers need names. An input is none."""
        labels = {
            name: text
            for name, text in moment.identifiers.items()
            if text and name not in self.inputs
        }
        if self.log.is_in_seconds and len(labels) == 1:
            return next(iter(labels.values()))
        named = ", ".join(f"{name} {text}".strip() for name, text in labels.items())
        return named or f"row {moment.row:,}"

    def length(self, episode: Episode) -> str:
        if self.log.is_in_seconds and isfinite(episode.duration):
            return duration_in_words(episode.duration)
        return _counted(episode.n_rows, "row")

    def is_named(self, culprit: Culprit) -> bool:
        return culprit.blame in self.variables or culprit.blame in self.sources

    def subject(self, culprit: Culprit) -> str:
        return culprit.blame if self.is_named(culprit) else "Every variable"

    def fault(self, culprit: Culprit) -> str:
        """What follows the subject."""
        way, disagrees = culprit.direction, culprit.kind == DISAGREES
        if culprit.size is None:
            return "disagrees with the others" if disagrees else f"is {culprit.kind}"
        if not disagrees:
            source = "a source that is " * (culprit.blame in self.sources)
            return f"is {source}{way} its healthy range"
        by = f"by {_rounded(culprit.size)}{' on average' if culprit.n_sizes > 1 else ''}"
        if culprit.most > 3 * culprit.size:
            by += f" and by up to {_rounded(culprit.most)}"
        return f"reads {way} what the other variables imply, {by}"


def duration_in_words(seconds: float) -> str:
    """In its largest unit and the next, as in "2 days 3 hours"."""
    for (unit, size), (part, part_size) in pairwise(UNITS):
        wholes, parts = divmod(round(seconds / part_size), size // part_size)
        if wholes:
            return _counted(wholes, unit) + (f" {_counted(parts, part)}" if parts else "")
    return f"{seconds:.2g} second{'' if f'{seconds:.2g}' == '1' else 's'}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rounded(size: float) -> str:
    return f"{float(f'{size:.2g}'):,g}"
