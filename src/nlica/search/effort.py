"""What a search may spend, and how it is shared among threads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed

from nlica.progress import Progress
from nlica.search.settings import Settings
from nlica.threads import one_blas_thread

Result = TypeVar("Result")


@dataclass(frozen=True)
class Effort:
    """The user's limits and the search's settings, with the generator and the bar of one strand."""

    n_steps: int
    n_starts: int
    n_jobs: int | None
    rng: np.random.Generator
    progress: Progress
    settings: Settings

    def steps(self, share: float) -> int:
        return int(share * self.n_steps)

    def in_parallel(
        self, title: str, share: float, tasks: Iterable[Callable[["Effort"], Result]]
    ) -> list[Result]:
        """Each task has a generator of its own, so the number of jobs changes no result."""
        calls = [delayed(task)(replace(self, rng=self.rng.spawn(1)[0])) for task in tasks]
        self.progress.begin(title, self.steps(share) * len(calls) or None)
        with one_blas_thread():
            return Parallel(self.n_jobs, prefer="threads")(calls)
