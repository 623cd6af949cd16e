"""The scores to beat: what a table gives up without any nonlinear method."""

import warnings

from numpy.typing import NDArray
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nlica.metrics import mcc


def floor_scores(
    train: NDArray, test: NDArray, test_sources: NDArray, *, seed: int
) -> dict[str, float]:
    """The MCC on `test` of the raw columns, and of each linear method fitted to `train`."""
    settings = {"n_components": test_sources.shape[1], "random_state": seed}
    methods = {"raw columns": "passthrough", "PCA": PCA(**settings), "FastICA": FastICA(**settings)}
    scores = {}
    for name, method in methods.items():
        # FastICA has nothing to converge to on Gaussian sources; its score says so.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pipeline = make_pipeline(StandardScaler(), method).fit(train)
        scores[name] = mcc(test_sources, pipeline.transform(test))
    return scores
