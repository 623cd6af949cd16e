"""What a search is given, and what it returns."""

from dataclasses import dataclass

from numpy.typing import NDArray

from nlica.search.separation import Separation

HELD_OUT_SHARE = 0.1
HELD_OUT_ROWS = 1024
START_ROWS = 4096
FINAL_ROWS = 16_384  # more would cost time, and add next to nothing


@dataclass(frozen=True)
class Effort:
    n_steps: int
    n_starts: int
    n_jobs: int | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """The held-out log-likelihood of a row with each number of sources, and the number chosen."""

    counts: NDArray
    fits: NDArray
    chosen: int


@dataclass(frozen=True, eq=False)
class Found:
    """The kept mixing, and what is needed to judge it.

    Attributes:
        best: The kept mixing, with the sources of the searched rows.
        rivals: Other starts, trained on other rows, each with the sources of those same rows.
        held_out_fits: The log-likelihood of a held-out row under each kind of model.
        evidence: For the number of sources, unless it was given.
    """

    best: Separation
    rivals: list[Separation]
    held_out_fits: dict[str, float]
    evidence: Evidence | None
    losses: list[float]
    n_steps: int
    has_settled: bool
