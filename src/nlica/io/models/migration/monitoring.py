"""Format versions 1 and 2 kept nothing of how their rows followed each other."""

from functools import partial

import numpy as np

from nlica.io.models.migration.records import new_record
from nlica.io.models.values import Arrays, Node

NEVER_REACHED = 1e30  # a chart's scale


def add_blind_monitor(fitted: Node, arrays: Arrays) -> None:
    """With no drift, and no limit on a chart or a run, each row is judged alone."""
    if "model" not in fitted:
        return
    model, n_sources = fitted["model"]["fields"], fitted["n_sources"]
    n_fitted = arrays[model["columns"]["fields"]["fitted"]["name"]].size
    record, ones = partial(new_record, arrays=arrays), np.ones(3 * n_fitted + n_sources)

    def no_drift(name: str, count: int) -> Node:
        zeros = np.zeros(count)
        return record(name, wander=zeros, rate=zeros, trend=zeros, error=zeros) | {"type": "drift"}

    model["baseline"]["fields"] |= {
        "latent_drift": no_drift("latent_drift", n_sources),
        "noise_drift": no_drift("noise_drift", n_fitted),
    }
    model["charts"] = record(
        "charts", centres=0 * ones, deviations=ones, scales=NEVER_REACHED * ones
    )
    model["charts"]["fields"] |= {"drift": no_drift("drift", len(ones)), "n_rows": 1}
    endless = np.full(fitted["n_variables"], np.inf)
    model["runs"] = record("runs", most_missing=endless, most_repeats=endless)
