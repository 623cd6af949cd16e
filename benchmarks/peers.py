"""Other methods that unmix a table. Each takes the table, a number of components and a seed."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA, FactorAnalysis, FastICA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from nlica.experiments.floors import fit_floor

SOBI_LAGS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
SOBI_SWEEPS = 30
CEBRA_STEPS = 2000


def varimax(table: NDArray, count: int, seed: int) -> Any:
    method = FactorAnalysis(count, rotation="varimax", max_iter=300, random_state=seed)
    return make_pipeline(StandardScaler(), method).fit(table)


def picard(table: NDArray, count: int, seed: int) -> Any:
    from picard import picard as solve

    scaler = StandardScaler().fit(table)
    whitening, unmixing, _ = solve(scaler.transform(table).T, n_components=count, random_state=seed)
    return FunctionTransformer(lambda rows: scaler.transform(rows) @ (unmixing @ whitening).T)


def sobi(table: NDArray, count: int, _seed: int) -> Any:
    """Belouchrani and others (1997): the rotation that diagonalises the lagged covariances."""
    whitener = make_pipeline(StandardScaler(), PCA(count, whiten=True)).fit(table)
    white, turn = whitener.transform(table), np.eye(count)
    lagged = np.array([white[lag:].T @ white[:-lag] for lag in SOBI_LAGS])
    for pair in SOBI_SWEEPS * list(map(list, combinations(range(count), 2))):
        own = turn[:, pair].T @ lagged @ turn[:, pair]
        spread = own[:, 0, 0] - own[:, 1, 1] + 1j * (own[:, 0, 1] + own[:, 1, 0])
        step = np.exp(1j * np.angle(spread @ spread) / 4)
        turn[:, pair] = turn[:, pair] @ [[step.real, -step.imag], [step.imag, step.real]]
    return FunctionTransformer(lambda rows: whitener.transform(rows) @ turn)


def cebra(table: NDArray, count: int, seed: int) -> Any:
    """CEBRA-Time, which sees one row at a time as the others do, and then FastICA."""
    import torch

    if not hasattr(torch.jit, "script"):  # CEBRA 0.6 still asks for it, and only for speed
        torch.jit.script = lambda function: function
    from cebra import CEBRA

    torch.manual_seed(seed)
    scaler = StandardScaler().fit(table)
    network = CEBRA(
        model_architecture="offset1-model-mse",
        distance="euclidean",
        conditional="time",
        output_dimension=count,
        max_iterations=CEBRA_STEPS,
        batch_size=256,
        learning_rate=3e-3,
        device="cpu",
    ).fit(scaler.transform(table))
    unmixing = FastICA(random_state=seed).fit(network.transform(scaler.transform(table)))
    return FunctionTransformer(
        lambda rows: unmixing.transform(network.transform(scaler.transform(rows)))
    )


PEERS: dict[str, Callable[[NDArray, int, int], Any]] = {
    "PCA": lambda table, count, seed: fit_floor("PCA", table, count, seed=seed),
    "FastICA": lambda table, count, seed: fit_floor("FastICA", table, count, seed=seed),
    "varimax": varimax,
    "Picard": picard,
    "SOBI": sobi,
    "CEBRA": cebra,
}
