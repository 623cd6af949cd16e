"""Keep BLAS to one thread while ours work. Its idle ones spin, and would take their cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # it takes milliseconds to find the libraries
_lock = Lock()
_limits: list[Any] = []  # the limit is the whole process's, so only the last user restores it


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_limits[0] if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()
