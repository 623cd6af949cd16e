"""A wide table by its leading components, at a cost that grows only as its size does."""

import numpy as np
from numpy.typing import NDArray

WIDE = 128  # variables, past which no number is worked out for every pair
RANK, SPARE, POWERS = 32, 8, 3


def leading_axes(
    table: NDArray, count: int, start: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """The largest eigenvalues of `XᵀX / rows`, and their eigenvectors, by subspace iteration.

    Some come beyond the `count`. From the eigenvectors of a like table, one step is enough.
    """
    width = min(count + SPARE, *table.shape)
    axes = np.random.default_rng(0).normal(size=(table.shape[1], width)) if start is None else start
    for _ in range(POWERS if start is None else 1):
        scores = table @ axes.astype(table.dtype)
        axes = np.linalg.qr((scores.T @ table).T.astype(float))[0]
    scores = (table @ axes.astype(table.dtype)).astype(float)
    values, rotation = np.linalg.eigh(scores.T @ scores / len(table))
    return values[::-1], axes @ rotation[:, ::-1]


def denoised(table: NDArray, start: NDArray | None = None) -> tuple[NDArray, NDArray]:
    """A centred table from its components, each shrunk by the first that is left out; and those."""
    rank = max(min(RANK, len(table) // 4), 1)
    values, axes = leading_axes(table, rank, start)
    shares = 1 - values[rank] / np.maximum(values[:rank], 1e-12)
    kept = axes[:, :rank].astype(table.dtype)
    return table @ kept * shares.clip(0, 1).astype(table.dtype) @ kept.T, axes
