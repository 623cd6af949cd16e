"""Keep BLAS to one thread while ours work. Its idle ones spin, and would take their cores."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # it takes milliseconds to find the libraries


def one_blas_thread() -> AbstractContextManager:
    return _controller().limit(limits=1, user_api="blas")
