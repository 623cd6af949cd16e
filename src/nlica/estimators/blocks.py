"""Work on a long table a block of rows at a time, with every core busy."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from nlica.threads import one_blas_thread

BLOCK_CELLS, LEAST_ROWS = 400_000, 256

Result = TypeVar("Result")


def map_blocks(task: Callable[[Any], Result], table: Any, n_jobs: int | None) -> Iterator[Result]:
    """The task's result for each block of an array or a data frame, in order."""
    return map_in_threads(task, blocks_of(table), n_jobs)


def blocks_of(table: Any) -> list[Any]:
    size = max(BLOCK_CELLS // table.shape[1], LEAST_ROWS)
    rows = getattr(table, "iloc", table)
    return [rows[start : start + size] for start in range(0, len(table), size)]


def map_in_threads(
    task: Callable[[Any], Result], blocks: list[Any], n_jobs: int | None
) -> Iterator[Result]:
    if len(blocks) < 2:
        yield from map(task, blocks)
        return
    with parallel_config("threading"):  # a cluster would spend longer on moving the rows
        parallel = Parallel(n_jobs, return_as="generator")
    with one_blas_thread():
        yield from parallel(map(delayed(task), blocks))
