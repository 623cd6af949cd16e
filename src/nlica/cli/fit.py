"""`nlica fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from nlica.cli.model import Seed, make_model
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from nlica.io.results import Results


def fit(
    file: Path,
    /,
    *,
    n_sources: Annotated[int, Parameter(alias="-n", validator=validators.Number(gte=1))],
    out: Path,
    seed: Seed = 0,
    force: bool = False,
) -> None:
    """Find the sources behind a table, and the variables that each one drives.

    Args:
        file: A CSV file: one line of column names, then rows of numbers.
        n_sources: How many sources to look for.
        out: The folder for sources.csv, influence.csv, support.csv and summary.json.
        seed: The same seed gives the same result.
        force: Replace earlier results in that folder.
    """
    from nlica.io.folders import check_folder, write_files
    from nlica.io.results import RESULT_FILES, render_results
    from nlica.io.tables import read_table

    table = read_table(file)
    if file.resolve() in (out.resolve() / name for name in RESULT_FILES):
        raise InputError(f"The results would replace the table {file}: choose another --out.")
    check_folder(out, RESULT_FILES, force=force)

    results = _find_sources(table, n_sources, seed)
    write_files(out, render_results(results), force=force)

    print(f"Fitted {len(table):,} rows of {len(table.columns)} variables.")
    for source, variables in results.drives().items():
        print(f"{source} drives {', '.join(variables) or 'no variable'}")
    print(f"The results are in {out}")


def _find_sources(table: "pd.DataFrame", n_sources: int, seed: int) -> "Results":
    import pandas as pd

    from nlica.io.results import Results

    model = make_model(n_sources, seed).fit(table)
    names = model.get_feature_names_out()
    return Results(
        sources=pd.DataFrame(model.transform(table), table.index, names),
        influence=pd.DataFrame(model.influence_, table.columns, names),
        support=pd.DataFrame(model.support_, table.columns, names),
        score=float(model.score(table)),
        seed=seed,
    )
