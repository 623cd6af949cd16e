"""How every command sets up an estimator."""

import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from nlica.cli.cache import enable_compilation_cache, mends_cache
from nlica.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from nlica.estimators.mixing import MixingICA

Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]


def make_model(n_sources: int | None, seed: int, *, is_linear: bool = False) -> "MixingICA":
    """An estimator that shows its progress on a terminal only."""
    enable_compilation_cache()
    from nlica.estimators.linear import LinearSparseICA
    from nlica.estimators.sparse import SparseICA

    estimator = LinearSparseICA if is_linear else SparseICA
    return estimator(n_sources or "auto", verbose=sys.stderr.isatty(), random_state=seed)


def fit_and_summarise(
    model: "MixingICA", table: "pd.DataFrame", conditions: Any = None
) -> dict[str, Any]:
    """The fit's own warnings join the summary, so that whoever is sent the report sees them."""
    from nlica.io.results.summary import summarise

    def keep(message: Warning | str, *_origin: object, **_options: object) -> None:
        raised.extend([] if mends_cache(message) else [str(message)])

    raised: list[str] = []
    with warnings.catch_warnings():
        warnings.showwarning = keep
        model.fit(table, conditions=conditions)
    summary = summarise(model, table)
    return summary | {"warnings": list(dict.fromkeys(raised + summary["warnings"]))}


def load_sparse(path: Path, deed: str) -> "MixingICA":
    from nlica.estimators.mixing import MixingICA
    from nlica.io.models.files import load

    if not isinstance(model := load(path), MixingICA):
        raise InputError(
            f"{path} holds a fit of {type(model).__name__}, and only SparseICA and "
            f"LinearSparseICA can {deed}."
        )
    return model


def use_scheduler(address: str | None) -> AbstractContextManager[None]:
    """Within this, parallel work goes to the Dask cluster at that address, if there is one."""
    if address is None:
        return nullcontext()
    from nlica.cli.cluster import on_cluster

    return on_cluster(address)
