"""From the calibrations of format version 2, which held their reference rows, to version 3."""

import numpy as np
from numpy.typing import NDArray

from nlica.io.models.values import Arrays, Node, decode_each, encode_each
from nlica.uses.calibration.processes import Kernel, Regression
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.calibration.views import TYPICAL_ROWS, drawn_sources, predictors_of


def drop_reference_rows(fitted: Node, arrays: Arrays) -> None:
    """Put a surrogate in the place of each quantity's regression."""
    for place, quantity in enumerate(fitted.get("quantities", [])):
        fields, quantiles = (
            quantity["fields"],
            arrays[fitted["baseline"]["fields"]["quantiles"]["name"]],
        )
        parts = decode_each(fields.pop("regression")["fields"], arrays)
        inflation, kernels = parts["stretch"] ** 2, [Kernel(view) for view in parts["scales"]]
        regression = Regression(parts["inputs"], parts["targets"], kernels, parts["weights"])
        typical = _typical(regression.predictors, quantiles)
        new = {
            "quantiles": quantiles,
            "gap_factors": np.ones(typical.shape[1] - 2 * quantiles.shape[1]),
            "surrogate": Surrogate.of(regression, inflation, typical, quantiles),
            "mean": regression.targets.mean(),
            "spread": regression.targets.std(),
            "n_references": len(regression.targets),
            "n_discounted": 0,
        }
        fields |= encode_each(new, f"quantities.{place}", arrays)


def _typical(predictors: NDArray, quantiles: NDArray) -> NDArray:
    """Predictors like the fitted rows', by regressing the references on their sources."""
    rng, n_sources = np.random.default_rng(0), quantiles.shape[1]
    rows, sources = predictors[:, : -2 * n_sources], predictors[:, -2 * n_sources : -n_sources]
    slopes = np.linalg.lstsq(sources, rows, rcond=None)[0]
    noise = (rows - sources @ slopes).std(axis=0) * rng.normal(size=(TYPICAL_ROWS, rows.shape[1]))
    drawn = drawn_sources(quantiles, rng)
    return predictors_of(drawn @ slopes + noise, drawn, quantiles)
