"""`nlica simulate`."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from nlica.cli.model import Seed
from nlica.cli.terminal import say
from nlica.errors import InputError

if TYPE_CHECKING:
    from nlica.datasets import Mixture

Kind = Literal[
    "sparse",
    "structured",
    "linear",
    "unit-determinant",
    "moebius",
    "polar",
    "volume-preserving",
    "flow",
    "triangles",
    "series",
    "conditions",
]
FILES = ("data.csv", "sources.csv", "support.csv")
DEFAULT_SOURCES = 4


def simulate(
    kind: Kind,
    /,
    *,
    out: Path,
    n_sources: Annotated[int | None, Parameter(alias="-n")] = None,
    n_variables: int | None = None,
    n_rows: int | None = None,
    noise: float | None = None,
    seed: Seed = 0,
    force: bool = False,
) -> None:
    """Write a simulated table, with the sources and the support behind it.

    Args:
        kind: The mixing. The paper's SS is structured, II moebius, VP volume-preserving and Base
            flow.
        out: The folder for data.csv, sources.csv and support.csv.
        n_sources: How many sources: 4 by default. Not for polar or triangles.
        n_variables: How many variables: for sparse (1 a source), linear (4) and series (3).
        n_rows: How many rows: 10,000 by default, and 25,000 for triangles.
        noise: The standard deviation of noise on each variable, for those three and conditions.
        seed: The same seed gives the same table.
        force: Replace earlier files in that folder.
    """
    from nlica.io.folders import check_folder, write_files

    check_folder(out, FILES, force=force)
    sizes = {"n_sources": n_sources, "n_variables": n_variables, "n_rows": n_rows, "noise": noise}
    given = {name: value for name, value in sizes.items() if value is not None}
    mixture = _generate(kind, given, seed)
    write_files(out, _render(mixture), force=force)

    (n_rows, n_variables), n_sources = mixture.table.shape, mixture.sources.shape[1]
    say(f"Simulated {n_rows:,} rows of {n_variables:,} variables from {n_sources} sources.")
    say(f"The files are in {out}")


def _generate(kind: Kind, options: dict[str, float], seed: int) -> "Mixture":
    from nlica import datasets

    name = "make_triangles" if kind == "triangles" else f"make_{kind.replace('-', '_')}_mixture"
    generator = getattr(datasets, name)
    accepted = inspect.signature(generator).parameters
    for option in options:
        if option not in accepted:
            raise InputError(f"--{option.replace('_', '-')} does not apply to the kind {kind!r}.")
    defaults = {"n_sources": DEFAULT_SOURCES} if "n_sources" in accepted else {}
    try:
        return generator(**{**defaults, **options}, random_state=seed)
    except InputError as error:  # it opens with the parameter's name, which here is an option's
        parameter, complaint = str(error).split(" ", 1)
        raise InputError(f"--{parameter.replace('_', '-')} {complaint}") from None
    except MemoryError:
        raise InputError("A table of that size does not fit in memory.") from None


def _render(mixture: "Mixture") -> dict[str, bytes]:
    import pandas as pd

    from nlica.io.results.csv_output import render_csv

    variables = [f"x{index + 1}" for index in range(mixture.table.shape[1])]
    sources = [f"s{index + 1}" for index in range(mixture.sources.shape[1])]
    frames = (
        pd.DataFrame(mixture.table, columns=variables),
        pd.DataFrame(mixture.sources, columns=sources),
        pd.DataFrame(mixture.support.astype(int), pd.Index(variables, name="variable"), sources),
    )
    if mixture.conditions is not None:
        frames[0]["condition"] = mixture.conditions
    return dict(zip(FILES, map(render_csv, frames), strict=True))
