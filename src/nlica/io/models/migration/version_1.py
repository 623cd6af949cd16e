"""From format version 1 to version 2."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from nlica.io.models.migration.records import new_record
from nlica.io.models.values import Arrays, Node
from nlica.uses.baseline import SCORES


def to_version_2(fitted: Node, arrays: Arrays) -> None:
    fitted["read_options"] = {"type": "mapping", "fields": {}}
    if "columns" in fitted:
        _sparse_model_to_version_2(fitted, arrays)


def _sparse_model_to_version_2(fitted: Node, arrays: Arrays) -> None:
    """Version 1 had Gaussian sources in constant noise, and took every far value for a gap."""
    record = partial(new_record, arrays=arrays)
    columns, mixing, diagnostics = (
        fitted[name]["fields"] for name in ("columns", "mixing", "diagnostics")
    )
    bounds = arrays[columns.pop("tame")["name"]]
    columns["screen"] = record("screen", bounds=bounds, echoes=np.zeros((bounds.shape[1],) * 2))
    level = arrays[mixing["decoder"]["fields"].pop("log_noise")["name"]]
    mixing["noise"] = record("noise", log_level=level, growth=0 * level, least=0 * level)
    zeros = np.zeros((fitted["n_sources"], 1), np.float32)
    mixing["prior"] = record("prior", log_weights=zeros, means=zeros, spreads=zeros + 1)
    diagnostics["pattern_verdicts"] = diagnostics["verdicts"]
    diagnostics["evidence"], diagnostics["is_ordered"] = [[]] * fitted["n_sources"], False
    diagnostics["names"], fitted["quantities"] = fitted["source_names"], []
    # It kept nothing of its rows, so healthy ones are taken to be as the model has them.
    levels = np.random.default_rng(0).permutation(ndtri((np.arange(2000) + 0.5) / 2000))
    quantiles, reach = SCORES[:, None] + zeros.T, np.ones((2, len(zeros)))
    fitted["baseline"] = record(
        "baseline",
        quantiles=quantiles,
        reach=reach,
        slack=np.ones(len(level)),
        levels=levels,
        held_out=levels,
    )
    fitted["baseline"]["fields"]["is_assumed"] = True
