"""What the user says of the sources: their number, their support and their names."""

from collections.abc import Collection, Mapping, Sequence, Sized
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from nlica.errors import InputError
from nlica.estimators.frames import label_text
from nlica.preparation.known import known_support


class Wanted(NamedTuple):
    """None for whatever is left to the fit. `known` is the support, (variable, source)."""

    n_sources: int | None
    known: NDArray | None = None
    names: list[str] | None = None

    @classmethod
    def of_support(
        cls,
        support: Any,
        n_sources: int | None,
        variables: list[str],
        labels: list[str],
        *,
        has_names: bool,
    ) -> "Wanted":
        """`labels` are the table's column labels, if those were not text."""
        support = _with_named_rows(support, labels, variables)
        known, names = known_support(support, variables, has_names=has_names)
        if n_sources not in (None, known.shape[1]):
            raise InputError(
                f"The support has {known.shape[1]} sources, but {n_sources} were asked for."
            )
        if known.shape[1] > len(variables):
            raise InputError("The support cannot have more sources than there are variables.")
        return cls(known.shape[1], known, names)


def position_of(source: object, names: list[str], inputs: Sequence[str] = ()) -> int:
    """Of a source that is given by its name or its position. Inputs, by name, come after them."""
    if isinstance(source, str) and source in names and source in inputs:
        raise InputError(f"{source!r} names both a source and an input: rename the source.")
    if isinstance(source, str) and source in (*names, *inputs):
        return (*names, *inputs).index(source)
    if isinstance(source, Integral) and not isinstance(source, bool):
        if 0 <= int(source) < len(names):
            return int(source)
        raise InputError(f"There is no source {source}: they run from 0 to {len(names) - 1}.")
    raise InputError(
        f"There is no source {source!r}: the model has {', '.join((*names, *inputs))}."
    )


def require_unlike_inputs(names: list[str], inputs: list[str]) -> None:
    if shared := [name for name in names if name in inputs]:
        raise InputError(f"A source cannot be named {shared[0]!r}, as an input is.")


def with_rows_for_inputs(support: Any, n_variables: int, inputs: Collection[int]) -> Any:
    """A support whose rows go by position may leave out those of the inputs."""
    is_named = isinstance(support, pd.DataFrame) and not isinstance(support.index, pd.RangeIndex)
    if is_named or not inputs or not isinstance(support, Sized):
        return support
    others = [column for column in range(n_variables) if column not in inputs]
    if len(support) != len(others):
        return support
    return pd.DataFrame(support).set_axis(others).reindex(pd.RangeIndex(n_variables))


def renamed(names: list[str], changes: Mapping[Any, str]) -> list[str]:
    if not isinstance(changes, Mapping):
        raise InputError('Give the new name for each old one, as in {"s1": "load"}.')
    new = list(names)
    for source, name in changes.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A source's name must be text, not {name!r}.")
        new[position_of(source, names)] = str(name)
    if (is_repeat := pd.Index(new).duplicated()).any():
        raise InputError(f"Two sources would be named {new[is_repeat.argmax()]!r}.")
    return new


def _with_named_rows(support: Any, labels: list[str], variables: list[str]) -> Any:
    """A support whose rows have the table's labels, with the names of those variables instead."""
    if not isinstance(support, pd.DataFrame) or support.index.equals(pd.RangeIndex(len(labels))):
        return support
    named, given = dict(zip(labels, variables, strict=False)), list(map(label_text, support.index))
    return support.set_axis([named[k] for k in given]) if named.keys() >= set(given) else support
