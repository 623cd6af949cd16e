"""The scores to beat: what a table gives up without any nonlinear method."""

import warnings

from numpy.typing import NDArray
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from nlica.metrics import mcc

LINEAR_FLOORS = ("raw columns", "PCA", "FastICA")


def floor_scores(
    train: NDArray, test: NDArray, test_sources: NDArray, *, seed: int
) -> dict[str, float]:
    """The MCC on `test` of the raw columns, and of each linear method fitted to `train`."""
    n_sources = test_sources.shape[1]
    return {
        name: mcc(test_sources, fit_floor(name, train, n_sources, seed=seed).transform(test))
        for name in LINEAR_FLOORS
    }


def fit_floor(
    name: str, train: NDArray, n_sources: int, *, seed: int, standardise: bool = True
) -> Pipeline:
    """One of `LINEAR_FLOORS`, fitted."""
    settings = {"n_components": n_sources, "random_state": seed}
    methods = {"raw columns": "passthrough", "PCA": PCA(**settings), "FastICA": FastICA(**settings)}
    # FastICA has nothing to converge to on Gaussian sources; its score says so.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(StandardScaler(with_std=standardise), methods[name]).fit(train)
