"""Which columns are variables, which are identifiers, and which are left out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nlica.errors import InputError
from nlica.io.guard import unguard
from nlica.io.tables.identifiers import LEADING_ZEROS, SAVED_INDEX, always_rises, why_identifier
from nlica.io.tables.limits import check_variables

Names = str | Iterable[str] | None
NOT_ASKED_FOR = "not asked for"


@dataclass
class Roles:
    """Columns by position. `chosen` holds the names that each of the user's options came to."""

    names: list[str]
    variables: list[int] = field(default_factory=list)
    identifiers: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    chosen: dict[str, list[str]] = field(default_factory=dict)
    n_appended: int = 0


@dataclass(frozen=True)
class Choice:
    """What the user said of the columns: see `read_blocks`."""

    ids: Names
    columns: Names
    exclude: Names
    remembered: Mapping[str, Any] = field(default_factory=dict)
    appended: Names = ()


def assign_roles(
    header: list[str], samples: list[list[str]], saved_index: Collection[int], choice: Choice
) -> Roles:
    """Decide from each column's name and a sample of its cells, without the gaps."""
    roles = Roles(_fill_names(header, samples, saved_index))
    ids, columns, exclude, appended = _chosen(choice, roles.names)
    for option, places in (("ids", ids), ("columns", columns), ("exclude", exclude)):
        roles.chosen[option] = [roles.names[k] for k in places]
    chosen = dict.fromkeys(ids, "named as an identifier")
    found = _find_identifiers(header, samples) | dict.fromkeys(saved_index, SAVED_INDEX) | chosen
    for k in sorted(set(range(len(header))) - {*columns, *appended}):
        if k in exclude:
            roles.reasons[k] = "excluded"
        elif k in found:
            roles.identifiers.append(k)
            roles.reasons[k] = found[k]
        elif not samples[k] and not columns:
            roles.empty.append(k)
            roles.reasons |= {k: "empty"} if header[k] else {}
        elif columns:
            roles.reasons |= {k: NOT_ASKED_FOR} if header[k] or samples[k] else {}
        elif not header[k]:
            raise InputError(
                f"column {k + 1} has numbers but no name, "
                f"so name it or pass --exclude {roles.names[k]}"
            )
        else:
            roles.variables.append(k)
    roles.notes = [
        _may_be_clock(roles.names[k]) for k in roles.variables[:1] if always_rises(samples[k])
    ]
    roles.variables, roles.n_appended = (columns or roles.variables) + appended, len(appended)
    _check_usable(roles)
    return roles


def _chosen(choice: Choice, names: list[str]) -> tuple[list[int], ...]:
    options = choice.ids, choice.columns, choice.exclude, choice.appended
    ids, columns, exclude, appended = (_positions(given, names) for given in options)
    _check_no_conflict(names, ids, columns, exclude)
    for k in set(appended) & set(columns):
        raise InputError(
            f"{names[k]!r} is one of the model's own variables, so fit again with it in --exclude"
        )
    free = sorted(set(range(len(names))) - {*ids, *columns, *exclude, *appended})
    usual_ids, usual_exclude = (
        [k for k in free if names[k] in choice.remembered.get(own, ())]
        for own in ("ids", "exclude")
    )
    return ids or usual_ids, columns, exclude or usual_exclude, appended


def _fill_names(
    header: list[str], samples: list[list[str]], saved_index: Collection[int]
) -> list[str]:
    first = _first_used(header, samples)
    names = [unguard(name) for name in header]
    for k in (k for k, name in enumerate(header) if not name):
        names[k] = "index" if k == first or k in saved_index else f"x{k}"
        while names.count(names[k]) > 1:
            names[k] += "_"
    return names


def _first_used(header: list[str], samples: list[list[str]]) -> int:
    return next((k for k, name in enumerate(header) if name or samples[k]), 0)


def _find_identifiers(header: list[str], samples: list[list[str]]) -> dict[int, str]:
    first = _first_used(header, samples)
    found = {
        k: reason
        for k, (name, cells) in enumerate(zip(header, samples, strict=True))
        if cells and (reason := why_identifier(name, cells, is_first=k == first))
    }
    padded = [k for k, reason in found.items() if reason == LEADING_ZEROS]
    if len(padded) > 2 or len(found) == len(header):  # a logger that pads its readings
        return {k: reason for k, reason in found.items() if k not in padded}
    return found


def _positions(given: Names, names: list[str]) -> list[int]:
    """A name with commas that is no column's stands for several."""
    items = [given] if isinstance(given, str) else [] if given is None else map(str, given)
    places = {name: k for k, name in enumerate(names)}
    meanings = {
        item: [item] if item in places else [part.strip() for part in item.split(",")]
        for item in items
    }
    wanted = [name for parts in meanings.values() for name in parts]
    absent = [
        _name_absent(item, parts, places)
        for item, parts in meanings.items()
        if any(part not in places for part in parts)
    ]
    if absent:
        raise InputError(
            f"it has no column{'s' * (len(absent) > 1)} {', '.join(absent)} "
            f"(it has {', '.join(map(repr, names[:6]))}{', …' * (len(names) > 6)})"
        )
    _check_distinct([name for name in names if name in set(wanted)])
    return [places[name] for name in dict.fromkeys(wanted)]


def _name_absent(item: str, parts: list[str], names: Collection[str]) -> str:
    """It may be one name or a list, so quote it whole, and any part that spoils the list."""
    absent = [part for part in parts if part not in names]
    return repr(item) if absent == parts else " or ".join(map(repr, [item, *absent]))


def _check_no_conflict(names: list[str], *groups: list[int]) -> None:
    for k, count in Counter(k for group in groups for k in group).items():
        if count > 1:
            raise InputError(f"{names[k]!r} can be in only one of --id, --columns and --exclude")


def _check_distinct(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}")


def _check_usable(roles: Roles) -> None:
    _check_distinct([roles.names[k] for k in roles.identifiers + roles.variables])
    if not roles.variables:
        aside = "; ".join(
            f"{roles.names[k]!r}: {why}" for k, why in list(roles.reasons.items())[:3]
        )
        raise InputError(f"no column is left as a variable ({aside}), so name them with --columns")
    check_variables(len(roles.variables))


def _may_be_clock(name: str) -> str:
    return f"{name!r} rises from row to row. If it is a time or an ID, name it with --id."
