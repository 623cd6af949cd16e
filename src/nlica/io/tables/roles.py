"""Which columns are variables, which are identifiers, and which are left out."""

from collections import Counter
from collections.abc import Collection, Mapping

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.identifiers import TIMES, always_rises, find_identifiers
from nlica.io.tables.options import Names, Options

NOT_ASKED_FOR = "not asked for"
Sample = dict[int, str]  # a column's first values, by row number


class Roles:
    """Decided from each column's name and a sample of its cells, without the gaps."""

    def __init__(
        self, header: list[str], head: list[Sample], index: Mapping[int, str], choice: Options
    ) -> None:
        samples = [list(sample.values()) for sample in head]
        first = next((k for k, name in enumerate(header) if name or samples[k]), 0)
        self.names = names = _distinct(header, {first, *index})
        meanings = {name: [name] for name in names}
        self.notes = []
        for name in (name for name, count in Counter(header).items() if name and count > 1):
            meanings[unguard(name)] = [names[k] for k, typed in enumerate(header) if typed == name]
            self.notes.append(f"Several columns are named {name!r}, so each has a number after it.")
        self.levels = _fitted_inputs(choice, meanings)
        self.inputs = inputs = list(self.levels) or meant(choice.inputs, meanings)
        ids, columns, exclude, self.appended = _chosen(choice, meanings, inputs)
        self.chosen = {"ids": ids, "columns": columns, "exclude": exclude, "inputs": inputs}
        found = find_identifiers(header, samples, first) | dict(index)
        reasons = {names[k]: reason for k, reason in found.items()}
        reasons |= dict.fromkeys(ids, "named as an identifier")
        self.reasons: dict[str, str] = {}
        self.identifiers, self.empty, variables = [], [], []
        for k, name in enumerate(names):
            if name in inputs:  # a time stays the clock, which a batch's number must not become
                variables.append(name)
                self.identifiers += [name] if name in ids or reasons.get(name) in TIMES else []
            elif name in columns or name in self.appended:
                continue
            elif name in exclude:
                self.reasons[name] = "excluded"
            elif name in reasons:
                self.identifiers.append(name)
                self.reasons[name] = reasons[name]
            elif columns or not samples[k]:
                self.empty += [] if columns else [name]
                if header[k] or samples[k]:
                    self.reasons[name] = NOT_ASKED_FOR if columns else "empty"
            elif header[k]:
                variables.append(name)
            else:
                raise InputError(
                    f"column {k + 1} has numbers but no name, so name it or pass --exclude {name}"
                )
        self.variables = list(dict.fromkeys(columns + variables)) + self.appended
        leading = [name for name in variables[:1] if name not in inputs]
        for name in (name for name in leading if always_rises(samples[names.index(name)])):
            hint = "If it is a time or an ID, name it with --id."
            self.notes.append(f"{name!r} rises from row to row. {hint}")


def _distinct(header: list[str], indices: Collection[int]) -> list[str]:
    names, counts = [unguard(name) for name in header], Counter(header)
    for k in (k for k, name in enumerate(header) if not name or counts[name] > 1):
        unnamed = "index" if k in indices else f"x{k}"
        names[k] = f"{names[k]} ({header[: k + 1].count(header[k])})" if names[k] else unnamed
        while names.count(names[k]) > 1:
            names[k] += "_"
    return names


def _fitted_inputs(choice: Options, meanings: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """A model's inputs under the file's names, which are x0, x1, … if no columns are chosen."""
    columns = dict(enumerate(meant(choice.columns, meanings)))
    named = {columns.get(place, f"x{place}"): words for place, words in choice.levels.items()}
    return {name: words for name, words in named.items() if name in meanings}


def _chosen(
    choice: Options, meanings: Mapping[str, list[str]], inputs: list[str]
) -> tuple[list[str], ...]:
    given = choice.ids, choice.columns, choice.exclude, choice.appended
    ids, columns, exclude, appended = (meant(names, meanings) for names in given)
    for name in (name for name in inputs if name in exclude):
        raise InputError(f"{name!r} is an input, so it cannot be in --exclude")
    counts = Counter(ids + columns + exclude)
    for name in (name for name, count in counts.items() if count > 1 and name not in inputs):
        raise InputError(f"{name!r} can be in only one of --id, --columns and --exclude")
    for name in set(appended) & set(columns):
        raise InputError(
            f"{name!r} is one of the model's own variables, so fit again with it in --exclude"
        )
    free = meanings.keys() - {*ids, *columns, *exclude, *appended}
    ids = ids or [name for name in choice.remembered.get("ids", ()) if name in {*free, *inputs}]
    exclude = exclude or [name for name in choice.remembered.get("exclude", ()) if name in free]
    return ids, columns, exclude, appended


def meant(given: Names, meanings: Mapping[str, list[str]]) -> list[str]:
    """A name that repeats stands for all its columns, and one with commas for several names."""
    wanted, absent = [], []
    for item in [given] if isinstance(given, str) else [] if given is None else map(str, given):
        parts = [item] if item in meanings else [part.strip() for part in item.split(",")]
        wanted += [name for part in parts for name in meanings.get(part, ())]
        if unknown := [part for part in parts if part not in meanings]:
            absent.append(" or ".join(map(repr, [item] if unknown == parts else [item, *unknown])))
    if absent:
        raise InputError(
            f"it has no column{'s' * (len(absent) > 1)} {', '.join(absent)} "
            f"(it has {', '.join(map(repr, [*meanings][:6]))}{', …' * (len(meanings) > 6)})"
        )
    return list(dict.fromkeys(wanted))
